"""What a command with --jsonl reads."""

import json
import sys
from collections.abc import Iterator

from aidaemon.core.errors import InvalidInput


def texts_on_stdin() -> Iterator[str]:
    for number, line in enumerate(sys.stdin.buffer, 1):
        if line.strip():
            yield _text_in(line, number)


def _text_in(line: bytes, number: int) -> str:
    try:
        text = json.loads(line)["text"]
    except (ValueError, KeyError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise InvalidInput(f'Line {number} is not of the form {{"text": "..."}}.')
    return text
