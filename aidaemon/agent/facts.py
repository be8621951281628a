"""The Known Facts section: every fact while they fit, else those that matter now."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from aidaemon.store.facts import Fact

FACTS_CHARS = 4_000
# More than this many can't fit, however short they are.
MOST_FACTS = 200

_CORE_CHARS = FACTS_CHARS // 4
_DATE_CHARS = len(" (2000-01-01)")


@dataclass(frozen=True)
class KnownFacts:
    facts: Sequence[Fact] = ()
    partial: bool = False

    @classmethod
    def whole(cls, facts: Sequence[Fact]) -> "KnownFacts | None":
        fitting = _within(facts, FACTS_CHARS)
        return cls(facts) if len(fitting) == len(facts) <= MOST_FACTS else None

    @classmethod
    def chosen(
        cls, core: Sequence[Fact], relevant: Sequence[Fact], newest: Sequence[Fact]
    ) -> "KnownFacts":
        ranked = dict.fromkeys((*_within(core, _CORE_CHARS), *relevant, *newest))
        return cls(_within(ranked, FACTS_CHARS - 100, _DATE_CHARS), partial=True)

    @property
    def text(self) -> str:
        lines = []
        ordered = sorted(self.facts, key=lambda fact: (fact.category, fact.id))
        for category, facts in groupby(ordered, key=lambda fact: fact.category):
            lines.append(f"### {category}")
            lines += [f"- {fact.key}: {fact.value}{self._date(fact)}" for fact in facts]
        if self.partial:
            lines.append("There are more facts; search_history finds them.")
        return "\n".join(lines)

    def _date(self, fact: Fact) -> str:
        return f" ({datetime.fromtimestamp(fact.updated_at, UTC):%Y-%m-%d})" if self.partial else ""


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
