"""Finds what makes a skill hard to route to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from aidaemon.core.words import STOPWORDS, keywords, words
from aidaemon.routing.followups import has_topic
from aidaemon.skills.skill import Skill

# They come up in requests and descriptions of every kind.
_EVERYDAY = frozenset(
    """
    help helps helpful assist assists assistant skill skills tool tools use used uses using useful
    user users asks ask need needs task tasks thing things stuff various general generic misc handle
    handles provide provides check status new create update run start stop add get set find list
    write read file files code data time today question problem info information hi hello hey
    """.split()  # noqa: SIM905
)
_LEAST_TOPICS = 3
_MOST_SHARING_A_TRIGGER = 4
_COMPETING_OVERLAP = 0.6
_RAREST_WORDS = 6
_MOST_COMPARED = 100


class RoutingLint:
    def __init__(self, library: Sequence[Skill]) -> None:
        self._topics = {skill.file: _topics(skill) for skill in library}
        self._by_word: dict[str, list[Skill]] = defaultdict(list)
        self._trigger_use: Counter[tuple[str, ...]] = Counter()
        for skill in library:
            for word in self._topics[skill.file]:
                self._by_word[word].append(skill)
            self._trigger_use.update({tuple(words(t)) for t in skill.header.triggers})

    def warnings(self, skill: Skill) -> Iterator[tuple[str, str]]:
        """The rule, and a message with its fix."""
        if len(_topics(skill) - set(keywords(skill.name))) < _LEAST_TOPICS:
            yield "vague", "Its description says little. Say what it does, and when to use it."
        for trigger in skill.header.triggers:
            said = tuple(words(trigger))
            everyday = all(w in _EVERYDAY or w in STOPWORDS or not has_topic(w) for w in said)
            if everyday and len(said) == 1 and trigger[0].isalnum():
                yield "trigger", f'Its trigger "{trigger}" is an everyday word. Use a phrase.'
            elif (sharing := self._trigger_use[said]) > _MOST_SHARING_A_TRIGGER:
                yield "trigger", f'{sharing} skills have the trigger "{trigger}". Use a rarer one.'
        if rivals := self._rivals(skill):
            names = ", ".join(rivals[:5])
            yield "competes", f"It reads much like {names}. Say how it differs, or disable one."

    def _rivals(self, skill: Skill) -> list[str]:
        """Skills this alike share a rare word, so only those that do are compared."""
        own = _topics(skill)
        shared = sorted((w for w in own if w in self._by_word), key=self._rarity)
        others = {
            o.file: o for w in shared[:_RAREST_WORDS] for o in self._by_word[w][:_MOST_COMPARED]
        }
        return sorted(
            other.name
            for file, other in others.items()
            if other.id != skill.id
            and len(own & self._topics[file]) >= _COMPETING_OVERLAP * len(own | self._topics[file])
        )

    def _rarity(self, word: str) -> tuple[bool, int, str]:
        count = len(self._by_word[word])
        return count == 1, count, word


def _topics(skill: Skill) -> set[str]:
    return set(keywords(f"{skill.description} {skill.header.when_to_use}")) - _EVERYDAY
