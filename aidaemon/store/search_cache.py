"""Terms and vectors that skill search has worked out. The file can be deleted at any time."""

import hashlib
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from aidaemon.core.clock import DAY
from aidaemon.store.database import commits_by_others

log = logging.getLogger(__name__)

FILE_NAME = "search-cache.db"

_WEEK_SECS = 7 * DAY
_WEEKS_KEPT = 8
_KEYS_A_QUERY = 500
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, week_used INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS entries_by_week ON entries (week_used);
"""


def key_of(*parts: str) -> bytes:
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).digest()


class SearchCache:
    """Its methods block. They never fail: what can't be read or stored is worked out again."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._closed = self._warned = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._guarded(), self._connection() as db:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                where = f"WHERE key IN ({','.join('?' * len(some))})"
                rows = db.execute(f"SELECT key, value, week_used FROM entries {where}", some)
                week, aged = _week(), False
                for key, value, week_used in rows:
                    found[key] = value
                    aged |= week_used < week - _WEEKS_KEPT // 2
                if aged:
                    db.execute(f"UPDATE entries SET week_used = ? {where}", (week, *some))
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        rows = [(key, _week(), value) for key, value in entries.items()]
        with self._guarded(), self._connection() as db:
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def version(self) -> int:
        """It changes when another process writes."""
        with self._guarded():
            return commits_by_others(self._connection())
        return 0

    def drop_unused(self) -> None:
        with self._guarded(), self._connection() as db:
            db.execute("DELETE FROM entries WHERE week_used < ?", (_week() - _WEEKS_KEPT,))

    def erase(self, endings: Sequence[bytes]) -> None:
        """The entries whose keys end in these, from the file's bytes too."""
        with self._guarded():
            with self._connection() as db:
                query = "DELETE FROM entries WHERE substr(key, -length(?1)) = ?1"
                db.executemany(query, [(ending,) for ending in endings])
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def _connection(self) -> sqlite3.Connection:
        if self._closed:
            raise sqlite3.ProgrammingError("it is closed")
        if self._db is None:
            with suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
            self._db = sqlite3.connect(self._path, timeout=2, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        return self._db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                self._disconnect()
                kind = getattr(error, "sqlite_errorname", "")
                if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    for ending in ("", "-wal", "-shm"):
                        with suppress(OSError):
                            Path(f"{self._path}{ending}").unlink()
                elif not (self._warned or self._closed):
                    self._warned = True
                    log.warning("%s can't be used (%s), so starts are slower.", self._path, error)


def _week() -> int:
    return int(time.time() // _WEEK_SECS)
