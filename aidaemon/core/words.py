"""One way to cut text into words, for every script."""

import unicodedata
from itertools import groupby, pairwise

import regex

from aidaemon.core.stopwords import STOPWORDS

# These scripts put no space between words (Korean attaches its particles), so each character
# stands as a word and a phrase is a run of them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}\ufe0f]]"
WORD = regex.compile(rf"[{UNSPACED}\p{{So}}]|{_LETTER}+(?:\+\+|[+#](?!{_LETTER}))?", regex.VERSION1)
_UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")


def fold(text: str) -> str:
    """Remove the differences that a reader doesn't see as another word."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded.replace("i\u0307", "i").replace("ё", "е").replace("\N{SOFT HYPHEN}", "")


def words(text: str) -> list[str]:
    return WORD.findall(fold(text))


def keywords(text: str) -> list[str]:
    """The distinct words that carry meaning. Unspaced scripts give pairs of characters."""
    found: list[str] = []
    for unspaced, group in groupby(words(text), key=_is_unspaced):
        run = list(group)
        if unspaced:
            found += [f"{a} {b}" for a, b in pairwise(run)] or run
        else:
            found += [word for word in run if word[0].isalnum() and word not in STOPWORDS]
    return list(dict.fromkeys(found))


def spaced(text: str) -> str:
    """The text as SQLite's full-text index needs it, to agree with `keywords`."""
    return text if text.isascii() else _UNSPACED_CHARACTER.sub(r" \g<0> ", fold(text))


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED_CHARACTER.match(word) is not None
