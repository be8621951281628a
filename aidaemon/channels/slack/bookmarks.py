"""How far each chat and thread has been read, so that what was missed can be fetched.

Slack gives up on an event within minutes, and sends none at all to an app that is not connected.
"""

import asyncio
import json
import time
from decimal import Decimal
from typing import NamedTuple, Self

from aidaemon.channels.slack.api import Api, Identity, Json
from aidaemon.core.channels import Port
from aidaemon.core.clock import DAY

_MAX_CHATS = 200
_MAX_THREADS = 50
_MAX_AGE_SECS = 7 * DAY
_MAX_PAGES = 10
_PAGE = 200


class ChatThread(NamedTuple):
    channel: str
    thread: str = ""


class Bookmarks:
    def __init__(self, api: Api, port: Port, key: str, read: dict[ChatThread, str]) -> None:
        self._api = api
        self._port = port
        self._key = key
        # The least recently used come first.
        self._read = read
        # The mark of a place that is behind stays put, or a crash would hide the gap before it.
        self.behind = set(read)
        self.fell_behind = asyncio.Event()

    @classmethod
    async def load(cls, api: Api, port: Port, me: Identity) -> Self:
        key = f"places/{me.team}/{me.user}"
        rows = json.loads(await port.recall(key) or "[]")
        return cls(
            api, port, key, {ChatThread(channel, thread): ts for channel, thread, ts in rows}
        )

    def due(self) -> list[ChatThread]:
        """Chats before threads, and the latest first."""
        latest = [place for place in reversed(self._read) if place in self.behind]
        return sorted(latest, key=lambda place: bool(place.thread))

    def fall_behind(self, place: ChatThread, since: str) -> None:
        self._read.setdefault(place, since)
        self.behind.add(place)
        self.fell_behind.set()

    async def watch(self, place: ChatThread, since: str) -> None:
        if place not in self._read:
            await self.advance(place, since)

    async def pass_over(self, place: ChatThread, ts: str) -> None:
        if place in self._read:
            await self.advance(place, ts)

    async def advance(self, place: ChatThread, ts: str) -> None:
        mark = self._read.pop(place, ts)
        self._read[place] = mark if place in self.behind else max(mark, ts, key=Decimal)
        await self._save()

    async def caught_up(self, place: ChatThread, messages: list[Json]) -> None:
        self.behind.discard(place)
        if messages and place in self._read:
            self._read[place] = messages[-1]["ts"]
            await self._save()

    async def missed(self, place: ChatThread) -> list[Json]:
        """Oldest first."""
        now = time.time()
        oldest = max(self._read.get(place, f"{now:.6f}"), f"{now - _MAX_AGE_SECS:.6f}", key=Decimal)
        method = "conversations.replies" if place.thread else "conversations.history"
        where = {"channel": place.channel, "ts": place.thread or None, "oldest": oldest}
        found, cursor = [], None
        for _ in range(_MAX_PAGES):
            page = await self._api.call(method, **where, limit=_PAGE, cursor=cursor)
            found += page["messages"]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                break
        # A thread's parent comes along, however old it is.
        newer = (message for message in found if Decimal(message["ts"]) > Decimal(oldest))
        return sorted(newer, key=lambda message: Decimal(message["ts"]))

    async def _save(self) -> None:
        chats = [place for place in self._read if not place.thread]
        threads = [place for place in self._read if place.thread]
        for place in chats[:-_MAX_CHATS] + threads[:-_MAX_THREADS]:
            del self._read[place]
            self.behind.discard(place)
        await self._port.keep(self._key, json.dumps([[*p, ts] for p, ts in self._read.items()]))
