"""How well a message fits each skill, by words and by meaning. Skills go by their places."""

from collections.abc import Mapping, Sequence

import numpy as np

from aidaemon.core.words import STOPWORDS
from aidaemon.routing.search.lessons import Lessons
from aidaemon.routing.search.lexical import Fields
from aidaemon.routing.search.postings import Field, Matches, Rows, Scores
from aidaemon.routing.search.terms import all_words, count_terms, questions, stem
from aidaemon.routing.search.vectors import Vector, cosines

# Against 1 for a word of the description.
_NAME, _BODY, _EXAMPLE, _TRIGGER = 0.3, 2, 0.5, 2
_HEAD_PHRASE, _BODY_PHRASE = 2, 1.5
# Against one standard deviation of meaning. BM25 is not standardised, so that a message with many
# rare words in common goes by them, and one with a single chance word doesn't.
_WORDS = 0.5
# What a term gains for coming first in the message is halved after so many others.
_OPENING_TERMS = 8


class Wording:
    def __init__(
        self,
        text: str,
        fields: Fields,
        samples: Field | None,
        lessons: Lessons,
        triggered: Mapping[int, float],
    ) -> None:
        self._fields = fields
        said = [(stem(word), word) for word in all_words(text)]
        meaningful = [(term, word) for term, word in said if word not in STOPWORDS]
        self._every, self._meaningful = ([term for term, _ in some] for some in (said, meaningful))
        # Each term, with a word of the message that gave it.
        self.words = dict(meaningful)
        terms = list(self.words)
        self.name, self.head = fields.name.search(terms), fields.head.search(terms)
        self.body, self.examples = fields.body.search(terms), lessons.field.search(terms)
        weights = _stress(text, terms) * _topicality(self.body)
        # Where few skills have a body, those few would win by having more words.
        self._bodies = self.body.filled / self.body.size
        self.described = (
            self.head.scores(weights)
            + self.name.scores(_NAME * weights)
            + self.body.scores(_BODY * self._bodies * weights)
        )
        if samples:
            self.described += samples.search(terms).scores(_EXAMPLE * weights)
        for place, weight in triggered.items():
            self.described[place] += _TRIGGER * weight
        # Among a few examples every word is rare, so the skills' own text has a say.
        common = np.max([part.frequencies for part in (self.examples, self.head, self.body)], 0)
        self.taught = self.described + self.examples.scores(_EXAMPLE * weights, common)

    def phrases(self, places: Sequence[int]) -> Scores:
        """What each of a few rivals gains, on the scale of `combined`."""
        # Two words with the small ones counted, such as "can you", meet too often by chance.
        head = self._fields.head_phrases.scores(self._every, 3, places)
        body = self._fields.body_phrases.scores(self._meaningful, 2, places)
        return _WORDS * (_HEAD_PHRASE * head + _BODY_PHRASE * self._bodies * body)


def _stress(text: str, terms: Sequence[str]) -> Scores:
    """1 on average. A message asks in its opening or its questions, and the rest is detail."""
    asked = count_terms(questions(text))
    stress = [
        1 + (term in asked) + _OPENING_TERMS / (_OPENING_TERMS + before)
        for before, term in enumerate(terms)
    ]
    return np.array(stress, np.float64) * (len(stress) / (sum(stress) or 1))


def _topicality(bodies: Matches) -> Scores:
    """From 0 to 2. A text repeats the words for its subject, and uses others once, however rare."""
    repeating = np.bincount(bodies.which, bodies.counts > 1, len(bodies.terms))
    # As if four more had it, and half of them repeated it.
    share: Scores = (repeating + 2.0) / (bodies.frequencies + 4)
    return 2 * share


class Meaning:
    """Cosines with the message. NaN where a vector is missing."""

    def __init__(self, message: Vector, matrix: Vector, lessons: Lessons, rows: list[Rows]) -> None:
        skills, examples, small_talk = rows
        # Row -1 stands for a missing vector.
        near: Vector = np.append(cosines(matrix, message), np.float32("nan"))
        self.described, self.examples = near[skills], near[examples]
        self.taught = self.described.copy()
        self.taught[lessons.taught] = cosines(lessons.centres(matrix, skills, examples), message)
        self.small_talk = float(np.nanmax(near[small_talk]))


def combined(by_words: Scores, by_meaning: Vector | None) -> Scores:
    if by_meaning is None:
        return _WORDS * by_words
    standard = _standardised(by_meaning.astype(np.float64))
    if (missing := np.isnan(standard)).any():
        # Until it has a vector, a skill is taken to be as near in meaning as it is in words.
        standard[missing] = np.minimum(_standardised(by_words), np.nanmax(standard))[missing]
    return standard + _WORDS * by_words


def _standardised(values: Scores) -> Scores:
    standard: Scores = (values - np.nanmean(values)) / (np.nanstd(values) + 1e-9)
    return standard
