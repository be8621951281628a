"""The results of reads that every message makes, of tables that seldom change."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from itertools import product
from sqlite3 import Connection
from typing import Any, TypeVar, cast

from aidaemon.core.recent import Recent

T = TypeVar("T")

_MOST = 500


class Kept:
    """SQLite itself reports each change, so no writer has to remember to."""

    def __init__(self) -> None:
        # For each watched table, how many commits have changed it.
        self._versions: dict[str, int] = {}
        # By the commit under way.
        self._changed: set[str] = set()
        self._results: Recent[Hashable, tuple[list[int], Any]] = Recent(_MOST)

    def watches(self, tables: Sequence[str]) -> bool:
        return all(table in self._versions for table in tables)

    def watch(self, writer: Connection, tables: Sequence[str]) -> None:
        if not self._versions:
            writer.create_function("changed", 1, self._changed.add)
        for table, change in product(tables, ("INSERT", "UPDATE", "DELETE")):
            writer.execute(
                f"CREATE TEMP TRIGGER IF NOT EXISTS kept_{table}_{change} AFTER {change}"
                f" ON main.{table} BEGIN SELECT changed('{table}'); END"
            )
        for table in tables:
            self._versions.setdefault(table, 0)

    def committed(self) -> None:
        for table in self._changed:
            self._versions[table] += 1
        self._changed.clear()

    async def get(
        self, tables: Sequence[str], key: Hashable, read: Callable[[], Awaitable[T]]
    ) -> T:
        # Taken first, so that a result which a commit overtook is not used again.
        versions = [self._versions[table] for table in tables]
        kept = self._results.get(key)
        if kept is None or kept[0] != versions:
            kept = (versions, await read())
            self._results.put(key, kept)
        return cast(T, kept[1])
