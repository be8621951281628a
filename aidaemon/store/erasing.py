"""Finds the rows that hold a text, and rewrites them without it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from aidaemon.core.erasure import FORGOTTEN, Erasure
from aidaemon.core.text import one_line, well_formed
from aidaemon.store import notes, tables, turns

# Rows looked at in one go, which a message may have to wait for.
_BATCH = 200
_AROUND_CHARS = 40
_TRACES_LEFT = "erased-but-not-compacted"

# For the `where` of a holder.
OWN = "scope IN (SELECT value FROM json_each(:scopes))"
_ASKER = "(SELECT person FROM turns WHERE seq = turn_seq)"
# For copies of what anyone said.
_ANYONE = ":person"
_OF_TURN = f"EXISTS (SELECT 1 FROM turns WHERE seq = turn_seq AND {OWN})"
_IN_CHAT = f"EXISTS (SELECT 1 FROM turns t WHERE t.conversation_id = {{}} AND {OWN})"


@dataclass(frozen=True)
class Holder:
    """A table with people's words in it. A feature lists its own in `hooks.holders`."""

    table: str
    # What people are told that its rows are.
    noun: str
    prose: Sequence[str] = ()
    # The columns that hold JSON.
    records: Sequence[str] = ()
    # SQL for a row's time, and for whose it is.
    at: str = "NULL"
    where: str = OWN
    # SQL for the person who wrote it. In a group, only they and owners may erase from it.
    by: str = "NULL"
    # Its rows are still acted on, so a phrase that may mean something else leaves them alone.
    in_use: bool = False
    # Given the id of a row that was rewritten, in the same transaction.
    then: Callable[[Connection, int], None] = lambda db, row: None


@dataclass(frozen=True)
class Place:
    noun: str
    at: float | None
    excerpt: str


@dataclass(frozen=True)
class Reach:
    scopes: Sequence[str]
    # Later messages are left alone if they have yet to be answered.
    last_seq: int = 2**62
    # If set, what other people wrote is left alone.
    person: str = ""


@dataclass(frozen=True)
class Found:
    row: int
    place: Place
    # The new values of the columns that change.
    changes: dict[str, str]


def _after_turn(db: Connection, seq: int) -> None:
    # The model's reasoning may hold it too, signed or encrypted.
    db.execute(
        "UPDATE steps SET message = json_remove(message, '$.extra') WHERE turn_seq = ?", (seq,)
    )
    # A summary that covers the turn and doesn't have the text may have it in other words.
    db.execute(
        "UPDATE conversations SET summary = iif(instr(summary, :gone), summary, ''),"
        " own_summary = iif(instr(own_summary, :gone), own_summary, '')"
        " WHERE history_after >= :seq AND id = (SELECT conversation_id FROM turns"
        " WHERE seq = :seq AND kind = 'chat' AND instr(text || reply, :gone))",
        {"seq": seq, "gone": FORGOTTEN},
    )


def _after_step(db: Connection, step: int) -> None:
    _after_turn(db, db.execute("SELECT turn_seq FROM steps WHERE id = ?", (step,)).fetchone()[0])


def _after_approval(db: Connection, row: int) -> None:
    """A yes to the call as it was shown is no yes to what is left of it."""
    db.execute("UPDATE approvals SET call_id = '' WHERE rowid = ?", (row,))


_UP_TO_NOW = f"{OWN} AND (seq <= :last_seq OR finished_at OR parent IS NOT NULL)"
HOLDERS = (
    Holder(
        "conversations",
        "summaries",
        ("summary", "own_summary"),
        where=_IN_CHAT.format("conversations.id"),
        by=_ANYONE,
    ),
    Holder(
        "turns",
        "messages",
        ("text", "reply"),
        ("details",),
        "received_at",
        _UP_TO_NOW,
        by="person",
        then=_after_turn,
    ),
    Holder(
        "turns",
        "traces",
        (),
        ("trace", "client_history"),
        "received_at",
        by=_ANYONE,
        then=_after_turn,
    ),
    Holder("steps", "tool steps", (), ("message",), where=_OF_TURN, by=_ASKER, then=_after_step),
    Holder(
        "approvals",
        "approvals",
        ("arguments", "summary"),
        ("grant_offer",),
        "created_at",
        _OF_TURN,
        by=_ASKER,
        then=_after_approval,
    ),
    Holder(
        "outbox",
        "unsent replies",
        records=("chunk",),
        at="created_at",
        where=_IN_CHAT.format("outbox.conversation_id")
        + f" OR EXISTS (SELECT 1 FROM turns WHERE id = turn_id AND {OWN})",
    ),
    Holder(
        "console_posts",
        "notices",
        records=("outgoing",),
        at="at",
        where=_IN_CHAT.format("console_posts.conversation_id"),
    ),
    Holder("examples", "routing examples", ("text",), at="created_at"),
)


