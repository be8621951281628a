"""Finished turns, as context for the next one."""

from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from aidaemon.core import codec
from aidaemon.core.messages import Message, total_size
from aidaemon.core.people import GUEST, Actor
from aidaemon.core.trace import Asides
from aidaemon.core.turns import SILENT, Incoming
from aidaemon.core.words import keywords, words
from aidaemon.store.conversations import Conversation

_MARK = "coalesce(json_extract(trace, '$.mark'), '')"
_ASIDES = "coalesce(json_extract(trace, '$.asides'), '{}')"
# A message that joined another turn is among that one's steps.
_PAST = """
    conversation_id = :id AND seq > :after AND seq < :before AND kind = 'chat' AND reply != :silent
    AND status IN ('done', 'failed')
    AND coalesce(json_extract(trace, '$.ending'), '') NOT IN ('refused', 'joined')
"""
_MAX_TERMS = 32
_TELLING_WORDS = 8
# As in the index short_marked_replies.
_SHORT_CHARS = 200
_LEFT_OUT = "[Left out, as it was made from outside text. search_history finds it.]"


@dataclass(frozen=True)
class PastTurn:
    seq: int
    text: str
    reply: str
    at: float
    mark: str
    steps: tuple[Message, ...] = ()
    incoming: Incoming | None = None
    asides: Asides = field(default_factory=Asides)

    @property
    def size(self) -> int:
        return total_size(self.messages) + sum(map(len, self.asides.notes))

    @property
    def messages(self) -> list[Message]:
        said = [
            self.incoming.as_message() if self.incoming else Message("user", self.text),
            *self.steps,
        ]
        answered = said[-1].role == "assistant" and not said[-1].tool_calls
        return said if answered else [*said, Message("assistant", self.reply)]

    @property
    def all_said(self) -> str:
        """With what the user added while it ran."""
        return "\n".join([self.text, *(step.content for step in self.steps if step.role == "user")])

    def unmarked(self) -> "PastTurn":
        """If it is marked, the user's own words alone."""
        return PastTurn(self.seq, self.text, _LEFT_OUT, self.at, "") if self.mark else self


def extent(db: Connection, conversation: Conversation, limit: int) -> tuple[int, int]:
    """How many turns the summary doesn't cover, and about how many characters they hold."""
    count, size = db.execute(
        f"""
        SELECT count(*), total(size) FROM (
            SELECT length(text) + length(reply) + length({_ASIDES})
                + (SELECT total(length(message)) FROM steps WHERE turn_seq = seq) AS size
            FROM turns WHERE conversation_id = ? AND seq > ? AND kind = 'chat' AND reply != ?
            ORDER BY seq DESC LIMIT ?)
        """,
        (conversation.id, conversation.history_after, SILENT, limit),
    ).fetchone()
    return count, int(size)


def recent(
    db: Connection, conversation: Conversation, before: int | None, limit: int
) -> list[PastTurn]:
    """The last turns that aren't summed up, refused or silent, oldest first."""
    rows = db.execute(
        f"""
        SELECT seq, text, reply, received_at, {_MARK}, details, {_ASIDES},
            (SELECT '[' || coalesce(group_concat(message), '') || ']' FROM
                (SELECT message FROM steps WHERE turn_seq = seq ORDER BY id))
        FROM turns WHERE {_PAST} ORDER BY seq DESC LIMIT :limit
        """,
        _bounds(conversation, before) | {"limit": limit},
    ).fetchall()
    return [
        PastTurn(
            seq,
            text,
            reply,
            at,
            mark,
            codec.load(tuple[Message, ...], steps),
            replace(codec.load(Incoming, details), text=text),
            codec.load(Asides, asides),
        )
        for seq, text, reply, at, mark, details, asides, steps in reversed(rows)
    ]


def count(db: Connection, conversation: Conversation, before: int) -> int:
    """How many `recent` would give with no limit."""
    query = f"SELECT count(*) FROM turns WHERE {_PAST}"
    return int(db.execute(query, _bounds(conversation, before)).fetchone()[0])


def _bounds(conversation: Conversation, before: int | None) -> dict[str, object]:
    after = conversation.history_after
    return {"id": conversation.id, "after": after, "before": before or 2**62, "silent": SILENT}


def touched(db: Connection, conversation: Conversation, limit: int) -> list[str]:
    """The project's files that the last turns touched, newest first."""
    return _from_traces(db, conversation, limit, "$.touched", "value")


def skills_used(db: Connection, conversation: Conversation, limit: int) -> list[str]:
    active = "iif(json_extract(value, '$.outcome') = 'active', json_extract(value, '$.id'), NULL)"
    return _from_traces(db, conversation, limit, "$.skills", active)


def _from_traces(
    db: Connection, conversation: Conversation, limit: int, path: str, column: str
) -> list[str]:
    rows = db.execute(
        f"SELECT DISTINCT {column} FROM (SELECT trace FROM turns WHERE conversation_id = ?"
        " AND seq > ? AND kind = 'chat' ORDER BY seq DESC LIMIT ?), json_each(trace, ?)",
        (conversation.id, conversation.history_after, limit, path),
    )
    return [row[0] for row in rows if row[0]]


def any_keyword(text: str) -> str:
    """An FTS5 query in which none of the words is syntax. Empty if there is none to search for."""
    return " OR ".join(f'"{word}"' for word in keywords(text[:4000])[:_MAX_TERMS])


def mark_behind(db: Connection, actor: Actor, text: str) -> str:
    """For a reply that comes back, quoted or from a client, and perhaps without its Markdown."""
    said = [word for word in words(text[:2000]) if word[0].isalnum()]
    if not said:
        return ""
    if len(said) < _TELLING_WORDS and len(text) <= _SHORT_CHARS:
        return _mark_of_short(db, actor, text)
    starts = range(0, max(len(said) - _TELLING_WORDS, 0) + 1, _TELLING_WORDS)
    query = " OR ".join(f'"{" ".join(said[at : at + _TELLING_WORDS])}"' for at in starts[:8])
    row = db.execute(
        f"SELECT {_MARK} AS mark FROM turn_search CROSS JOIN turns ON seq = turn_search.rowid"
        " WHERE turn_search MATCH ? AND mark != ''"
        # A guest who asks for another answer comes back as a new person.
        f" AND (scope = ? OR ? AND instr(person, '{GUEST}') = 1) AND (? OR reply = ?) LIMIT 1",
        (query, actor.scope, actor.is_guest, len(said) >= _TELLING_WORDS, text),
    ).fetchone()
    return str(row[0]) if row else ""


def _mark_of_short(db: Connection, actor: Actor, reply: str) -> str:
    """So few words tell only if it is the very same text."""
    guests = (f"person:{GUEST}", f"person:{GUEST}\U0010ffff")
    row = db.execute(
        f"SELECT {_MARK} FROM turns INDEXED BY short_marked_replies"
        f" WHERE length(reply) BETWEEN 1 AND {_SHORT_CHARS} AND json_extract(trace, '$.mark') != ''"
        " AND reply = ? AND scope BETWEEN ? AND ? AND kind = 'chat' AND finished_at LIMIT 1",
        (reply, *(guests if actor.is_guest else (actor.scope, actor.scope))),
    ).fetchone()
    return str(row[0]) if row else ""
