"""From scores to results: the order, which skills are worth asking about, and why."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from aidaemon.core.text import clip
from aidaemon.llm.encoders import FEW_SKILLS
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.lessons import KnownRequest, Lessons
from aidaemon.routing.search.postings import Scores
from aidaemon.routing.search.results import Hit, Results
from aidaemon.routing.search.scoring import Meaning, Wording, combined
from aidaemon.routing.search.terms import count_terms, spoken
from aidaemon.skills.skill import Skill

MAX_CANDIDATES = 10

# The first so many are told apart by the phrases that they share with the message.
_RIVALS = 20
# Examples may not push the first so many by description out of the candidates.
_KEPT_PLACES = 8
# Two requests are alike with this share of their terms in common, or when the distance between
# them is this share of that from the message to the skill's description.
_ALIKE = 0.6
# A clear winner leads by this share of its score, and by this much times the logarithm of the
# number of skills, with which all scores grow.
_CLEAR_SHARE, _CLEAR_LEAD = 0.3, 0.5
# A skill has served so many requests, and they hold so many of a message's terms.
_FAMILIAR_REQUESTS, _FAMILIAR_TERMS = 3, 4
# Those with which a message names its files.
_OUR_WORDS = frozenset(count_terms("attached now workspace"))
# Words that a request on any subject may have.
_ANY_REQUEST = frozenset(
    count_terms("add create file find get give list need new show text try use want write")
)


class _Evidence(IntEnum):
    """What the words alone say for a skill."""

    NONE = 0
    LITTLE = 1
    ENOUGH = 2
    # The message has its name, or is like one of its examples.
    DIRECT = 3


@dataclass(frozen=True)
class _Finding:
    hit: Hit
    evidence: _Evidence
    nearer_than_small_talk: bool
    held_back: bool

    @property
    def supported(self) -> bool:
        return self.evidence >= _Evidence.ENOUGH or self.nearer_than_small_talk


@dataclass(frozen=True)
class Ranker:
    skills: Sequence[Skill]
    lessons: Lessons
    wording: Wording
    meaning: Meaning | None

    def results(self, excluded: Collection[int], limit: int) -> Results:
        # Some to spare, for those that turn out to be held back.
        findings = self._findings(excluded, max(limit, 2 * MAX_CANDIDATES))
        best = [finding for finding in findings if not finding.held_back][:MAX_CANDIDATES]
        small_talk = self._is_small_talk(best)
        chosen = [] if small_talk else self._worth_asking(best)
        findings.sort(key=lambda finding: finding.held_back)
        wins = bool(chosen) and chosen[0] is best[0] and _leads(best, len(self.skills))
        return Results(
            ranking=[finding.hit for finding in findings[:limit]],
            candidates=[finding.hit for finding in chosen],
            clear_winner=wins,
            familiarity=self._familiarity(best[0].hit.skill) if wins else 0,
            small_talk=small_talk,
        )

    def _familiarity(self, skill: Skill) -> float:
        own = [one for one in self.lessons.learnt if one.skill_id == skill.id]
        served = [one.text for one in own if one.cause == "approved"]
        # Once it has been wrong for them, it is worth asking about each time.
        if len(served) < _FAMILIAR_REQUESTS or any(one.cause == "wrong" for one in own):
            return 0
        said = {term for term in self.wording.words if not term.isdecimal()} - _OUR_WORDS
        known = said.intersection(count_terms(" ".join([skill.description, *served])))
        return len(known) / len(said) if len(known) >= _FAMILIAR_TERMS else 0

    def _findings(self, excluded: Collection[int], count: int) -> list[_Finding]:
        wording, meaning = self.wording, self.meaning
        scores = combined(wording.taught, meaning.taught if meaning else None)
        places = self._best(scores, excluded, count)
        if len(rivals := places[:_RIVALS]) > 1:
            scores[rivals] += wording.phrases(rivals)
            places.sort(key=lambda place: -scores[place])
        if self.lessons.taught:
            described = combined(wording.described, meaning.described if meaning else None)
            first = self._best(described, excluded, _KEPT_PLACES)
            places = _keeping(
                [place for place in first if place not in self.lessons.taught], places
            )
        parts = (wording.name, wording.head, wording.examples, wording.body)
        name, head, examples, body = (part.shared(places) for part in parts)
        return [
            self._finding(p, float(scores[p]), name[p], head[p] | examples[p], body[p])
            for p in places
        ]

    def _best(self, scores: Scores, excluded: Collection[int], count: int) -> list[int]:
        needed = min(count + len(excluded), len(scores))
        least = np.partition(scores, -needed)[-needed]
        places = np.flatnonzero((scores >= least) & ((scores > 0) | (self.meaning is not None)))
        ordered = places[np.argsort(-scores[places], kind="stable")][:needed].tolist()
        return [place for place in ordered if place not in excluded][:count]

    def _finding(
        self, place: int, score: float, name: set[str], head: set[str], body: set[str]
    ) -> _Finding:
        skill, meaning = self.skills[place], self.meaning
        near = bool(meaning and meaning.taught[place] > meaning.small_talk)
        if lesson := self._likest_lesson(place):
            verb = "served" if lesson.serves else "was marked as wrong for"
            reason = f'it {verb} a request like this one, "{clip(lesson.text, 80)}"'
            return _Finding(Hit(skill, score, reason), _Evidence.DIRECT, True, not lesson.serves)
        reasons = ["it is near in meaning"] if near else []
        if shared := [word for term, word in self.wording.words.items() if term in (head or body)]:
            reasons.append(f"{'it' if head else 'its text'} shares {_listed(shared[:4])}")
        hit = Hit(skill, score, ", and ".join(reasons) or "it is among the nearest")
        return _Finding(hit, self._evidence(skill, name, head, body), near, False)

    def _evidence(self, skill: Skill, name: set[str], head: set[str], body: set[str]) -> _Evidence:
        """Counted in words, since in a small library BM25 can't tell which are rare."""
        topics = smalltalk.topics(self.wording.words) - _ANY_REQUEST
        # A count says nothing of the subject, though "top-10" has one in its name.
        topics = {term for term in topics if not (term.isdecimal() and len(term) < 3)}
        whole_name = name and name == set(count_terms(spoken(skill.name)))
        if whole_name or name & topics:
            return _Evidence.DIRECT
        # How much of what the message is about, with a word of the body counting half.
        covered = len(head & topics) + len((body - head) & topics) / 2
        if covered < 1:
            return _Evidence.NONE
        enough = covered >= len(topics) / 2 or (len(head) > 1 and head & topics)
        return _Evidence.ENOUGH if enough else _Evidence.LITTLE

    def _likest_lesson(self, place: int) -> KnownRequest | None:
        likest, most = None, 1.0
        terms = self.wording.words.keys()
        for lesson in self.lessons.of.get(place, ()):
            own = count_terms(lesson.text).keys()
            likeness = 2 * len(terms & own) / max(len(terms) + len(own), 1) / _ALIKE
            if self.meaning:
                distance = max(1 - self.meaning.examples[lesson.number], 1e-6)
                by_meaning = _ALIKE * (1 - self.meaning.described[place]) / distance
                likeness = float(np.fmax(likeness, by_meaning))
            if likeness >= most:
                likest, most = lesson, likeness
        return likest

    def _is_small_talk(self, best: list[_Finding]) -> bool:
        terms = self.wording.words
        if self.meaning is None:
            # In a large library, any word is in some description.
            needed = _Evidence.ENOUGH if len(self.skills) <= FEW_SKILLS else _Evidence.DIRECT
            return smalltalk.by_words(terms) and all(f.evidence < needed for f in best)
        nearest = float(np.nanmax(self.meaning.taught))
        return smalltalk.by_meaning(terms, self.meaning.small_talk, nearest, len(self.skills))

    def _worth_asking(self, best: list[_Finding]) -> list[_Finding]:
        if len(self.skills) <= FEW_SKILLS:
            # The model sees them all listed and can load one, so a doubt isn't worth a call.
            return [finding for finding in best if finding.supported]
        return best if self.meaning or any(finding.evidence for finding in best) else []


def _keeping(kept: list[int], places: list[int]) -> list[int]:
    """Moves what must be kept up among the candidates, at the cost of the last others."""
    others = [place for place in places if place not in kept][: MAX_CANDIDATES - len(kept)]
    first = [place for place in places if place in kept or place in others]
    return list(dict.fromkeys((*first, *kept, *places)))


def _leads(best: list[_Finding], skills: int) -> bool:
    first, second = best[0].hit.score, max(best[1].hit.score, 0) if best[1:] else 0
    needed = max(_CLEAR_SHARE * first, _CLEAR_LEAD * math.log(skills))
    return best[0].supported and first - second >= needed


def _listed(words: list[str]) -> str:
    *others, last = (f'"{clip(word, 40)}"' for word in words)
    return f"the words {', '.join(others)} and {last}" if others else f"the word {last}"
