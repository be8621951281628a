"""Finds tables by their `scope` or `conversation_id` column, so that a new one is never missed."""

from sqlite3 import Connection


def having(db: Connection, column: str) -> list[str]:
    rows = db.execute(
        "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name = ?",
        (column,),
    )
    return [row[0] for row in rows]


def reassign(db: Connection, column: str, old: object, new: object, but: str = "") -> None:
    """In all of them `but` one. A row that would clash with another stays as it is."""
    for table in having(db, column):
        if table != but:
            db.execute(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} = ?", (new, old))
