"""The Known Facts section: every fact while they fit, else those that matter now."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from sqlite3 import Connection

from aidaemon.core.turns import Turn
from aidaemon.engine.turn_state import TurnState
from aidaemon.features.memory import store
from aidaemon.features.memory.store import Fact
from aidaemon.store.database import Database

FACTS_CHARS = 4_000
# More than this many can't fit, however short they are.
MOST_FACTS = 200

_CORE_CHARS = FACTS_CHARS // 4
# Room for the longest fact.
_FURTHER_CHARS = 2_300
_DATE_CHARS = len(" (2000-01-01)")


async def known_facts(db: Database, turn: Turn, state: TurnState) -> tuple[str, str]:
    """Chosen by the conversation's first message, so that they don't change with each later one."""
    chosen, partial = await db.read(_chosen, turn.message.actor.scope, state.opening)
    turn.trace.facts = len(chosen)
    more = "\nThere are more facts; search_history finds them." if partial else ""
    return "Known Facts", _listed(chosen, dated=partial) + more


async def further_facts(db: Database, turn: Turn, state: TurnState) -> str:
    """Those that a later message calls for, and that the section lacks."""
    if turn.trace.facts == 0 or not state.past:
        return ""
    found = await db.read(_further, turn.message.actor.scope, state.opening, turn.message.text)
    return f"More Known Facts:\n{_listed(found, dated=True)}" if found else ""


def _further(db: Connection, scope: str, opening: str, text: str) -> list[Fact]:
    chosen, partial = _chosen(db, scope, opening)
    found = store.search(db, scope, text, 10) if partial else []
    return _within((fact for fact in found if fact not in chosen), _FURTHER_CHARS, _DATE_CHARS)


def _listed(chosen: list[Fact], dated: bool) -> str:
    lines, ordered = [], sorted(chosen, key=lambda fact: (fact.category, fact.id))
    for category, facts in groupby(ordered, key=lambda fact: fact.category):
        lines.append(f"### {category}")
        lines += [f"- {fact.key}: {fact.value}{_date(fact) if dated else ''}" for fact in facts]
    return "\n".join(lines)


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
