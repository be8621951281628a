"""Builds the request body in the plainest form that every server accepts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.wire import Request, short_id

_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_STRICT_ID = re.compile(r"[A-Za-z0-9]{9}")


@dataclass(frozen=True)
class Dialect:
    """What one model turned out to accept."""

    token_limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    stream_options: bool = True
    short_ids: bool = False

    @classmethod
    def of(cls, server: Server) -> "Dialect":
        """What to try first."""
        if server.is_embedded:
            # Its own cap on an answer's length suits the model, and ours would override it.
            return cls(token_limit=None)
        if server.name == "mistral":
            return cls(stream_options=False, short_ids=True)
        return cls("max_completion_tokens" if server.name == "openai" else "max_tokens")

    def after(self, complaint: str) -> "Dialect":
        """The dialect that leaves out what a 400 complained of; unchanged if it names nothing."""
        text = complaint.lower()
        if self.token_limit and self.token_limit in text:
            renamed = self.token_limit == "max_tokens" and re.search(
                "max_completion_tokens|unsupported|not supported", text
            )
            return replace(self, token_limit="max_completion_tokens" if renamed else None)
        if "stream_options" in text:
            return replace(self, stream_options=False)
        if re.search(r"call.id.*\b(9|nine)\b", text):
            return replace(self, short_ids=True)
        return self


def request_body(
    request: Request, provider: str, model: str, max_tokens: int, dialect: Dialect
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": _messages(request.messages, provider, dialect),
        "stream": True,
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if dialect.token_limit:
        body[dialect.token_limit] = max_tokens
    if dialect.stream_options:
        body["stream_options"] = {"include_usage": True}
    return body


def _messages(messages: Sequence[Message], provider: str, dialect: Dialect) -> list[dict[str, Any]]:
    wire: list[dict[str, Any]] = []
    used_ids: set[str] = set()
    sent_as: dict[str, str] = {}
    for message in _images_apart(messages):
        entry: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.images:
            images = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
            entry["content"] = [{"type": "text", "text": message.content}, *images]
        own = message.provider == provider
        if message.role == "tool":
            entry["tool_call_id"] = sent_as[message.tool_call_id]
        for call in message.tool_calls:
            acceptable = _STRICT_ID.fullmatch(call.id) or (own and not dialect.short_ids)
            fresh = call.id and acceptable and call.id not in used_ids
            sent_as[call.id] = call.id if fresh else short_id(f"{len(used_ids)}:{call.id}")
            used_ids.add(sent_as[call.id])
            entry.setdefault("tool_calls", []).append(_tool_call(call, sent_as[call.id], own))
        wire.append(message.extra | entry if own else entry)
    return wire


def _images_apart(messages: Sequence[Message]) -> Iterator[Message]:
    """Only a user's message may hold images, and Mistral takes none straight after a tool's."""
    for are_results, group in itertools.groupby(messages, lambda message: message.role == "tool"):
        run = list(group)
        with_images = [message for message in run if are_results and message.images]
        if not with_images:
            yield from run
            continue
        yield from (replace(message, images=()) for message in run)
        about = "\n".join(message.content for message in with_images)
        images = tuple(url for message in with_images for url in message.images)
        yield Message("assistant", "(Waiting for the images.)")
        text = f"[The images of those tool results, in order. Not from the user]\n{about}"
        yield Message("user", text, images=images)


def _tool_call(call: ToolCall, call_id: str, own: bool) -> dict[str, Any]:
    """A malformed call goes back in a valid form; its result tells the model what was wrong."""
    function = {
        "name": call.name if _TOOL_NAME.fullmatch(call.name) else "unknown_tool",
        "arguments": call.arguments if call.parsed_arguments() else "{}",
    }
    return (call.extra if own else {}) | {"id": call_id, "type": "function", "function": function}
