"""The Known Facts section: every fact while they fit, else those that matter now."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from sqlite3 import Connection

from aidaemon.core.turns import Turn
from aidaemon.features.memory import store
from aidaemon.features.memory.store import Fact
from aidaemon.store.database import Database

FACTS_CHARS = 4_000
# More than this many can't fit, however short they are.
MOST_FACTS = 200

_CORE_CHARS = FACTS_CHARS // 4
_DATE_CHARS = len(" (2000-01-01)")


async def known_facts(db: Database, turn: Turn) -> tuple[str, str]:
    chosen, partial = await db.read(_chosen, turn.message.actor.scope, turn.message.text)
    turn.trace.facts, lines = len(chosen), []
    ordered = sorted(chosen, key=lambda fact: (fact.category, fact.id))
    for category, facts in groupby(ordered, key=lambda fact: fact.category):
        lines.append(f"### {category}")
        lines += [f"- {fact.key}: {fact.value}{_date(fact) if partial else ''}" for fact in facts]
    if partial:
        lines.append("There are more facts; search_history finds them.")
    return "Known Facts", "\n".join(lines)


def _chosen(db: Connection, scope: str, text: str) -> tuple[list[Fact], bool]:
    """Also gives whether any are left out."""
    newest = store.newest(db, scope, MOST_FACTS + 1)
    if len(_within(newest, FACTS_CHARS)) == len(newest) <= MOST_FACTS:
        return newest, False
    core = _within(store.oldest_in(db, scope, "user", 20), _CORE_CHARS)
    ranked = dict.fromkeys((*core, *store.search(db, scope, text, 40), *newest))
    return _within(ranked, FACTS_CHARS - 100, _DATE_CHARS), True


def _date(fact: Fact) -> str:
    return f" ({datetime.fromtimestamp(fact.updated_at, UTC):%Y-%m-%d})"


def _within(facts: Iterable[Fact], room: int, extra_each: int = 0) -> list[Fact]:
    kept, categories = [], set()
    for fact in facts:
        size = len(f"- {fact.key}: {fact.value}\n") + extra_each
        if fact.category not in categories:
            size += len(f"### {fact.category}\n")
        if size <= room:
            room -= size
            kept.append(fact)
            categories.add(fact.category)
    return kept
