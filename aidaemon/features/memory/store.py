"""Facts. Every query takes a scope, so none can return another person's."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from aidaemon.core.people import Actor
from aidaemon.core.words import spaced, words
from aidaemon.store.history import any_keyword

_COLUMNS = "id, category, key, value, updated_at, source, turn_id, quote"

Source = Literal["typed", "saved", "noticed", "unknown"]
"""By hand, by the model with its tool, from what was said, or before sources were kept."""


@dataclass(frozen=True)
class Fact:
    id: int
    category: str
    key: str
    value: str
    updated_at: float
    source: Source
    # The message that it came from.
    turn_id: str | None
    # For a noticed fact, the person's own words that back it.
    quote: str

    @property
    def by_hand(self) -> bool:
        """An old one may have been typed, so it counts as such."""
        return self.source in ("typed", "unknown")

    @property
    def provenance(self) -> str:
        return {"saved": "saved in chat", "unknown": "source unknown"}.get(self.source, self.source)


def put(
    db: Connection,
    actor: Actor,
    category: str,
    key: str,
    value: str,
    now: float,
    *,
    source: Source = "typed",
    turn_id: str | None = None,
    quote: str = "",
) -> Fact:
    identity = _identity(category, key)
    for old in _select(db, "scope = ? AND identity = ?", actor.scope, identity):
        if old.by_hand and old.value == value and source != "typed":
            return old  # Or a model that repeats a fact would take its protection away.
    (row,) = db.execute(
        "INSERT INTO facts"
        " (scope, category, key, identity, value, author, updated_at, source, turn_id, quote)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, identity) DO UPDATE SET"
        " value = excluded.value, author = excluded.author, updated_at = excluded.updated_at,"
        " source = excluded.source, turn_id = excluded.turn_id, quote = excluded.quote"
        f" RETURNING {_COLUMNS}",
        (actor.scope, category, key, identity, value, actor.person, now, source, turn_id, quote),
    ).fetchall()
    index(db, fact := Fact(*row))
    return fact


def index(db: Connection, fact: Fact) -> None:
    db.execute(
        "INSERT OR REPLACE INTO fact_search (rowid, words) VALUES (?, ?)",
        (fact.id, spaced(f"{fact.category} {fact.key} {fact.value}")),
    )


def get(db: Connection, fact_id: int) -> Fact:
    return _select(db, "id = ?", fact_id)[0]


def with_id(db: Connection, scope: str, fact_id: int) -> list[Fact]:
    return _select(db, "scope = ? AND id = ?", scope, fact_id)


def remove(db: Connection, fact: Fact) -> None:
    db.execute("DELETE FROM facts WHERE id = ?", (fact.id,))
    db.execute("DELETE FROM fact_search WHERE rowid = ?", (fact.id,))


def newest(db: Connection, scope: str, limit: int = -1) -> list[Fact]:
    return _select(db, "scope = ? ORDER BY updated_at DESC, id DESC LIMIT ?", scope, limit)


def oldest_in(db: Connection, scope: str, category: str, limit: int) -> list[Fact]:
    return _select(db, "scope = ? AND category = ? ORDER BY id LIMIT ?", scope, category, limit)


def search(db: Connection, scope: str, text: str, limit: int) -> list[Fact]:
    if not (query := any_keyword(text)):
        return []
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM fact_search CROSS JOIN facts ON id = fact_search.rowid"
        " WHERE fact_search MATCH ? AND scope = ? ORDER BY bm25(fact_search), id DESC LIMIT ?",
        (query, scope, limit),
    )
    return [Fact(*row) for row in rows]


def same_label(one: str, other: str) -> bool:
    """Models write "Home city" one day and "home_city" the next."""
    return _folded(one) == _folded(other)


def _folded(label: str) -> str:
    return " ".join(words(label)) or label


def _identity(category: str, key: str) -> str:
    return f"{_folded(category)}/{_folded(key)}"


def _select(db: Connection, where: str, *parameters: object) -> list[Fact]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM facts WHERE {where}", parameters)
    return [Fact(*row) for row in rows]
