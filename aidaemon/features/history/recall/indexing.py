"""Turns the sources that wait into passages. Triggers say which wait, and remove what is stale.

A text is read and indexed in one transaction, so nothing that was erased meanwhile can come back.
"""

import zlib
from collections.abc import Iterator
from itertools import islice
from sqlite3 import Connection, Row

from aidaemon.core.marks import without_inserted
from aidaemon.core.turns import MAX_MESSAGE_CHARS, SILENT
from aidaemon.features.history.recall.passages import split
from aidaemon.routing.search.terms import count_terms

# Passages in one transaction, which a message may have to wait for.
BATCH = 50

_IMPORTED_THREADS = 2**30

_TURN = """
    SELECT scope, coalesce(json_extract(trace, '$.work.project'), '') AS project,
        conversation_id AS conversation, received_at AS at,
        coalesce(json_extract(details, '$.speaker'), '') AS speaker,
        coalesce(json_extract(trace, '$.mark'), '') AS mark,
        -- Nobody says a schedule's prompt anew at each run, nor a task's at each step.
        iif(unattended OR origin = 'task', '', text) AS user,
        iif(status = 'done', reply, '') AS assistant
    FROM turns WHERE seq = ? AND kind = 'chat' AND reply != ?
        AND (status = 'done' OR json_extract(trace, '$.ending') IS NOT 'refused')
"""
_IMPORTED = """
    SELECT scope, '' AS project, conversation, at, '' AS speaker, mark,
        iif(role = 'user', text, '') AS user, iif(role = 'user', '', text) AS assistant
    FROM imported WHERE id = ?
"""


def index_some(db: Connection, sources: int = BATCH) -> None:
    """The newest turns come first."""
    query, room = "SELECT source FROM unindexed ORDER BY source DESC LIMIT ?", BATCH
    for (source,) in db.execute(query, (sources,)).fetchall():
        asked = (_TURN, (source, SILENT)) if source > 0 else (_IMPORTED, (-source,))
        if row := db.execute(*asked).fetchone():
            room -= _index(db, source, row, room)
        if not room:
            break
        db.execute("DELETE FROM unindexed WHERE source = ?", (source,))


def _index(db: Connection, source: int, row: Row, most: int) -> int:
    """Goes on where the last call left off. Gives how many passages it added."""
    (done,) = db.execute("SELECT count(*) FROM passages WHERE source = ?", (source,)).fetchone()
    parts = list(islice(enumerate(_parts(row)), done, done + most))
    shelf, thread = _shelf(db, row["scope"], row["project"]), row["conversation"]
    if source < 0:
        thread = _IMPORTED_THREADS + zlib.crc32(thread.encode()) % _IMPORTED_THREADS
    for part, (role, text) in parts:
        # What a person wrote is their own, whatever the turn went on to read.
        mark = "" if role == "user" and source > 0 else row["mark"]
        speaker = row["speaker"] if role == "user" else ""
        asks = text.rstrip().endswith(("?", "？"))
        added = db.execute(
            "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(shelf, source, part, (thread << 32) + abs(source), int(row["at"])),
                *(len(text), asks, role, speaker, mark, text),
            ),
        )
        terms = " ".join(f"{shelf}_{term}" for term in count_terms(f"{speaker} {text}"))
        db.execute(
            "INSERT INTO passage_search (rowid, terms) VALUES (?, ?)", (added.lastrowid, terms)
        )
    return len(parts)


def _parts(row: Row) -> Iterator[tuple[str, str]]:
    for role, said in (("user", without_inserted(row["user"])), ("assistant", row["assistant"])):
        yield from ((role, text) for text in split(said[:MAX_MESSAGE_CHARS].strip()))


def _shelf(db: Connection, scope: str, project: str) -> int:
    found = db.execute("SELECT id FROM shelves WHERE scope = ? AND project = ?", (scope, project))
    if row := found.fetchone():
        return int(row[0])
    added = db.execute("INSERT INTO shelves (scope, project) VALUES (?, ?)", (scope, project))
    return added.lastrowid or 0
