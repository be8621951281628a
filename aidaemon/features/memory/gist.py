"""Finds a fact where it was said again. Models word a value as nobody else does."""

import calendar

import regex

from aidaemon.core.erasure import FORGOTTEN
from aidaemon.core.words import WORD, fold, keywords

_SENTENCE = regex.compile(r"(?:[^.!?\n]|[.!?](?=\S)){1,300}")
# A capital says nothing at the start, unless the rest is about that word.
_ABOUT_IT = regex.compile(r"\s*[,:;('\u2019]|\s(?:is|was|has)\b")
_DATES = {fold(name) for name in (*calendar.day_name, *calendar.month_name)}
# A shorter number is a date, a time or an amount.
_FEWEST_DIGITS = 5


class Gist:
    """Matches a value's words in a sentence that has enough of the fact's."""

    is_sure = False

    def __init__(self, key: str, value: str) -> None:
        self._key = _telling(key)
        self._value = _telling(value) - self._key
        self.names = [word for word in _names(value) if word in self._value]

    def may_be_in(self, stored: str) -> bool:
        folded = fold(stored)
        return sum(word in folded for word in self._value | self._key) > 1

    def applies_to(self, prose: str) -> bool:
        return True

    def erased_from(self, text: str) -> str:
        return _SENTENCE.sub(lambda m: self._erased(m[0]), text) if self.may_be_in(text) else text

    def _erased(self, sentence: str) -> str:
        found = [(fold(word[0]), word) for word in WORD.finditer(sentence)]
        shared = {word for word, _ in found} & (self._value | self._key)
        named = len(shared) > 1 and not shared.isdisjoint(self.names)
        mostly = len(shared) > 2 and 2 * len(shared & self._value) >= max(len(self._value), 3)
        if not (named or mostly):
            return sentence
        spans = [at for word, at in found if word in self._value]
        return sentence[: spans[0].start()] + FORGOTTEN + sentence[spans[-1].end() :]


def _telling(text: str) -> set[str]:
    found = keywords(text.replace(FORGOTTEN, " "))
    return {word for word in found if not word.isdigit() or len(word) >= _FEWEST_DIGITS}


def _names(value: str) -> list[str]:
    found = [
        fold(word[0])
        for sentence in _SENTENCE.findall(value)
        for number, word in enumerate(WORD.finditer(sentence))
        if word[0].isdigit()
        or (word[0][0].isupper() and (number or _ABOUT_IT.match(sentence, word.end())))
    ]
    return [word for word in dict.fromkeys(found) if word not in _DATES and len(word) > 2]
