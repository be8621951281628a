"""The inbox, and each turn's progress through it."""

import json
import uuid
from collections import Counter
from dataclasses import replace
from sqlite3 import Connection, Row
from typing import Any

from aidaemon.core import codec
from aidaemon.core.errors import Busy
from aidaemon.core.messages import Message
from aidaemon.core.people import CHAT, GUEST, Actor
from aidaemon.core.shares import has_room
from aidaemon.core.trace import SkillChoice, Trace, stored_key
from aidaemon.core.turns import Address, Approval, Branch, Incoming, Kind, Status, Turn
from aidaemon.core.words import spaced
from aidaemon.store import conversations
from aidaemon.store.approvals import grants_in

_SELECT = """
    SELECT t.*, c.channel, c.chat, c.thread, a.id AS approval_id, a.summary, a.grant_offer
    FROM turns t
    JOIN conversations c ON c.id = t.conversation_id
    LEFT JOIN approvals a ON a.turn_seq = t.seq AND a.status = 'pending'
"""
_INDEX = "INSERT INTO turn_search (rowid, words) VALUES (?, ?)"


def find_repeat(db: Connection, message: Incoming) -> Turn | None:
    if message.event_id is None:
        return None
    values = {"event": message.event_id, **vars(message.address)}
    return next(iter(select(db, f"{conversations.AT} AND t.event_id = :event", values)), None)


def add(db: Connection, message: Incoming, kind: Kind, now: float) -> Turn:
    conversation_id, actor = conversations.ensure(db, message.address, now), message.actor
    turn_id = uuid.uuid4().hex
    status: Status = "waiting" if message.origin.parent else "open"
    cursor = db.execute(
        "INSERT INTO turns (id, conversation_id, event_id, kind, person, scope, text, details,"
        " received_at, status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(turn_id, conversation_id, message.event_id, kind, actor.person, actor.scope),
            *(message.text, _details(message), now, status),
        ),
    )
    return Turn(cursor.lastrowid or 0, turn_id, conversation_id, message, now, kind, status)


def make_chat(db: Connection, turn_seq: int, text: str) -> None:
    db.execute("UPDATE turns SET kind = 'chat', text = ? WHERE seq = ?", (text, turn_seq))


def rewrite(db: Connection, turn: Turn) -> None:
    db.execute(
        "UPDATE turns SET text = ?, details = ?, trace = ? WHERE seq = ?",
        (turn.message.text, _details(turn.message), codec.dump(Trace, turn.trace), turn.seq),
    )


def select(db: Connection, where: str, parameters: Any = ()) -> list[Turn]:
    """`where` knows the turn as `t`, and its conversation as `c`."""
    return [_turn(row) for row in db.execute(f"{_SELECT} WHERE {where}", parameters)]


def get(db: Connection, turn_id: str) -> Turn | None:
    return _one(db, "t.id = ?", turn_id)


def branches(db: Connection, turn_id: str) -> list[Branch]:
    """The turns that it started, oldest first."""
    children = select(db, "t.parent = ? ORDER BY t.seq", (turn_id,))
    return [Branch(child, branches(db, child.id)) for child in children]


def next_open(db: Connection, conversation_id: int) -> Turn | None:
    return _one(
        db,
        "t.conversation_id = ? AND t.status = 'open' AND t.kind != 'urgent' ORDER BY t.seq",
        conversation_id,
    )


def next_of_sender(db: Connection, turn: Turn) -> Turn | None:
    """What the same person has sent to that conversation since, and still waits."""
    return _one(
        db,
        "t.conversation_id = ? AND t.status = 'open' AND t.kind != 'urgent' AND t.seq > ?"
        " AND t.person = ? AND NOT t.unattended ORDER BY t.seq",
        *(turn.conversation_id, turn.seq, turn.message.actor.person),
    )


def last_chat(db: Connection, conversation_id: int) -> Turn | None:
    return _one(
        db,
        "t.conversation_id = ? AND t.kind = 'chat' AND t.status != 'open'"
        " AND json_extract(t.trace, '$.ending') IS NOT 'joined' ORDER BY t.seq DESC",
        conversation_id,
    )


