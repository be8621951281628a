"""Recall for a message, and the search of history. Both keep to the asker's own scope."""

import asyncio
import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from sqlite3 import Connection
from typing import TYPE_CHECKING

from aidaemon.core.clock import Clock
from aidaemon.core.marks import inherited
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.trace import Recalled
from aidaemon.core.turns import Turn
from aidaemon.engine.agent.history import history_room, latest
from aidaemon.engine.feed import Report
from aidaemon.engine.origins import Origins
from aidaemon.engine.turn_state import TurnState
from aidaemon.features.history.recall import choosing, store
from aidaemon.features.history.recall.indexer import Indexer
from aidaemon.features.history.recall.passages import Hit, Passage
from aidaemon.llm.models import Models
from aidaemon.store.database import Database

if TYPE_CHECKING:
    from aidaemon.features.history.recall.ranking import Meaning, Ranker

# Of a small model's window, recall takes one part in so many.
_WINDOW_PARTS = 10
_FRAME_CHARS = len(f"[{choosing.HEADING}]")


def _quietly(line: str) -> None:
    pass


@dataclass(frozen=True)
class Found:
    text: str
    # What it inherits from strangers' text.
    mark: str


@dataclass
class Recall:
    db: Database
    indexer: Indexer
    models: Models
    origins: Origins
    redactor: Redactor
    clock: Clock
    timezone: tzinfo
    is_on: bool
    _ranker: "Ranker | None" = None

    async def search(self, actor: Actor, query: str) -> Found:
        """The best passages, however weak. The text is empty if there are none."""
        hits = await self._hits(actor, query, math.inf, asked=True)
        hits = [hit for hit in hits if not hit.passage.mark or hit.has_a_word]
        passages = choosing.fitting(hits, choosing.MAX_CHARS)
        text = choosing.worded(self._recalled(passages), self.timezone)
        return Found(text, inherited(passage.mark for passage in passages))

    async def preview(self, actor: Actor, text: str) -> str:
        """What would go beside this message in a new conversation."""
        passages = await self._relevant(actor, well_formed(text), [])
        return f"[{self._note(self._recalled(passages))}]" if passages else ""

    async def index_words(self, actor: Actor, report: Report = _quietly) -> None:
        actor.require_owner("wait for the index")
        await self.indexer.complete_words(report)

    async def complete_index(
        self, actor: Actor, most_vectors: int | None = None, report: Report = _quietly
    ) -> None:
        """If more than `most_vectors` are lacking, they are left to the daemon."""
        await self.index_words(actor, report)
        await self.indexer.complete_vectors(most_vectors, report)

    async def aside(self, turn: Turn, state: TurnState) -> str:
        """Only for what a person says: a schedule, a task's step or a test has its own brief."""
        message, trace = turn.message, turn.trace
        if turn.kind != "chat" or message.origin.unattended:
            return ""
        if not self.origins.of(message).conversational:
            return ""
        actor = replace(message.actor, project=trace.work.project if trace.work else "")
        past = latest(state.past, history_room(self.models.window_chars))
        request = [said for earlier in past for said in earlier]
        if not (passages := await self._relevant(actor, message.text, request, turn.received_at)):
            return ""
        trace.recalled = self._recalled(passages)
        trace.mark = inherited([trace.mark, *(passage.mark for passage in passages)])
        return self._note(trace.recalled)

    async def _relevant(
        self, actor: Actor, text: str, past: list[Message], sent: float = math.inf
    ) -> list[Passage]:
        if not self.is_on or not (hits := await self._hits(actor, text, sent, asked=False)):
            return []
        room = min(choosing.MAX_CHARS, self.models.window_chars // _WINDOW_PARTS) - _FRAME_CHARS
        return choosing.relevant(hits, [*past, Message("user", text)], room)

    async def _hits(self, actor: Actor, text: str, sent: float, asked: bool) -> list[Hit]:
        """What ended after the message was `sent` is not waited for."""
        if not (ranker := self._ranker or await self._first_ranker(actor, sent)):
            return []
        from aidaemon.features.history.recall.cues import cues_in

        cues = cues_in(text, datetime.fromtimestamp(self.clock(), self.timezone))
        if cues.is_small_talk and not asked:
            return []
        search = (actor, cues, await self._meaning(text), 0 if asked else choosing.MATCH)

        def unless_behind(db: Connection) -> tuple[int, list[Hit] | None]:
            waiting = store.waiting(db, 100, sent)
            return waiting, None if waiting else ranker.rank(db, *search)

        waiting, hits = await self.db.read(unless_behind)
        await self.indexer.catch_up(waiting)
        while hits is None:
            hits = await self.db.read(ranker.rank, *search)
        return hits

    async def _first_ranker(self, actor: Actor, sent: float) -> "Ranker | None":
        """It needs numpy, which a daemon with no history can do without."""
        if await self.db.read(lambda db: store.waiting(db, 1, sent) or store.shelves(db, actor)):
            ranking = await asyncio.to_thread(importlib.import_module, f"{__package__}.ranking")
            self._ranker = self._ranker or ranking.Ranker()
        return self._ranker

    async def _meaning(self, text: str) -> "Meaning | None":
        from aidaemon.features.history.recall.ranking import meaning_of

        embedder = self.indexer.embedder()
        return await meaning_of(text, embedder) if embedder else None

    def _recalled(self, passages: Sequence[Passage]) -> list[Recalled]:
        # A secret may have been set since it was said.
        return [replace(r, text=self.redactor.known(r.text)) for r in choosing.in_order(passages)]

    def _note(self, recalled: Sequence[Recalled]) -> str:
        return f"{choosing.HEADING}\n{choosing.worded(recalled, self.timezone)}"
