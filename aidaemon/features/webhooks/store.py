"""A hook's deliveries are the turns of its own conversation."""

from dataclasses import astuple
from sqlite3 import Connection

from aidaemon.core.turns import Address, Turn
from aidaemon.store import turns
from aidaemon.store.conversations import ID_AT


def count_between(db: Connection, address: Address, start: float, end: float, most: int) -> int:
    """Among the latest `most`."""
    (count,) = db.execute(
        f"SELECT count(*) FROM (SELECT received_at FROM turns WHERE conversation_id = {ID_AT}"
        " ORDER BY seq DESC LIMIT ?) WHERE received_at BETWEEN ? AND ?",
        (*astuple(address), most, start, end),
    ).fetchone()
    return int(count)


def latest(db: Connection, address: Address, limit: int) -> list[Turn]:
    where = f"t.conversation_id = {ID_AT} ORDER BY t.seq DESC LIMIT ?"
    return turns.select(db, where, (*astuple(address), limit))
