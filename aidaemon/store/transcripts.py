"""Past conversations and turns, for reading. A query sees one scope's, and those of groups."""

from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core import codec
from aidaemon.core.channels import Outgoing
from aidaemon.core.turns import Address, Turn
from aidaemon.store import conversations, turns
from aidaemon.store.conversations import AT

# By `Actor.may_read`, for an owner in private.
_SEEN = "(t.scope = :scope OR t.scope LIKE 'group:%') AND t.kind != 'scratch'"


@dataclass(frozen=True)
class Thread:
    address: Address
    # The first thing that was said.
    title: str
    at: float
    waiting: bool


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
    # The `seq` of the last turn on the page before.
    before: int = 0


def threads(db: Connection, scope: str, channel: str, limit: int) -> list[Thread]:
    rows = db.execute(
        f"""
        SELECT channel, chat, thread, received_at, status,
            (SELECT substr(text, 1, 200) FROM turns t WHERE conversation_id = latest.id AND {_SEEN}
                ORDER BY seq LIMIT 1) AS title
        FROM (
            SELECT c.*, (SELECT max(seq) FROM turns t WHERE conversation_id = c.id AND {_SEEN}) last
            FROM conversations c WHERE :channel IN ('', channel) ORDER BY last DESC LIMIT :limit
        ) latest JOIN turns ON seq = last ORDER BY last DESC
        """,
        {"scope": scope, "channel": channel, "limit": limit},
    )
    found = {
        (at := Address(*r[:3])): Thread(at, r["title"], r[3], r["status"] == "waiting")
        for r in rows
    }
    # A post brings its conversation to the top, and may be all that there is in it.
    for *place, text, posted_at, _ in db.execute(
        "SELECT channel, chat, thread, substr(json_extract(outgoing, '$.text'), 1, 200), at,"
        " max(p.id) last FROM console_posts p JOIN conversations c ON c.id = conversation_id"
        " WHERE ? IN ('', channel) GROUP BY c.id ORDER BY last DESC LIMIT ?",
        (channel, limit),
    ):
        thread = found.get(at := Address(*place)) or Thread(at, text, posted_at, False)
        found[at] = replace(thread, at=max(thread.at, posted_at))
    return sorted(found.values(), key=lambda thread: -thread.at)[:limit]


def latest_in(db: Connection, scope: str, address: Address, limit: int) -> list[Turn]:
    return _turns(db, AT, {"scope": scope, **vars(address)}, limit)[::-1]


def matching(db: Connection, scope: str, wanted: Filter, limit: int) -> list[Turn]:
    conditions = {
        "channel": "c.channel = :channel",
        "status": "t.status = :status",
        "skill_key": "t.seq IN (SELECT turn_seq FROM activations WHERE skill_id = :skill_key)",
        "before": "t.seq < :before",
    }
    given = [condition for field, condition in conditions.items() if getattr(wanted, field)]
    where = " AND ".join(["t.kind = 'chat'", *given])
    return _turns(db, where, {"scope": scope, **vars(wanted)}, limit)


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


def _turns(db: Connection, where: str, parameters: dict[str, object], limit: int) -> list[Turn]:
    latest = f"{_SEEN} AND {where} ORDER BY t.seq DESC LIMIT :limit"
    return turns.select(db, latest, parameters | {"limit": limit})
