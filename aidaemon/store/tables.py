"""Finds tables by their `scope` or `conversation_id` column, so that a new one is never missed."""

from sqlite3 import Connection


def having(db: Connection, column: str) -> list[str]:
    rows = db.execute(
        "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.name = ?",
        (column,),
    )
    return [row[0] for row in rows]


def batch_end(db: Connection, table: str, after: int, size: int) -> int:
    """The last rowid of the next `size` rows, or 0 when there are no more."""
    batch = f"SELECT rowid FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    (last,) = db.execute(f"SELECT coalesce(max(rowid), 0) FROM ({batch})", (after, size)).fetchone()
    return int(last)


def reassign(db: Connection, column: str, old: object, new: object, but: str = "") -> None:
    """In all of them `but` one. A row that would clash with another stays as it is."""
    for table in having(db, column):
        if table != but:
            db.execute(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} = ?", (new, old))
