"""The poll loop. An update is confirmed only once the daemon has stored it.

No offset is kept on disk. Telegram remembers what was confirmed, and the inbox knows a repeat,
so there is no number to go stale when the token changes or update ids start again.
"""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from aidaemon.channels.telegram.api import Api, Contested, NotRecognised
from aidaemon.channels.telegram.parsing import (
    Json,
    Me,
    read_message,
    read_move,
    read_press,
    read_thumb,
)
from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import ChannelRefused, Port, RetryLater
from aidaemon.core.errors import AidaemonError, StorageError

log = logging.getLogger(__name__)

_POLL_SECS = 20
_BACKOFF = Backoff(0.25, 30)
_BATCH = 100
_ALBUM_SIZE = 10
_ALBUM_GAP_SECS = 0.8
_MENU = ("new", "stop", "skills", "skill", "schedules", "why", "status", "help")
WEBHOOK = (
    "This bot has a webhook, so its messages go to another program. Give aidaemon a bot of its "
    "own. If that program is gone, open https://api.telegram.org/botTOKEN/deleteWebhook with the "
    "bot's token in place of TOKEN."
)
_CONTESTED = (
    "Another program is taking this bot's messages. Stop it, or give each its own bot. If you "
    "know of none, revoke the token with @BotFather."
)


class Poller:
    def __init__(self, api: Api, port: Port, me: Me) -> None:
        self._api = api
        self._port = port
        self._me = me
        self._offset: int | None = None
        self._errands: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            await self._poll()
        finally:
            for errand in self._errands:
                errand.cancel()

    async def _poll(self) -> None:
        # A poll that returns at once is the quickest proof that messages can come in.
        wait, failures, has_menu = 0, 0, False
        while True:
            try:
                await self._take(await self._gather(wait))
            except NotRecognised:
                raise
            except AidaemonError as error:
                failures += 1
                await self._cope(error, failures)
                # Against a rival, a quick poll would succeed and prove nothing.
                wait = _POLL_SECS if isinstance(error, Contested) else 0
            else:
                self._port.alive()
                # Not sooner, since the bot might have been another program's.
                if not has_menu:
                    self._set_menu()
                wait, failures, has_menu = _POLL_SECS, 0, True

    def _set_menu(self) -> None:
        menu = self._port.menu
        commands = [{"command": n, "description": menu[n][:256]} for n in _MENU if n in menu]
        self._aside(self._api.call("setMyCommands", commands=commands))

    async def _cope(self, error: Exception, failures: int) -> None:
        if isinstance(error, Contested) and "webhook" in str(error).lower():
            raise ChannelRefused(WEBHOOK)
        if not isinstance(error, Contested):
            self._port.trouble(str(error))
        elif failures > 1:  # One conflict is normal, just after a restart.
            self._port.trouble(_CONTESTED)
        told = error.seconds if isinstance(error, RetryLater) else None
        await asyncio.sleep(told or _BACKOFF.after(failures))

    async def _fetch(self, wait: int) -> list[Json]:
        kinds = ["message", "callback_query", "message_reaction"]
        updates: list[Json] = await self._api.call(
            "getUpdates", offset=self._offset, limit=_BATCH, timeout=wait, allowed_updates=kinds
        )
        # It has done its work. Sent again after ids start anew, it would confirm unseen updates.
        self._offset = None
        return updates

    async def _gather(self, wait: int) -> list[Json]:
        """An album comes as separate updates, with no mark on the last."""
        updates, parts_before = await self._fetch(wait), 0
        while len(updates) < _BATCH and _album_parts(updates) > parts_before:
            parts_before = _album_parts(updates)
            await asyncio.sleep(_ALBUM_GAP_SECS)
            updates = await self._fetch(0)
        if len(updates) == _BATCH:
            # More are waiting, so an album near the end is left whole for the next batch.
            albums = list(map(_album, updates))
            for cut in range(_BATCH - _ALBUM_SIZE, 0, -1):
                if not any(set(albums[:cut]) & set(albums[cut:])):
                    return updates[:cut]
        return updates

    async def _take(self, updates: list[Json]) -> None:
        groups: dict[object, list[Json]] = {}
        for update in updates:
            groups.setdefault(_album(update) or update["update_id"], []).append(update)
        for group in groups.values():
            try:
                await self._hand_over(group)
            except StorageError:
                raise
            except Exception:  # It would come again for ever, and block all behind it.
                log.exception("Telegram: update %s can't be read", group[0]["update_id"])
        if updates:
            self._offset = updates[-1]["update_id"] + 1

    async def _hand_over(self, group: list[Json]) -> None:
        if query := group[0].get("callback_query"):
            await self._press(query)
        elif change := group[0].get("message_reaction"):
            if thumb := read_thumb(change):
                await self._port.reacted(*thumb)
        elif parts := [update["message"] for update in group if "message" in update]:
            if move := read_move(parts[0]):
                await self._port.moved(*move)
            elif received := read_message(parts, self._me):
                await self._port.receive(received)

    async def _press(self, query: Json) -> None:
        received = read_press(query, self._me)
        if received and await self._port.receive(received):
            chat, message_id = replace(received.address, thread=""), query["message"]["message_id"]
            self._aside(self._api.to_chat(chat, "editMessageReplyMarkup", message_id=message_id))
        self._aside(self._api.call("answerCallbackQuery", callback_query_id=query["id"]))

    def _aside(self, call: Coroutine[Any, Any, object]) -> None:
        """For a courtesy, whose delay or failure must not hold up messages."""

        async def attempt() -> None:
            try:
                await call
            except AidaemonError as error:
                log.debug("%s", error)

        errand = asyncio.create_task(attempt())
        self._errands.add(errand)
        errand.add_done_callback(self._errands.discard)
        # In case it is cancelled before it starts.
        errand.add_done_callback(lambda _: call.close())


def _album_parts(updates: list[Json]) -> int:
    return sum(1 for update in updates if _album(update))


def _album(update: Json) -> tuple[str, str] | None:
    match update:
        case {"message": {"media_group_id": album, "chat": {"id": chat}}}:
            return str(chat), str(album)
    return None
