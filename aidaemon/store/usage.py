"""Tokens spent, one row a model call."""

from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.trace import ModelCall


@dataclass(frozen=True)
class Total:
    provider: str
    model: str
    calls: int
    prompt_tokens: int
    completion_tokens: int
    estimated: bool
    cached_tokens: int


def add(db: Connection, call: ModelCall, now: float) -> None:
    db.execute(
        "INSERT INTO usage VALUES (:at, :purpose, :provider, :model, :prompt_tokens,"
        " :completion_tokens, :estimated, :cached_tokens)",
        {"at": now, **vars(call)},
    )


def totals(db: Connection, since: float, until: float) -> list[Total]:
    rows = db.execute(
        "SELECT provider, model, count(*), sum(prompt_tokens), sum(completion_tokens),"
        " max(estimated), sum(cached_tokens) FROM usage"
        " WHERE at >= ? AND at < ? GROUP BY provider, model",
        (since, until),
    )
    return [Total(*row) for row in rows]
