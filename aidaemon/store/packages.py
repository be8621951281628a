"""The packages that owners had installed for each skill."""

from collections.abc import Sequence
from dataclasses import astuple
from sqlite3 import Connection

from aidaemon.core.packages import Package, merged


def added(db: Connection, skill_key: str) -> tuple[Package, ...]:
    rows = db.execute(
        "SELECT manager, name, requirement FROM packages WHERE skill_key = ?", (skill_key,)
    )
    return tuple(Package(*row) for row in rows)


def add(db: Connection, skill_key: str, packages: Sequence[Package]) -> None:
    rows = [(skill_key, *astuple(package)) for package in merged(added(db, skill_key), packages)]
    db.execute("DELETE FROM packages WHERE skill_key = ?", (skill_key,))
    db.executemany("INSERT INTO packages VALUES (?, ?, ?, ?)", rows)
