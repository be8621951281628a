"""How well a message fits each skill, by words and by meaning. Skills go by their places."""

from collections.abc import Mapping

import numpy as np

from aidaemon.routing.search.lessons import Lessons
from aidaemon.routing.search.lexical import Fields
from aidaemon.routing.search.postings import Rows, Scores
from aidaemon.routing.search.terms import count_pairs, meaningful_words, stem
from aidaemon.routing.search.vectors import Vector, cosines

# Against 1 for a word of the description.
_NAME, _PAIR, _BODY, _EXAMPLE, _TRIGGER = 0.5, 0.3, 2, 0.5, 2
# Against one standard deviation of meaning. BM25 is not standardised, so that a message with many
# rare words in common goes by them, and one with a single chance word doesn't.
_WORDS = 0.5


class Wording:
    def __init__(
        self, text: str, fields: Fields, lessons: Lessons, triggered: Mapping[int, float]
    ) -> None:
        # Each term, with a word of the message that gave it.
        self.words = {stem(word): word for word in meaningful_words(text)}
        terms = list(self.words)
        self.name, self.head = fields.name.search(terms), fields.head.search(terms)
        self.body, self.examples = fields.body.search(terms), lessons.field.search(terms)
        self.described = (
            self.head.scores()
            + _NAME * self.name.scores()
            + _PAIR * fields.pairs.search(list(count_pairs(text))).scores()
            + _BODY * self.body.scores()
        )
        for place, weight in triggered.items():
            self.described[place] += _TRIGGER * weight
        # Among a few examples every word is rare, so the skills' own text has a say.
        common = np.max([part.frequencies for part in (self.examples, self.head, self.body)], 0)
        self.taught = self.described + _EXAMPLE * self.examples.scores(common)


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
