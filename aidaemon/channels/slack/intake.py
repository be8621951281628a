"""Hands the daemon each chat's messages in order, whether they come live or from history."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from decimal import Decimal

from aidaemon.channels.slack import rendering
from aidaemon.channels.slack.api import Api, Json, Rejected
from aidaemon.channels.slack.bookmarks import Bookmarks, ChatThread
from aidaemon.channels.slack.reading import Reader
from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import Port, RetryLater
from aidaemon.core.errors import AidaemonError, StorageError

log = logging.getLogger(__name__)

# Just over the longest pause that Slack asks for between two reads of history.
_WAIT_FOR_HISTORY_SECS = 65
_RETRY_SECS = 30
_BACKOFF = Backoff(1, math.inf)
_THUMBS = {"+1": True, "thumbsup": True, "-1": False, "thumbsdown": False}


class Intake:
    def __init__(self, api: Api, port: Port, reader: Reader, bookmarks: Bookmarks) -> None:
        self._api = api
        self._port = port
        self._reader = reader
        self._bookmarks = bookmarks
        self._order: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take(self, envelope: Json, acknowledge: Callable[[Json], Awaitable[None]]) -> None:
        """What could not be stored is not acknowledged, so Slack sends it again."""
        try:
            payload = envelope.get("payload", {})
            event = payload.get("event", {})
            if event.get("type") in ("message", "app_mention"):
                await self._live(event)
            elif event.get("type") in ("reaction_added", "reaction_removed"):
                await self._reaction(event)
            elif payload.get("type") == "block_actions":
                received = await self._reader.press(payload)
                worked = await self._port.receive(received)
                await acknowledge(envelope)
                if worked:
                    await self._remove_buttons(payload, received.address.chat, received.sender_name)
                return
            await acknowledge(envelope)
        except StorageError as error:
            log.error("%s", error)
        except Exception:  # One odd event must not end the connection.
            log.exception("An event from Slack could not be read")

    async def watch_listed_users(self) -> None:
        """So that even a first message is found, if it is sent while the daemon is down."""
        now = f"{time.time():.6f}"
        for user in self._api.settings.roles:
            with suppress(AidaemonError):
                await self._bookmarks.watch(ChatThread(await self._api.channel_of(user)), now)

    async def catch_up(self) -> None:
        """Runs until cancelled."""
        while True:
            self._bookmarks.fell_behind.clear()
            wait = 0.0
            for place in self._bookmarks.due():
                try:
                    missed = await self._missed(place)
                    async with self._order[place.channel]:
                        await self._replay(place, missed)
                except AidaemonError as error:
                    log.warning("Catching up on Slack has to wait. %s", error)
                    told = error.seconds if isinstance(error, RetryLater) else None
                    wait = max(wait, told or _RETRY_SECS)
                    if told:
                        break
            await (asyncio.sleep(wait) if wait else self._bookmarks.fell_behind.wait())

    async def _live(self, event: Json) -> None:
        place = ChatThread(event["channel"], _thread_of(event))
        deadline = asyncio.get_running_loop().time() + _WAIT_FOR_HISTORY_SECS
        async with self._order[place.channel]:
            try:
                # What was missed goes first. Slack may send this one again meanwhile, to no harm.
                if place in self._bookmarks.behind:
                    for message in await self._missed_by(place, deadline):
                        if Decimal(message["ts"]) < Decimal(event["ts"]):
                            await self._message(place.channel, message)
                await self._message(place.channel, event)
            except StorageError:
                self._bookmarks.fall_behind(place, str(Decimal(event["ts"]) - Decimal("0.000001")))
                raise

    async def _reaction(self, event: Json) -> None:
        # A skin tone follows the name, as in "+1::skin-tone-2".
        good, item = _THUMBS.get(event["reaction"].partition(":")[0]), event["item"]
        if good is not None and item["type"] == "message":
            thumb = good if event["type"] == "reaction_added" else None
            await self._port.reacted(f"{item['channel']}:{item['ts']}", event["user"], thumb)

    async def _missed_by(self, place: ChatThread, deadline: float) -> list[Json]:
        """Past the deadline, an answer out of order is better than none."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                return await _BACKOFF.retrying(self._missed, RetryLater)(place)
        return []

    async def _missed(self, place: ChatThread) -> list[Json]:
        try:
            return await self._bookmarks.missed(place)
        except Rejected as error:
            log.info("Can't catch up on %s. %s", place.channel, error)
            return []

    async def _replay(self, place: ChatThread, missed: list[Json]) -> None:
        for message in missed:
            if await self._message(place.channel, message) and message.get("reply_count"):
                self._bookmarks.fall_behind(ChatThread(place.channel, message["ts"]), message["ts"])
        await self._bookmarks.caught_up(place, missed)

    async def _message(self, channel: str, message: Json) -> bool:
        received = await self._reader.message(channel, message)
        if received is None:
            return False
        ts, thread = message["ts"], _thread_of(message)
        if not await self._port.receive(received):
            # A stranger's chat is not worth a place, but a refusal is not to be repeated.
            await self._bookmarks.pass_over(ChatThread(channel, thread), ts)
            return False
        await self._bookmarks.advance(ChatThread(channel, thread), ts)
        await self._bookmarks.watch(ChatThread(channel, received.address.thread), ts)
        await self._bookmarks.watch(ChatThread(channel), ts)
        return True

    async def _remove_buttons(self, payload: Json, chat: str, name: str) -> None:
        note = f"{name} chose {payload['actions'][0]['text']['text']}."
        # If they stay, a second press is only told that it comes too late.
        with suppress(AidaemonError):
            async with self._api.paced(chat) as channel:
                content = rendering.pressed(payload["message"], note)
                await self._api.call("chat.update", channel=channel, **content)


def _thread_of(message: Json) -> str:
    """Empty for a message at the top level, even one that has replies."""
    thread: str = message.get("thread_ts", "")
    return "" if thread == message["ts"] else thread
