"""Tells a URL that the model was given from one that it composed, which could carry data out."""

import json
import re
from collections.abc import Iterable

from aidaemon.core.marks import PAGE, QUOTE
from aidaemon.core.messages import Message

_URL = re.compile(r"""https?://[^\s<>"`|\\，。、；！？（）「」“”]+""", re.IGNORECASE)
# What a sentence or Markdown puts after a URL.
_CLOSERS = ".,;:!?)]}'*"


def was_given(url: str, messages: Iterable[Message]) -> bool:
    """Whoever wrote it first decides. Other tools and asides can echo the model, so don't count."""
    for message in messages:
        if message.role == "assistant":
            if _stands_in(url, _written(message)):
                return False
        elif _is_first_hand(message) and _stands_in(url, message.own_content):
            return True
    return False


def _is_first_hand(message: Message) -> bool:
    return message.untrusted in (PAGE, QUOTE) or not (message.untrusted or message.role == "tool")


def _written(message: Message) -> str:
    # Encoded again, so that no choice of JSON escapes hides a URL.
    calls = [call.parsed_arguments() for call in message.tool_calls]
    return f"{message.content} {json.dumps(calls, ensure_ascii=False)}"


def _stands_in(url: str, text: str) -> bool:
    return any(
        found.startswith(url) and not found[len(url) :].strip(_CLOSERS)
        for found in _URL.findall(text)
    )
