"""Takes a text out of all that is stored for a person or a group, down to the file's bytes."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.erasure import Erasure, Phrase, is_telling
from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.files import write_atomically
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.text import well_formed
from aidaemon.core.turns import PROMPT_HISTORY
from aidaemon.engine.hooks import Hooks
from aidaemon.routing.examples import Examples
from aidaemon.routing.search.engine import Search
from aidaemon.store import erasing, turns
from aidaemon.store.database import Database
from aidaemon.store.erasing import Found, Holder, Place, Reach

MAX_CHARS = 2000
_ELSEWHERE = (
    "Earlier backups and the chat platform still have it, and so do any files and skills that it "
    "went into."
)

# Compacting holds up every write, so it gets at most a tenth of the time.
_REST_FACTOR = 9


class Eraser:
    def __init__(self, db: Database, hooks: Hooks, examples: Examples, search: Search) -> None:
        self._db = db
        self._hooks = hooks
        self._examples = examples
        self._search = search
        self._under_way: list[tuple[Reach, Erasure]] = []
        self._watchers: dict[int, tuple[str, list[Erasure]]] = {}
        self._compacting = asyncio.Lock()
        self._rested_at = 0.0

    @contextmanager
    def watching(self, scope: str) -> Iterator[list[Erasure]]:
        """For whoever has a scope's words in memory, and would write them back. The list grows."""
        seen = [erasure for reach, erasure in self._under_way if scope in reach.scopes]
        self._watchers[id(seen)] = (scope, seen)
        try:
            yield seen
        finally:
            del self._watchers[id(seen)]

    async def places(self, reach: Reach, erasure: Erasure, *nouns: str) -> AsyncIterator[Place]:
        """With `nouns`, only those."""
        for holder in self._holders:
            if holder.noun in nouns or not nouns:
                async for batch in self._batches(holder, reach, erasure):
                    for found in batch:
                        yield found.place

    async def reach(self, actor: Actor, turn_id: str | None) -> Reach:
        """For a request that was made in that turn, if in any."""
        turn = await self._db.read(turns.get, turn_id or "")
        # Or a member could make a fact of any words, and so erase them from an owner's orders.
        person = actor.person if actor.group and not actor.is_owner else ""
        reach = Reach([actor.scope], person=person)
        return replace(reach, last_seq=turn.seq) if turn else reach

    async def erase(
        self, reach: Reach, erasure: Erasure, last: Callable[[Connection], None] | None = None
    ) -> Counter[str]:
        """Counts what held it. `last` is for what a second try would need, after a crash."""
        for scope, seen in self._watchers.values():
            if scope in reach.scopes:
                seen.append(erasure)
        self._under_way.append(entry := (reach, erasure))
        try:
            await self._db.flush()
            examples = set(await self._examples.texts())
            held = await self._rewrite(reach, erasure)
            if last:
                await self._db.write(last)
        finally:
            self._under_way.remove(entry)
        for hook in self._hooks.after_erase:
            hook()
        for scope in reach.scopes:
            self._examples.changed(scope)
        await self._search.forget(examples - set(await self._examples.texts()))
        if OWNER.scope in reach.scopes:
            await asyncio.to_thread(_erase_lines, self._db.path.with_name(PROMPT_HISTORY), erasure)
        await self.compact()
        return held

    async def compact(self) -> None:
        """If anything was erased. Until then it is still in free pages and the write-ahead log."""
        async with self._compacting:
            if not await self._db.read(erasing.traces):
                return
            await asyncio.sleep(self._rested_at - time.monotonic())
            began = time.monotonic()
            traces = await self._db.write(erasing.rebuild_indexes)
            await self._db.compact()
            await self._db.write(erasing.clear_traces, traces)
            self._rested_at = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)

    @property
    def _holders(self) -> Sequence[Holder]:
        return (*erasing.HOLDERS, *self._hooks.holders)

    async def _rewrite(self, reach: Reach, erasure: Erasure) -> Counter[str]:
        held: Counter[str] = Counter()
        for holder in self._holders:
            async for batch in self._batches(holder, reach, erasure):
                rows = [found.row for found in batch]
                places = await self._db.write(erasing.rewrite, holder, reach, erasure, rows)
                held.update(place.noun for place in places)
        return held

    async def _batches(
        self, holder: Holder, reach: Reach, erasure: Erasure
    ) -> AsyncIterator[list[Found]]:
        batch, after = await self._db.read(erasing.find, holder, reach, erasure, 0)
        while after:
            if batch:
                yield batch
            batch, after = await self._db.read(erasing.find, holder, reach, erasure, after)


def report(held: Counter[str]) -> str:
    places = ", ".join(f"{noun} ({count:,})" for noun, count in held.items())
    return f"Erased from {places}. {_ELSEWHERE}" if held else "Nothing here holds that text."


async def erasure_of(text: str) -> Erasure:
    """For a text that someone has typed."""
    if len(text) > MAX_CHARS:
        raise TooLarge(f"Up to {MAX_CHARS:,} characters can be erased at once. Give a part of it.")
    if not is_telling(text := well_formed(text).strip()):
        raise InvalidInput("That is too short or too common to erase everywhere. Give more of it.")
    return Erasure((await asyncio.to_thread(Phrase, text),))


def _erase_lines(file: Path, erasure: Erasure) -> None:
    if file.exists():
        lines = file.read_text("utf-8", "replace").split("\n")
        # What was typed comes after a plus. The other lines are dates.
        kept = [
            "+" + erasure.applied_to_text(line[1:]) if line[:1] == "+" else line for line in lines
        ]
        if kept != lines:
            write_atomically(file, "\n".join(kept).encode(), 0o600)
