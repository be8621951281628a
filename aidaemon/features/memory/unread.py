"""The messages that wait to be read for facts. Each is read once, and then leaves."""

from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.turns import Turn
from aidaemon.core.words import stems
from aidaemon.features.memory.store import Fact
from aidaemon.store import turns

_LOOKED_AT, _LOOKED_AT_CHARS = 100, 4000

_FROM = "FROM unread CROSS JOIN turns ON seq = turn_seq"
# A time far ahead is from before the clock was set back.
_QUIET = f"""
    SELECT conversation_id {_FROM} GROUP BY conversation_id HAVING NOT max(
        status = 'open' OR abs(:now - coalesce(finished_at, received_at)) < :quiet)"""
_HELD_BACK = f"SELECT scope {_FROM} WHERE not_before > :now AND not_before <= :now + :longest"


def add(db: Connection, turn: Turn) -> None:
    db.execute("INSERT INTO unread (turn_seq) VALUES (?)", (turn.seq,))


def due(db: Connection, now: float, quiet: float, longest: float, most: int) -> list[Turn]:
    """The oldest messages of one scope, from its quiet conversations. Owners come first."""
    values = {"now": now, "quiet": quiet, "longest": longest, "most": most}
    first = db.execute(
        f"SELECT scope {_FROM} WHERE conversation_id IN ({_QUIET}) AND scope NOT IN ({_HELD_BACK})"
        " ORDER BY json_extract(details, '$.actor.role') != 'owner', seq LIMIT 1",
        values,
    ).fetchone()
    if first is None:
        return []
    found = turns.select(
        db,
        f"t.seq IN (SELECT seq {_FROM} WHERE scope = :scope AND conversation_id IN ({_QUIET})"
        " ORDER BY seq LIMIT :most) ORDER BY t.seq",
        values | {"scope": first[0]},
    )
    return [_in_scope(turn, first[0]) for turn in found]


def _in_scope(turn: Turn, scope: str) -> Turn:
    """A group may have got a new id since."""
    actor = turn.message.actor
    actor = replace(actor, group=actor.group and scope.removeprefix("group:"))
    return replace(turn, message=replace(turn.message, actor=actor))


def unchanged(db: Connection, turn: Turn) -> bool:
    """Whether it still waits, with the same text."""
    query = f"SELECT 1 {_FROM} WHERE turn_seq = ? AND text = ?"
    return db.execute(query, (turn.seq, turn.message.text)).fetchone() is not None


def tries(db: Connection, seq: int) -> int:
    row = db.execute("SELECT tries FROM unread WHERE turn_seq = ?", (seq,)).fetchone()
    return int(row[0]) if row else 0


def hold_back(db: Connection, seq: int, tries: int, until: float) -> None:
    """And with it all else in its scope, which must be read in order."""
    db.execute(
        "UPDATE unread SET tries = ?, not_before = ? WHERE turn_seq = ?", (tries, until, seq)
    )


def drop(db: Connection, seqs: Iterable[int]) -> None:
    db.executemany("DELETE FROM unread WHERE turn_seq = ?", [(seq,) for seq in seqs])


def drop_all(db: Connection) -> None:
    db.execute("DELETE FROM unread")


def drop_about(db: Connection, scope: str, fact: Fact, before: int = 2**62) -> None:
    """Those from which it could be learnt again. What would take long to look through goes too."""
    rows = db.execute(
        f"SELECT seq, id, iif(length(text) > {_LOOKED_AT_CHARS}, NULL, text) {_FROM}"
        " WHERE scope = ? AND seq < ? ORDER BY seq DESC",
        (scope, before),
    )
    about, looked_at = stems(f"{fact.key} {fact.value}"), rows.fetchmany(_LOOKED_AT)
    found = [
        seq
        for seq, turn_id, text in looked_at
        if text is None or turn_id == fact.turn_id or about & stems(text)
    ]
    drop(db, found + [row[0] for row in rows])
