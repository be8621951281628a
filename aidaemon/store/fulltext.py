"""Turns a person's words into an FTS5 query in which none of them is syntax."""

from aidaemon.core.words import keywords

_MAX_TERMS = 32


def any_keyword(text: str) -> str:
    """Empty when the text has no word to search for."""
    return " OR ".join(f'"{word}"' for word in keywords(text[:4000])[:_MAX_TERMS])