def last_chat_on(db: Connection, channel: str) -> Turn | None:
    last = "SELECT seq FROM turns WHERE conversation_id = o.id AND kind = 'chat' ORDER BY seq DESC"
    latest = f"SELECT max(({last} LIMIT 1)) FROM conversations o WHERE channel = ?"
    return _one(db, f"t.seq = ({latest})", channel)


def chat_scopes(db: Connection) -> list[str]:
    """It skips from each to the next in the index, which DISTINCT would read whole."""
    next_one = "SELECT min(scope) FROM turns WHERE kind = 'chat' AND scope >"
    rows = db.execute(
        f"WITH RECURSIVE found (one) AS ({next_one} ''"
        f" UNION ALL SELECT ({next_one} one) FROM found WHERE one IS NOT NULL)"
        " SELECT json_group_array(one) FROM found WHERE one IS NOT NULL"
    )
    return list(json.loads(rows.fetchone()[0]))


def count_open(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM turns WHERE status = 'open'").fetchone()[0])


def require_room(db: Connection, actor: Actor, size: int) -> None:
    held: Counter[str] = Counter()
    for name in () if actor.is_owner else actor.shares:
        counted = "SELECT count(*) FROM turns WHERE status != 'done' AND status = 'open' AND "
        (held[name],) = db.execute(f"{counted} person = ?", (name,)).fetchone()
        for start in (f"{CHAT}:", GUEST) if name == CHAT else ():
            held[name] += db.execute(f"{counted} person GLOB '{start}*'").fetchone()[0]
    if not has_room(actor, size, count_open(db), held):
        raise Busy(
            f"Too many messages{' of yours' * any(held.values())} are waiting already "
            "(turns.max_queued), so this one was not taken. Send it again shortly."
        )


def open_of(db: Connection, who: str) -> list[tuple[int, str]]:
    """The conversation and person of what is open, for a person, an account or "members"."""
    rows = db.execute(
        "SELECT DISTINCT conversation_id, person FROM turns WHERE status = 'open'"
        " AND kind != 'urgent' AND ? IN"
        " (person, json_extract(details, '$.actor.account'),"
        " json_extract(details, '$.actor.role') || 's')",
        (who,),
    )
    return [(row[0], row[1]) for row in rows]


def drop_waiting(
    db: Connection, conversation_id: int, person: str, begun: int, stop: Turn
) -> list[str]:
    """Ends their messages from before `stop`, and gives the ids. An unattended one stays.

    One that the model never saw becomes a command, which keeps it out of the history.
    """
    rows = db.execute(
        "UPDATE turns SET status = 'failed', reply = 'Stopped.', finished_at = ?,"
        " trace = json_set(trace, '$.ending', 'stopped'),"
        " kind = iif(EXISTS (SELECT 1 FROM steps WHERE turn_seq = turns.seq), kind, 'command')"
        " WHERE conversation_id = ? AND status = 'open' AND kind != 'urgent' AND person = ?"
        " AND seq != ? AND seq <= ? AND NOT unattended RETURNING id",
        (stop.received_at, conversation_id, person, begun, stop.seq),
    )
    return [row[0] for row in rows]


def recover(db: Connection) -> tuple[list[int], list[Turn]]:
    """Count an attempt for each interrupted turn. Returns their conversations, and urgent turns."""
    rows = db.execute(
        "UPDATE turns SET attempts = attempts + 1 WHERE seq IN (SELECT min(seq) FROM turns"
        " WHERE status = 'open' AND kind != 'urgent' GROUP BY conversation_id)"
        " RETURNING conversation_id"
    ).fetchall()
    return [row[0] for row in rows], select(db, "t.status = 'open' AND t.kind = 'urgent'")


def count_attempts(db: Connection, turn_seq: int, more: int) -> None:
    db.execute("UPDATE turns SET attempts = attempts + ? WHERE seq = ?", (more, turn_seq))


def steps(db: Connection, turn_seq: int) -> list[Message]:
    rows = db.execute("SELECT message FROM steps WHERE turn_seq = ? ORDER BY id", (turn_seq,))
    return [codec.load(Message, row[0]) for row in rows]


def add_steps(db: Connection, turn_seq: int, messages: list[Message]) -> None:
    db.executemany(
        "INSERT INTO steps (turn_seq, message) VALUES (?, ?)",
        [(turn_seq, codec.dump(Message, message)) for message in messages],
    )


def checkpoint(db: Connection, turn: Turn, messages: list[Message], call_id: str | None) -> None:
    """Store new steps, and which tool call is about to start. Progress resets the attempts."""
    add_steps(db, turn.seq, messages)
    db.execute(
        "UPDATE turns SET trace = ?, started_call = ?, attempts = attempts * ? WHERE seq = ?",
        (codec.dump(Trace, turn.trace), call_id, not messages, turn.seq),
    )
    if messages and turn.message.origin.parent:
        # A child's progress is that of the turn under way.
        db.execute(
            "UPDATE turns SET attempts = 0 WHERE conversation_id = ? AND status = 'open'"
            " AND attempts",
            (turn.conversation_id,),
        )


def settle(db: Connection, turn: Turn, now: float) -> None:
    """Store the turn's status, reply and trace."""
    db.execute(
        "UPDATE turns SET status = ?, reply = ?, trace = ? WHERE seq = ?",
        (turn.status, turn.reply, codec.dump(Trace, turn.trace), turn.seq),
    )
    if turn.status == "waiting":
        return
    (row,) = db.execute(
        "UPDATE turns SET finished_at = ? WHERE seq = ? RETURNING kind",
        (now, turn.seq),
    ).fetchall()
    if row["kind"] == "chat" and turn.trace.mark:
        db.execute(_INDEX, (turn.seq, spaced(turn.reply)))


def index_again(db: Connection) -> None:
    """The marked replies, by which `history.mark_behind` knows one that comes back."""
    db.execute("INSERT INTO turn_search (turn_search) VALUES ('delete-all')")
    marked = db.execute(
        "SELECT seq, reply FROM turns WHERE kind = 'chat' AND finished_at"
        " AND json_extract(trace, '$.mark') != ''"
    )
    db.executemany(_INDEX, ((seq, spaced(reply)) for seq, reply in marked))


def add_activations(db: Connection, turn_seq: int, skills: list[SkillChoice], now: float) -> None:
    """The skills that the turn had."""
    db.executemany(
        "INSERT INTO activations VALUES (?, ?, ?, ?, ?)",
        [(turn_seq, stored_key(s.id, s.project), s.revision, s.cause, now) for s in skills],
    )


def rate(db: Connection, turn_seq: int, rating: int | None) -> None:
    db.execute("UPDATE turns SET rating = ? WHERE seq = ?", (rating, turn_seq))


def reopen(db: Connection, turn_seq: int) -> None:
    db.execute("UPDATE turns SET status = 'open', reply = '' WHERE seq = ?", (turn_seq,))


def _details(message: Incoming) -> str:
    return codec.dump(Incoming, replace(message, text=""))


def _one(db: Connection, where: str, *parameters: object) -> Turn | None:
    return next(iter(select(db, f"{where} LIMIT 1", parameters)), None)


def _turn(row: Row) -> Turn:
    grants = grants_in(row["grant_offer"])
    return Turn(
        seq=row["seq"],
        id=row["id"],
        conversation_id=row["conversation_id"],
        message=replace(
            codec.load(Incoming, row["details"]),
            address=Address(row["channel"], row["chat"], row["thread"]),
            text=row["text"],
        ),
        received_at=row["received_at"],
        kind=row["kind"],
        status=row["status"],
        reply=row["reply"],
        trace=codec.load(Trace, row["trace"]),
        approval=row["approval_id"] and Approval.of(row["approval_id"], row["summary"], grants),
        attempts=row["attempts"],
        started_call=row["started_call"],
    )
