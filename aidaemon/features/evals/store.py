"""Turns that were saved as test cases, and those that are attempts at one."""

from sqlite3 import Connection

from aidaemon.core.people import Actor
from aidaemon.core.turns import Turn


def add(db: Connection, turn: Turn, keys: list[str]) -> None:
    message = turn.message
    rows = [(turn.id, key, message.actor.scope, message.text, turn.reply) for key in keys]
    db.executemany("INSERT OR REPLACE INTO eval_cases VALUES (?, ?, ?, ?, ?)", rows)


def by_skill(db: Connection, reader: Actor) -> dict[str, list[tuple[str, str]]]:
    """Each case's prompt and expected output."""
    found: dict[str, list[tuple[str, str]]] = {}
    for row in db.execute("SELECT skill_id, prompt, expected_output, scope FROM eval_cases"):
        if reader.may_read(row["scope"]):
            found.setdefault(row[0], []).append((row[1], row[2]))
    return found


def remove(db: Connection, turn_id: str) -> bool:
    return db.execute("DELETE FROM eval_cases WHERE turn_id = ?", (turn_id,)).rowcount > 0


def conversations_of_attempts(db: Connection) -> list[int]:
    query = "SELECT conversation_id FROM turns WHERE status = 'open' AND origin = 'test'"
    return [row[0] for row in db.execute(query)]


def remove_attempt(db: Connection, turn: Turn) -> None:
    db.execute("DELETE FROM turns WHERE seq = ?", (turn.seq,))
    db.execute("DELETE FROM conversations WHERE id = ?", (turn.conversation_id,))
