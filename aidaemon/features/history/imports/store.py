"""Imported messages. They wait in a temporary table, so that an import is stored whole or not."""

import hashlib
import json
from sqlite3 import Connection
from typing import Literal, NamedTuple

from aidaemon.store.erasing import Holder

Role = Literal["user", "assistant"]

IMPORTED = Holder("imported", "imported messages", ("text",), at="at")

_STAGED = """CREATE TEMP TABLE IF NOT EXISTS staged
    (name, conversation, at, role, text, mark, digest)"""


class Said(NamedTuple):
    conversation: str
    at: float
    role: Role
    text: str
    mark: str

    @property
    def digest(self) -> bytes:
        same = json.dumps([self.conversation, round(self.at), self.role, self.text])
        return hashlib.blake2b(same.encode(), digest_size=12).digest()


def stage(db: Connection, name: str, messages: list[tuple[Said, bytes]]) -> None:
    db.execute(_STAGED)
    rows = [(name, *said, digest) for said, digest in messages]
    db.executemany("INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def count_staged(db: Connection, name: str) -> int:
    db.execute(_STAGED)
    return int(db.execute("SELECT count(*) FROM staged WHERE name = ?", (name,)).fetchone()[0])


def count_new(db: Connection, messages: list[Said], scope: str) -> int:
    known = "SELECT 1 FROM imported WHERE scope = ? AND digest = ?"
    digests = {said.digest for said in messages}
    return sum(not db.execute(known, (scope, digest)).fetchone() for digest in digests)


def keep_staged(db: Connection, name: str, scope: str) -> int:
    """Gives how many were new."""
    added = db.execute(
        "INSERT OR IGNORE INTO imported (scope, conversation, at, role, text, mark, digest)"
        " SELECT ?, conversation, at, role, text, mark, digest FROM staged WHERE name = ?"
        " ORDER BY conversation, at, rowid",
        (scope, name),
    ).rowcount
    db.execute("DELETE FROM staged WHERE name = ?", (name,))
    return added
