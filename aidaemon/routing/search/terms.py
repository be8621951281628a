"""The terms by which a message and a skill are compared."""

import re
import threading
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import regex
import snowballstemmer

from aidaemon.core.text import normalized
from aidaemon.core.words import STOPWORDS, UNSPACED_RUN, fold

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:\+\+|#)?")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#)?")
_ACCENTS = re.compile("[\u0300-\u036f]")
_NAME_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[-_]+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!])\s|(?<=[?؟。！？])|\n")
_QUESTION_MARKS = ("?", "؟", "？")
# A few words don't tell their language, but a word's script narrows it down.
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_this_thread = threading.local()


def all_words(text: str) -> list[str]:
    """In their order. Scripts without spaces give pairs of characters, after the rest."""
    if text.isascii():
        found = _ASCII_WORD.findall(text.lower())
    else:
        text = fold(text)
        found = _WORD.findall(UNSPACED_RUN.sub(" ", text))
        for run in UNSPACED_RUN.findall(text):
            found += [a + b for a, b in pairwise(run)] or [run]
    return found


def meaningful_words(text: str) -> list[str]:
    return [word for word in all_words(text) if word not in STOPWORDS]


def count_terms(text: str) -> Counter[str]:
    terms: Counter[str] = Counter()
    for word, count in Counter(meaningful_words(text)).items():
        terms[stem(word)] += count
    return terms


def questions(text: str) -> str:
    """Its sentences that ask something."""
    return " ".join(part for part in _SENTENCE_BREAK.split(text) if part.endswith(_QUESTION_MARKS))


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    if word.isascii():
        return _stemmed(word, "english")
    if language := _LANGUAGES.get(unicodedata.name(word[0], " ").partition(" ")[0]):
        return _stemmed(word, language)
    plain = normalized("NFC", _ACCENTS.sub("", normalized("NFD", word)))
    return _stemmed(plain, "english")


def spoken(name: str) -> str:
    """PDFTool and pdf-tool, as words."""
    return _NAME_BREAK.sub(" ", name)


def ends(text: str, limit: int) -> str:
    """A request stands before or after what was pasted with it."""
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} {text[-limit // 3 :]}"


def _stemmed(word: str, language: str) -> str:
    # A stemmer has state, so threads can't share one. Its own cache is slower than none.
    if not hasattr(_this_thread, language):
        stemmer = snowballstemmer.stemmer(language)
        stemmer.maxCacheSize = 0
        setattr(_this_thread, language, stemmer)
    return str(getattr(_this_thread, language).stemWord(word))
