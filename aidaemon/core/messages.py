"""What the model and the daemon say to each other, in no provider's dialect."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from aidaemon.core.intake import read_json


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    extra: dict[str, Any] = field(default_factory=dict)
    # The answer broke off in it. Even if its arguments can be read, they may lack their end.
    cut: bool = False

    def parsed_arguments(self) -> dict[str, Any] | None:
        """None when the model sent anything but a JSON object."""
        try:
            value = read_json(self.arguments or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    # A provider's own fields, such as its reasoning, go back to that provider alone.
    provider: str = ""
    extra: dict[str, Any] = field(default_factory=dict)
    # Where the text came from, if a stranger wrote it.
    untrusted: str = ""
    # As data URLs. They are never stored.
    images: tuple[str, ...] = ()
    # Where copies of its images are kept. They become `images` when a request is made.
    image_files: tuple[str, ...] = ()
    # What its sender wrote, if `content` also has notes of ours. It is never stored.
    bare: str | None = None

    @property
    def own_content(self) -> str:
        return self.content if self.bare is None else self.bare

    @property
    def size(self) -> int:
        size = len(self.content)
        for call in self.tool_calls:
            size += len(call.name) + len(call.arguments)
        return size


def total_size(messages: Iterable[Message]) -> int:
    return sum(message.size for message in messages)
