"""What every wire format is given, and what it gives back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from aidaemon.core.messages import Message


@dataclass(frozen=True)
class Request:
    purpose: str
    messages: Sequence[Message]
    # Each has a name, a description and, as a JSON schema, parameters.
    tools: Sequence[dict[str, Any]] = ()
    tier: Literal["primary", "fast"] = "primary"
    # A model of the first provider, in place of its tier's.
    model: str | None = None


@dataclass(frozen=True)
class Piece:
    """An answer has come further."""

    # What is new for the user to see, if anything.
    text: str
    # The characters that the model has made so far, its reasoning and tool calls too.
    written: int
    # Prompt and answer tokens, once the server has counted them.
    usage: tuple[int, int] | None = None


@dataclass(frozen=True)
class Answer:
    message: Message
    # It reached the limit on its length.
    cut_short: bool = False


def short_id(seed: str) -> str:
    """Nine letters and digits: the form that Mistral demands and the others accept."""
    return hashlib.sha256(seed.encode()).hexdigest()[:9]
