"""One way to cut text into words, for every script."""

from itertools import groupby, pairwise

import regex

from aidaemon.core.stopwords import STOPWORDS
from aidaemon.core.text import normalized

# These scripts put no space between words (Korean attaches its particles), so each character
# stands as a word and a phrase is a run of them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}\ufe0f]]"
WORD = regex.compile(rf"[{UNSPACED}\p{{So}}]|{_LETTER}+(?:\+\+|[+#](?!{_LETTER}))?", regex.VERSION1)
UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")


def fold(text: str) -> str:
    """Remove the differences that a reader doesn't see as another word."""
    # One character can stand for 18. No real text doubles.
    folded = normalized("NFKC", text)[: 2 * len(text) + 1000].casefold()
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
    if text.isascii():
        return text
    return UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", fold(text))


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and UNSPACED_RUN.match(word) is not None
