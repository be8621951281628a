"""What routing has learnt from each person or group."""

from aidaemon.core.clock import Clock
from aidaemon.core.recent import Recent
from aidaemon.core.text import one_line
from aidaemon.store import examples
from aidaemon.store.database import Database
from aidaemon.store.examples import Cause, Example

MAX_EXAMPLE_CHARS = 500

_SCOPES_KEPT = 64


class Examples:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._cache: Recent[str, tuple[Example, ...]] = Recent(_SCOPES_KEPT)
        self._changes = 0

    async def of(self, scope: str) -> tuple[Example, ...]:
        """The very same tuple until they change, so that what is derived from it can be kept."""
        if (kept := self._cache.get(scope)) is not None:
            return kept
        changes = self._changes
        found = await self._db.read(examples.of, scope)
        if changes == self._changes:
            self._cache.put(scope, found)
        return found

    async def texts(self) -> list[str]:
        """Everyone's."""
        return await self._db.read(examples.texts)

    async def add(self, scope: str, skill_id: str, text: str, cause: Cause) -> None:
        text = one_line(text, MAX_EXAMPLE_CHARS)
        await self._db.write(examples.add, scope, skill_id, text, cause, self._clock())
        self.changed(scope)

    async def forget(self, scope: str, gone: list[Example]) -> None:
        await self._db.write(examples.remove, [example.id for example in gone])
        self.changed(scope)

    async def forget_all(self, scope: str) -> int:
        count = await self._db.write(examples.remove_all, scope)
        self.changed(scope)
        return count

    def changed(self, scope: str) -> None:
        """Whoever writes to their table by another way calls this."""
        self._changes += 1
        self._cache.pop(scope)

    def all_changed(self) -> None:
        self._changes += 1
        self._cache.clear()
