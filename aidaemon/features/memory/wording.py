"""Compares what a model wrote with what a person said."""

from aidaemon.core.words import WORD, fold, stems


def share_said(text: str, said: str) -> float:
    """How many of the text's words are in what was said, from 0 to 1."""
    own = stems(text)
    return len(own & stems(said)) / len(own) if own else float(bool(find(text, said)))


def in_own_words(text: str, said: str) -> bool:
    return share_said(text, said) >= 0.5


def find(quote: str, said: str) -> slice | None:
    """Where those words stand in a row, whatever their case, spacing and punctuation."""
    wanted = [fold(word) for word in WORD.findall(quote)]
    found = list(WORD.finditer(said))
    own = [fold(word[0]) for word in found]
    for at in range(len(own) if wanted else 0):
        if own[at] == wanted[0] and own[at : at + len(wanted)] == wanted:
            return slice(found[at].start(), found[at + len(wanted) - 1].end())
    return None
