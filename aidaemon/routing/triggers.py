"""Finds the skills whose trigger words and phrases occur in a message."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from aidaemon.core.words import STOPWORDS, WORD, fold, words
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill

# Marks that make another word of the one they precede: .env, /deploy, @here, #ops, --force.
_SIGIL = re.compile(r"[./@#$!-]+(?=\w)")
_QUOTED = re.compile(
    r"""["“«「]\s*+([^"“”«»「」\n]{2,80}?)\s{0,9}+["”»」]"""
    r"""|['‘](?<!\w.)(\w[^'‘’\n]{1,79})['’](?!\w)"""
)


@dataclass(frozen=True, slots=True)
class _Phrase:
    skill: Skill
    text: str
    sigil: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class TriggerMatch:
    skill: Skill
    triggers: tuple[str, ...]
    weight: float


class TriggerIndex:
    def __init__(self, catalog: Catalog) -> None:
        self._by_first: dict[str, list[_Phrase]] = defaultdict(list)
        for skill in catalog.automatic:
            for phrase in skill.derived(_phrases):
                self._by_first[phrase.words[0]].append(phrase)
        # Filled as messages use the words, so that a new catalog costs little.
        self._by_start: dict[str, dict[tuple[str, ...], list[_Phrase]]] = {}
        self._skills_using: dict[tuple[str, ...], int] = {}

    def match(self, message: str) -> list[TriggerMatch]:
        """Strongest first: long, rare phrases of skills that claim few."""
        text = fold(message)
        said = tuple(WORD.findall(text))
        if self._by_first.keys().isdisjoint(said):
            return []
        hits: dict[str, dict[str, _Phrase]] = defaultdict(dict)
        # The starts whose phrases have all matched, so that a repeated word costs nothing more.
        settled: set[tuple[str, ...]] = set()
        for position, token in enumerate(WORD.finditer(text)):
            if said[position] not in self._by_first:
                continue
            by_start = self._starting(said[position])
            for start in {said[position : position + 1], said[position : position + 2]} - settled:
                missed = False
                for phrase in by_start.get(start, ()):
                    follows = said[position : position + len(phrase.words)] == phrase.words
                    if follows and _has_sigil(text, token.start(), phrase.sigil):
                        hits[phrase.skill.id][phrase.text] = phrase
                    else:
                        missed = True
                if not missed:
                    settled.add(start)
        matches = [self._weighed(list(phrases.values())) for phrases in hits.values()]
        return sorted(matches, key=lambda match: (-match.weight, match.skill.header.slug))

    def _starting(self, word: str) -> dict[tuple[str, ...], list[_Phrase]]:
        """Its phrases, by their first two words."""
        if word not in self._by_start:
            by_start = defaultdict(list)
            for phrase in self._by_first[word]:
                by_start[phrase.words[:2]].append(phrase)
            self._skills_using.update(Counter(phrase.words for phrase in self._by_first[word]))
            self._by_start[word] = by_start
        return self._by_start[word]

    def _weighed(self, phrases: list[_Phrase]) -> TriggerMatch:
        skill = phrases[0].skill
        evidence = sum(len(p.words) / self._skills_using[p.words] for p in phrases)
        weight = evidence / len(skill.derived(_phrases)) ** 0.25
        return TriggerMatch(skill, tuple(sorted(p.text for p in phrases)), weight)


def _phrases(skill: Skill) -> tuple[_Phrase, ...]:
    """The declared triggers, and the phrases that the description quotes."""
    header = skill.header
    quoted = (a or b for a, b in _QUOTED.findall(f"{header.description}\n{header.when_to_use}"))
    declared = [(text, words(text)) for text in header.triggers]
    meaningful = [(text, said) for text in quoted if not STOPWORDS.issuperset(said := words(text))]
    phrases: dict[tuple[str, tuple[str, ...]], _Phrase] = {}
    for text, said in declared + meaningful:
        sigil = match[0] if (match := _SIGIL.match(text)) else ""
        if tokens := tuple(said):
            phrases.setdefault((sigil, tokens), _Phrase(skill, text, sigil, tokens))
    return tuple(phrases.values())


def _has_sigil(text: str, start: int, sigil: str) -> bool:
    if not text.endswith(sigil, 0, start):
        return False
    # A dot may end another word, as in report.pdf; "ci/deploy" is not the command /deploy.
    before = start - len(sigil) - 1
    return (
        sigil in ("", ".") or before < 0 or not (text[before].isascii() and text[before].isalnum())
    )
