"""Accounts that were paired or linked, and strangers who asked to be."""

from dataclasses import astuple, dataclass
from sqlite3 import Connection

from aidaemon.core.people import Role


@dataclass(frozen=True)
class Knock:
    code: str
    account: str
    name: str
    at: float


def paired(db: Connection, owners_and: str | None = None) -> dict[str, tuple[Role, str]]:
    """Role and name, by account. All of them, or the owners and one more."""
    rows = db.execute(
        "SELECT account, role, name FROM paired"
        " WHERE role = 'owner' OR account = coalesce(?, account)",
        (owners_and,),
    )
    return {row[0]: (row[1], row[2]) for row in rows}


def pair(db: Connection, knock: Knock, role: Role) -> None:
    db.execute("INSERT OR REPLACE INTO paired VALUES (?, ?, ?)", (knock.account, role, knock.name))
    db.execute("DELETE FROM knocks WHERE account = ?", (knock.account,))


def unpair(db: Connection, account: str) -> None:
    db.execute("DELETE FROM paired WHERE account = ?", (account,))
    db.execute("DELETE FROM links WHERE account = ?", (account,))


def links(db: Connection) -> dict[str, str]:
    return dict(map(tuple, db.execute("SELECT account, person FROM links")))


def link(db: Connection, account: str, person: str) -> None:
    db.execute("INSERT OR REPLACE INTO links VALUES (?, ?)", (account, person))


def knocks(db: Connection, since: float) -> list[Knock]:
    rows = db.execute("SELECT code, account, name, at FROM knocks WHERE at > ?", (since,))
    return [Knock(*row) for row in rows]


def add_knock(db: Connection, knock: Knock, forget_before: float) -> None:
    db.execute("DELETE FROM knocks WHERE at <= ?", (forget_before,))
    db.execute("INSERT OR REPLACE INTO knocks VALUES (?, ?, ?, ?)", astuple(knock))
