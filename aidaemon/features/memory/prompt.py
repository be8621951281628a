"""Standing instructions, and Known Facts: all while they fit, else those that matter now."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from sqlite3 import Connection
from weakref import WeakKeyDictionary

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


async def standing_instructions(db: Database, turn: Turn, state: TurnState) -> tuple[str, str]:
    found = await db.read_kept(["facts"], store.instructions, turn.message.actor.scope)
    who = (
        "An owner gave these for this group" if turn.message.actor.group else "The user gave these"
    )
    text = f"{who}. Follow them in every answer, over your usual style and language."
    return "Standing Instructions", f"{text}\n{_rules(found)}" if found else ""


async def own_instructions(db: Database, turn: Turn, state: TurnState) -> str:
    """A member's, in a group. There the system prompt is also that of the owners' turns."""
    actor = turn.message.actor
    if actor.is_owner or not actor.group:
        return ""
    found = await db.read_kept(["facts"], store.instructions, actor.scope, actor.person)
    text = "Standing instructions from the writer, for answers to them alone:"
    return f"{text}\n{_rules(found)}" if found else ""


def _rules(found: Iterable[Fact]) -> str:
    return "\n".join(f"- {fact.key}: {fact.line}" for fact in found)


class KnownFacts:
    def __init__(self, db: Database) -> None:
        self._db = db
        # What the section holds, where it has left some out.
        self._shown: WeakKeyDictionary[TurnState, set[int]] = WeakKeyDictionary()

    async def section(self, turn: Turn, state: TurnState) -> tuple[str, str]:
        """Chosen by the conversation's first message, so that later ones don't change them."""
        scope = turn.message.actor.scope
        chosen = await self._db.read_kept(["facts"], _all_if_they_fit, scope)
        partial = chosen is None
        if chosen is None:
            chosen = await self._db.read(_chosen, scope, state.opening)
            self._shown[state] = {fact.id for fact in chosen}
        turn.trace.facts = len(chosen)
        more = "\nThere are more facts; search_history finds them." if partial else ""
        return "Known Facts", _listed(chosen, dated=partial) + more

    async def further(self, turn: Turn, state: TurnState) -> str:
        """Those that a later message calls for, and that the section lacks."""
        if not (state.past and (shown := self._shown.get(state))):
            return ""
        found = await self._db.read(_search, turn.message.actor.scope, turn.message.text, 10)
        kept = _within((one for one in found if one.id not in shown), _FURTHER_CHARS, dated=True)
        return f"More Known Facts:\n{_listed(kept, dated=True)}" if kept else ""


def _listed(chosen: list[Fact], dated: bool) -> str:
    lines, ordered = [], sorted(chosen, key=lambda fact: (fact.category, fact.id))
    for category, facts in groupby(ordered, key=lambda fact: fact.category):
        lines.append(f"### {category}")
        lines += [f"- {fact.key}: {fact.line}{_date(fact, dated)}" for fact in facts]
    return "\n".join(lines)


def _all_if_they_fit(db: Connection, scope: str) -> list[Fact] | None:
    newest = store.newest_plain(db, scope, MOST_FACTS + 1)
    return newest if len(_within(newest, FACTS_CHARS)) == len(newest) <= MOST_FACTS else None


def _chosen(db: Connection, scope: str, text: str) -> list[Fact]:
    newest = store.newest_plain(db, scope, MOST_FACTS + 1)
    core = _within(store.oldest_in(db, scope, "user", 20), _CORE_CHARS)
    # What was only noticed must not crowd out what somebody asked to have kept.
    asked_for = [fact for fact in newest if fact.source != "noticed"][:MOST_FACTS]
    if len(asked_for) < MOST_FACTS < len(newest):
        asked_for = store.newest_plain(db, scope, MOST_FACTS, noticed=False)
    ranked = {one.id: one for one in (*core, *_search(db, scope, text, 40), *asked_for, *newest)}
    return _within(ranked.values(), FACTS_CHARS - 100, dated=True)


def _search(db: Connection, scope: str, text: str, limit: int) -> list[Fact]:
    return [fact for fact in store.search(db, scope, text, limit) if not fact.holds_for]


def _is_dated(fact: Fact, dated: bool) -> bool:
    """A noticed one always is, since it is often about how things stood on that day."""
    return dated or fact.source == "noticed"


def _date(fact: Fact, dated: bool) -> str:
    day = datetime.fromtimestamp(fact.updated_at, UTC).date()
    return f" ({day})" if _is_dated(fact, dated) else ""


def _within(facts: Iterable[Fact], room: int, *, dated: bool = False) -> list[Fact]:
    kept, categories = [], set()
    for fact in facts:
        size = len(f"- {fact.key}: {fact.line}\n") + _DATE_CHARS * _is_dated(fact, dated)
        if fact.category not in categories:
            size += len(f"### {fact.category}\n")
        if size <= room:
            room -= size
            kept.append(fact)
            categories.add(fact.category)
    return kept
