"""Shows that a turn is under way: typing, and in private chats a draft of the reply."""

import asyncio
import itertools
from contextlib import suppress

from aidaemon.channels.drafts import Draft
from aidaemon.channels.telegram.api import Api, NotRecognised, Rejected
from aidaemon.channels.telegram.parsing import is_private
from aidaemon.channels.telegram.rendering import render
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


class Previews:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._live: dict[str, Draft] = {}
        self._tasks: dict[asyncio.Task[None], Draft] = {}
        self._has_drafts = True

    def show(self, turn: Turn, event: LiveEvent) -> None:
        if draft := self._live.get(turn.id):
            draft.take(event)
            if draft.is_over:
                del self._live[turn.id]
        elif isinstance(event, Started):
            draft = self._live[turn.id] = Draft(turn)
            task = asyncio.create_task(self._keep_up(draft))
            self._tasks[task] = draft
            task.add_done_callback(self._tasks.pop)

    async def landed(self, address: Address) -> None:
        """A draft that arrived after its reply would linger beneath it."""
        if late := [t for t, d in self._tasks.items() if d.address == address and d.is_over]:
            _, stuck = await asyncio.wait(late, timeout=_LANDING_SECS)
            for task in stuck:
                task.cancel()

    def stop(self) -> None:
        self._live.clear()
        for task in self._tasks:
            task.cancel()

    async def _keep_up(self, draft: Draft) -> None:
        shown, wanted = "", is_private(draft.address)
        for tick in itertools.count():
            if not await draft.outlasts(_TICK_SECS if tick else _FIRST_SECS):
                return
            if draft.progress and tick % _RENEWAL_TICKS == 0:
                shown = ""
            with suppress(AidaemonError):
                if tick % _TYPING_TICKS == 0:
                    await self._api.to_chat(draft.address, "sendChatAction", action="typing")
                if self._has_drafts and wanted and draft.text != shown:
                    shown = draft.text
                    try:
                        await self._show_draft(draft)
                    except NotRecognised:
                        self._has_drafts = False
                    except Rejected:
                        wanted = False

    async def _show_draft(self, draft: Draft) -> None:
        chunks = await asyncio.to_thread(render, draft.text)
        if chunks and not draft.is_over:
            await self._api.to_chat(
                draft.address, "sendMessageDraft", draft_id=draft.turn.seq, **chunks[-1]
            )
