"""Shows that a turn is under way: typing, and in private chats a draft of the reply."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field

from aidaemon.channels.drafts import Draft
from aidaemon.channels.telegram.client import Client
from aidaemon.channels.telegram.failures import NotRecognised, Rejected
from aidaemon.channels.telegram.rendering import render
from aidaemon.channels.telegram.sending import is_private
from aidaemon.core.errors import AidaemonError
from aidaemon.core.events import LiveEvent, Started
from aidaemon.core.turns import Address, Turn

_FIRST_SECS = 0.3
_TICK_SECS = 1
# Telegram shows "typing" for five seconds.
_TYPING_TICKS = 4
# A draft goes after 30 seconds, and a tool may say nothing new for longer.
_RENEWAL_TICKS = 20
_LANDING_SECS = 2


@dataclass
class _Preview:
    address: Address
    draft_id: int
    wants_draft: bool
    draft: Draft = field(default_factory=Draft)


class Previews:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._live: dict[str, _Preview] = {}
        self._tasks: dict[asyncio.Task[None], _Preview] = {}
        self._has_drafts = True

    def show(self, turn: Turn, event: LiveEvent) -> None:
        if preview := self._live.get(turn.id):
            preview.draft.take(event)
            if preview.draft.is_over:
                del self._live[turn.id]
        elif isinstance(event, Started):
            address = turn.message.address
            preview = self._live[turn.id] = _Preview(address, turn.seq, is_private(address))
            task = asyncio.create_task(self._keep_up(preview))
            self._tasks[task] = preview
            task.add_done_callback(self._tasks.pop)

    async def landed(self, address: Address) -> None:
        """A draft that arrived after its reply would linger beneath it."""
        if late := [t for t, p in self._tasks.items() if p.address == address and p.draft.is_over]:
            _, stuck = await asyncio.wait(late, timeout=_LANDING_SECS)
            for task in stuck:
                task.cancel()

    def stop(self) -> None:
        self._live.clear()
        for task in self._tasks:
            task.cancel()

    async def _keep_up(self, preview: _Preview) -> None:
        shown = ""
        for tick in itertools.count():
            if not await preview.draft.outlasts(_TICK_SECS if tick else _FIRST_SECS):
                return
            if preview.draft.progress and tick % _RENEWAL_TICKS == 0:
                shown = ""
            with suppress(AidaemonError):
                if tick % _TYPING_TICKS == 0:
                    await self._client.to_chat(preview.address, "sendChatAction", action="typing")
                if self._has_drafts and preview.wants_draft and preview.draft.text != shown:
                    shown = preview.draft.text
                    await self._show_draft(preview)

    async def _show_draft(self, preview: _Preview) -> None:
        chunks = await asyncio.to_thread(render, preview.draft.text)
        if not chunks or preview.draft.is_over:
            return
        try:
            await self._client.to_chat(
                preview.address, "sendMessageDraft", draft_id=preview.draft_id, **chunks[-1]
            )
        except NotRecognised:
            self._has_drafts = False
        except Rejected:
            preview.wants_draft = False
