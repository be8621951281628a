"""Shows that a turn is under way: typing, and in private chats a draft of the reply."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field

from aidaemon.channels.telegram.client import Client
from aidaemon.channels.telegram.failures import CallFailed, Rejected, Unknown
from aidaemon.channels.telegram.rendering import render
from aidaemon.channels.telegram.sending import is_private
from aidaemon.core.events import LiveEvent, Retrying, Settled, Started, TextDelta, ToolStarted
from aidaemon.core.turns import Address, Turn

_FIRST_SECS = 0.3
_TICK_SECS = 1
# Telegram shows "typing" for five seconds.
_TYPING_TICKS = 4
_LANDING_SECS = 2


@dataclass
class _Preview:
    address: Address
    draft_id: int
    wants_draft: bool
    text: str = ""
    # The next words start a new text.
    stale: bool = False
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Previews:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._live: dict[str, _Preview] = {}
        self._tasks: dict[asyncio.Task[None], _Preview] = {}
        self._has_drafts = True

    def show(self, turn: Turn, event: LiveEvent) -> None:
        preview, address = self._live.get(turn.id), turn.message.address
        match event:
            case Started() if not preview:
                preview = self._live[turn.id] = _Preview(address, turn.seq, is_private(address))
                task = asyncio.create_task(self._keep_up(preview))
                self._tasks[task] = preview
                task.add_done_callback(self._tasks.pop)
            case TextDelta(text) if preview:
                preview.text, preview.stale = text if preview.stale else preview.text + text, False
            case Retrying() | ToolStarted() if preview:
                preview.stale = True
            case Settled() if preview:
                self._live.pop(turn.id).over.set()

    async def landed(self, address: Address) -> None:
        """A draft that arrived after its reply would linger beneath it."""
        if late := [t for t, p in self._tasks.items() if p.address == address and p.over.is_set()]:
            for task in (await asyncio.wait(late, timeout=_LANDING_SECS))[1]:
                task.cancel()

    def stop(self) -> None:
        self._live.clear()
        for task in self._tasks:
            task.cancel()

    async def _keep_up(self, preview: _Preview) -> None:
        shown = ""
        for tick in itertools.count():
            with suppress(TimeoutError):
                await asyncio.wait_for(preview.over.wait(), _TICK_SECS if tick else _FIRST_SECS)
            if preview.over.is_set():
                return
            with suppress(CallFailed):
                if tick % _TYPING_TICKS == 0:
                    await self._client.to_chat(preview.address, "sendChatAction", action="typing")
                if self._has_drafts and preview.wants_draft and preview.text != shown:
                    shown = preview.text
                    await self._draft(preview)

    async def _draft(self, preview: _Preview) -> None:
        chunks = await asyncio.to_thread(render, preview.text)
        if not chunks or preview.over.is_set():
            return
        try:
            await self._client.to_chat(
                preview.address, "sendMessageDraft", draft_id=preview.draft_id, **chunks[-1]
            )
        except Unknown:
            self._has_drafts = False
        except Rejected:
            preview.wants_draft = False