def find(
    db: Connection, holder: Holder, reach: Reach, erasure: Erasure, after: int
) -> tuple[list[Found], int]:
    """In the next batch of rows. Also gives the last that it looked at, or 0 at the end."""
    last = tables.batch_end(db, holder.table, after, _BATCH)
    return list(_found(db, holder, reach, erasure, after + 1, last)), last


def rewrite(
    db: Connection, holder: Holder, reach: Reach, erasure: Erasure, rows: list[int]
) -> list[Place]:
    """They are read again, since they may have changed since they were found."""
    places = []
    for row in rows:
        for found in list(_found(db, holder, reach, erasure, row, row)):
            columns = ", ".join(f"{column} = ?" for column in found.changes)
            # Two rows that differed only in the text may now clash.
            db.execute(
                f"UPDATE OR REPLACE {holder.table} SET {columns} WHERE rowid = ?",
                (*found.changes.values(), row),
            )
            holder.then(db, row)
            places.append(found.place)
    note_traces(db)
    return places


def _found(
    db: Connection, holder: Holder, reach: Reach, erasure: Erasure, first: int, last: int
) -> Iterator[Found]:
    if holder.in_use:
        erasure = Erasure(tuple(phrase for phrase in erasure.phrases if phrase.is_sure))
    columns = (*holder.prose, *holder.records)
    bounds = {
        "scopes": json.dumps(reach.scopes),
        "last_seq": reach.last_seq,
        "person": reach.person,
    }
    for row, at, *values in db.execute(
        f"SELECT rowid, {holder.at}, {', '.join(columns)} FROM {holder.table}"
        f" WHERE rowid BETWEEN :first AND :last AND ({holder.where})"
        f" AND (:person = '' OR :person = {holder.by})",
        bounds | {"first": first, "last": last},
    ):
        if not any(value and erasure.may_be_in(value) for value in values):
            continue
        stored = {name: value for name, value in zip(columns, values, strict=True) if value}
        record = {name: _read(holder, name, value) for name, value in stored.items()}
        changes = {
            name: _written(holder, name, value)
            for name, value in erasure.applied(record).items()
            if value != record[name]
        }
        if changes:
            excerpt = one_line(well_formed(erasure.excerpt(record, _AROUND_CHARS)), 200)
            yield Found(row, Place(holder.noun, at, excerpt), changes)


def _read(holder: Holder, column: str, stored: str) -> Any:
    if column in holder.records:
        return json.loads(stored)
    return {"arguments" if column == "arguments" else "text": stored}


def _written(holder: Holder, column: str, value: Any) -> str:
    if column in holder.records:
        return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    return well_formed(*value.values())


def scopes(db: Connection) -> list[str]:
    others = db.execute("SELECT DISTINCT scope FROM turns WHERE kind != 'chat'")
    return list({*turns.chat_scopes(db), *(row[0] for row in others)})


def note_traces(db: Connection) -> None:
    """So that the file is compacted even if the daemon is killed first."""
    notes.put(db, _TRACES_LEFT, str(traces(db) + 1))


def traces(db: Connection) -> int:
    """How many writes have erased something since the file was last compacted."""
    return int(notes.get(db, _TRACES_LEFT) or 0)


def clear_traces(db: Connection, count: int) -> None:
    notes.put(db, _TRACES_LEFT, str(traces(db) - count))


def rebuild_indexes(db: Connection) -> int:
    """A full-text index keeps deleted words until its segments are merged. Gives `traces`."""
    turns.index_again(db)
    indexes = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'"
    for (name,) in db.execute(indexes).fetchall():
        db.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")
    return traces(db)
