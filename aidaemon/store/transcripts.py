"""Past conversations and turns, for reading. A query sees one scope's, and those of groups."""

import json
from dataclasses import astuple, dataclass
from sqlite3 import Connection

from aidaemon.core import codec
from aidaemon.core.channels import Outgoing
from aidaemon.core.turns import SILENT, Address, Turn
from aidaemon.store import approvals, conversations, turns
from aidaemon.store.conversations import AT, ID_AT
from aidaemon.store.erasing import OWN

# By `Actor.may_read`, for an owner in private.
_READABLE = "(t.scope = :scope OR t.scope LIKE 'group:%')"
_SEEN = f"{_READABLE} AND t.kind != 'scratch'"
# Those that may be among the latest. An index gives their order, and their first and last turn
# whose they are, so that nobody's long chat is read through.
_LATEST = f"""
    SELECT id FROM (
        SELECT id FROM (
            SELECT id, (SELECT max(seq) FROM turns WHERE conversation_id = c.id) last
            FROM conversations c WHERE :channel IN ('', channel) ORDER BY last DESC LIMIT -1) c
        WHERE EXISTS (SELECT 1 FROM turns t WHERE {_READABLE} AND seq IN
                (last, (SELECT min(seq) FROM turns WHERE conversation_id = c.id)))
            AND EXISTS (SELECT 1 FROM turns t WHERE conversation_id = c.id AND {_SEEN})
        LIMIT :limit)
    UNION SELECT conversation_id FROM console_posts"""


@dataclass(frozen=True)
class Thread:
    address: Address
    # The first thing that was said, or the name of the schedule that began it.
    title: str
    at: float
    waiting: bool
    # When its last reply or post came. Only the console's own conversations have one.
    news_at: float
    unread: bool


@dataclass(frozen=True)
class Post:
    id: int
    outgoing: Outgoing
    at: float


@dataclass(frozen=True)
class Filter:
    channel: str = ""
    status: str = ""
    skill_key: str = ""


def threads(db: Connection, scope: str, channel: str, limit: int) -> list[Thread]:
    """Latest first. A post brings its conversation to the top, and may be all that is in it."""
    own = f"FROM turns t WHERE conversation_id = c.id AND {_SEEN}"
    posted = "FROM console_posts WHERE conversation_id = c.id"
    rows = db.execute(
        f"""
        SELECT id, channel, chat, thread, at, read_up_to,
            coalesce(
                (SELECT iif(unattended, json_extract(details, '$.origin.title'), text) {own}
                    ORDER BY seq LIMIT 1),
                (SELECT json_extract(outgoing, '$.text') {posted} ORDER BY id LIMIT 1), '') title,
            id IN (SELECT conversation_id FROM turns t
                WHERE status != 'done' AND status = 'waiting' AND {_SEEN}) waiting,
            iif(channel != 'console', 0, max(
                coalesce((SELECT finished_at {own} AND finished_at AND reply NOT IN ('', :silent)
                    AND kind = 'chat' ORDER BY seq DESC LIMIT 1), 0),
                coalesce((SELECT max(at) {posted}), 0))) news_at
        FROM (
            SELECT c.*, max(
                coalesce((SELECT received_at {own} ORDER BY seq DESC LIMIT 1), 0),
                coalesce((SELECT max(at) {posted}), 0)) at
            FROM conversations c WHERE id IN ({_LATEST}) AND :channel IN ('', channel)
            ORDER BY at DESC, id DESC LIMIT :limit
        ) c WHERE at ORDER BY at DESC, id DESC
        """,
        {"scope": scope, "channel": channel, "limit": limit, "silent": SILENT},
    ).fetchall()
    return [
        Thread(
            Address(row["channel"], row["chat"], row["thread"]),
            row["title"][:200],
            row["at"],
            bool(row["waiting"] or approvals.pending(db, row["id"])),
            row["news_at"],
            row["news_at"] > row["read_up_to"],
        )
        for row in rows
    ]


def mark_read(db: Connection, address: Address, up_to: float) -> None:
    db.execute(
        f"UPDATE conversations SET read_up_to = ? WHERE id = {ID_AT}", (up_to, *astuple(address))
    )


def latest_in(db: Connection, scope: str, address: Address, limit: int) -> list[Turn]:
    latest = f"{_SEEN} AND {AT} ORDER BY t.seq DESC LIMIT :limit"
    return turns.select(db, latest, {"scope": scope, "limit": limit, **vars(address)})[::-1]


def matching(db: Connection, scope: str, wanted: Filter, limit: int, offset: int) -> list[Turn]:
    """Each condition is worded so that an index leads to the few turns that meet it."""
    conditions = {
        "channel": "(SELECT channel FROM conversations WHERE id = conversation_id) = :channel",
        "status": "status = :status" + " AND status != 'done'" * (wanted.status != "done"),
        "skill_key": "seq IN (SELECT turn_seq FROM activations WHERE skill_id = :skill_key)",
    }
    given = [condition for field, condition in conditions.items() if getattr(wanted, field)]
    scopes = [one for one in turns.chat_scopes(db) if one == scope or one.startswith("group:")]
    # With a plus, SQLite leaves the index of scopes aside.
    plus = "+" * bool(wanted.skill_key or wanted.status not in ("", "done"))
    where = " AND ".join(["kind = 'chat'", f"{plus}{OWN}", *given])
    found = (
        f"SELECT seq FROM turns WHERE {where} ORDER BY {plus}seq DESC LIMIT :limit OFFSET :offset"
    )
    values = {"scopes": json.dumps(scopes), "limit": limit, "offset": offset, **vars(wanted)}
    return turns.select(db, f"t.seq IN ({found}) ORDER BY t.seq DESC", values)


def channels(db: Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT DISTINCT channel FROM conversations ORDER BY 1")]


def add_post(db: Connection, address: Address, outgoing: Outgoing, now: float) -> None:
    """Unless it is the reply of one of the conversation's own turns."""
    conversation_id = conversations.ensure(db, address, now)
    turn = turns.get(db, outgoing.turn_id) if outgoing.turn_id else None
    if not (turn and turn.conversation_id == conversation_id):
        db.execute(
            "INSERT INTO console_posts (conversation_id, outgoing, at) VALUES (?, ?, ?)",
            (conversation_id, codec.dump(Outgoing, outgoing), now),
        )


def posts(db: Connection, address: Address, since: float, limit: int) -> list[Post]:
    rows = db.execute(
        "SELECT p.id, outgoing, at FROM console_posts p JOIN conversations c"
        f" ON c.id = conversation_id WHERE {AT} AND at >= :since ORDER BY p.id DESC LIMIT :limit",
        {"since": since, "limit": limit, **vars(address)},
    )
    return [Post(row[0], codec.load(Outgoing, row[1]), row[2]) for row in rows][::-1]
