"""Brings a database to the current format, one atomic step at a time."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from aidaemon.core.errors import StorageError

MIGRATIONS = Path(__file__).with_name("migrations")


class NewerFormat(StorageError):
    """Only an upgrade, or a backup, helps."""


def migrate(connection: sqlite3.Connection, folder: Path = MIGRATIONS) -> None:
    scripts = sorted(folder.glob("*.sql"))
    while (version := _version(connection)) < len(scripts):
        try:
            _step(connection, version, scripts[version])
        except sqlite3.Error as error:
            error.add_note(f"The upgrade to format {version + 1} failed, and was undone.")
            raise
    if version > len(scripts):
        raise NewerFormat(
            f"The database has format {version}, from a newer aidaemon; this one reads up to "
            f"{len(scripts)}. Upgrade aidaemon. Nothing was changed."
        )


def _step(connection: sqlite3.Connection, version: int, script: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have taken this step while we waited for the lock.
        if _version(connection) == version:
            for statement in _statements(script.read_text("utf-8")):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that makes the step atomic."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
