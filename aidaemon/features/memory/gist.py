"""Finds a fact where it was said again. Models word a value as nobody else does."""

import calendar

import regex

from aidaemon.core.erasure import FORGOTTEN
from aidaemon.core.words import STOPWORDS, WORD, fold, keywords, words

_SENTENCE = regex.compile(r"(?:[^.!?\n]|[.!?](?=\S)){1,300}")
_NAME = regex.compile(r"\b(?:\p{Lu}\w*(?:[ -]\p{Lu}\w*)*|\d+\b)")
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
        self.names = [name for name in _names(value) if set(name.split()) <= self._value]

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
        named = any(set(name.split()) < shared for name in self.names)
        mostly = len(shared) > 2 and 2 * len(shared & self._value) >= max(len(self._value), 3)
        if not (named or mostly):
            return sentence
        spans = [at for word, at in found if word in self._value]
        return sentence[: spans[0].start()] + FORGOTTEN + sentence[spans[-1].end() :]


def _telling(text: str) -> set[str]:
    found = keywords(text.replace(FORGOTTEN, " "))
    return {word for word in found if not word.isdigit() or len(word) >= _FEWEST_DIGITS}


def _names(value: str) -> list[str]:
    """Words with capitals that follow each other, such as "New York", are one name."""
    found = []
    for sentence in _SENTENCE.findall(value):
        for number, name in enumerate(_NAME.findall(sentence)):
            opens = number == 0 and sentence.lstrip().startswith(name) and " " not in name
            if not opens or name.isdigit() or _ABOUT_IT.match(sentence.lstrip(), len(name)):
                found.append(" ".join(word for word in words(name) if word not in STOPWORDS))
    return [name for name in dict.fromkeys(found) if name not in _DATES and len(name) > 2]
