"""Pins and blocks, and how routing has fared."""

from sqlite3 import Connection


def deactivate(db: Connection, conversation_id: int, skill_id: str) -> None:
    db.execute(
        "UPDATE conversations SET active_skills ="
        " (SELECT json_group_array(value) FROM json_each(active_skills) WHERE value != ?)"
        " WHERE id = ?",
        (skill_id, conversation_id),
    )


def set_skill_state(db: Connection, conversation_id: int, skill_id: str, state: str | None) -> None:
    key = (conversation_id, skill_id)
    db.execute("DELETE FROM conversation_skills WHERE conversation_id = ? AND skill_id = ?", key)
    if state:
        db.execute("INSERT INTO conversation_skills VALUES (?, ?, ?)", (*key, state))


def confirmations(db: Connection, last_turns: int) -> dict[str, int]:
    """How the confirmation calls of the latest turns ended."""
    rows = db.execute(
        "SELECT json_extract(trace, '$.confirmation') AS outcome, count(*) FROM"
        " (SELECT trace FROM turns ORDER BY seq DESC LIMIT ?)"
        " WHERE outcome IS NOT NULL GROUP BY outcome",
        (last_turns,),
    )
    return dict(map(tuple, rows))
