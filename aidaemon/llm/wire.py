"""What every wire format is given, and what it gives back."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.trace import Cut

# As the APIs take a tool's name, and most of them a call's id.
VALID_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Request:
    purpose: str
    messages: Sequence[Message]
    # Each has a name, a description and, as a JSON schema, parameters.
    tools: Sequence[dict[str, Any]] = ()
    tier: Literal["primary", "fast"] = "primary"
    # A model of the first provider, in place of its tier's.
    model: str | None = None
    # Someone waits for a short answer, so the model should think as little as it can.
    hurried: bool = False
    # How much of the system message stays the same when the skills in use, or the facts, change.
    lasting_chars: int = 0


@dataclass(frozen=True)
class Usage:
    """In tokens, as the server counted them."""

    prompt: int
    answer: int = 0
    # Those of the prompt's that it had cached.
    cached: int = 0


@dataclass(frozen=True)
class Piece:
    """An answer has come further."""

    # What is new for the user to see, if anything.
    text: str
    # The characters that the model has made so far, its reasoning and tool calls too.
    written: int
    usage: Usage | None = None


@dataclass(frozen=True)
class Answer:
    message: Message
    cut: Cut | None = None
    # It came from a server that is known to drop, in silence, the messages that don't fit.
    unguarded: bool = False


def short_id(seed: str) -> str:
    """Nine letters and digits: the form that Mistral demands and the others accept."""
    return hashlib.sha256(seed.encode()).hexdigest()[:9]


def mended(call: ToolCall) -> ToolCall:
    """A malformed call goes back in a valid form; its result tells the model what was wrong."""
    name = call.name if VALID_NAME.fullmatch(call.name) else "unknown_tool"
    return replace(call, name=name, arguments=call.arguments if call.parsed_arguments() else "{}")


def encoded(body: dict[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")
