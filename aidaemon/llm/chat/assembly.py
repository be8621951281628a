"""Puts a streamed answer together, and checks it before anything is stored."""

import json
from dataclasses import dataclass, field
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.text import well_formed
from aidaemon.llm.failures import Garbled
from aidaemon.llm.wire import Answer, Piece, Usage

# As JSON, with reasoning and tool calls.
_MAX_ANSWER_CHARS = 8_000_000
_THINK_TAGS = ("<think>", "<thinking>")
# Reasoning that a provider may demand back. Other message fields are for output only.
_REPLAYED = ("reasoning_content", "reasoning_details", "extra_content")


@dataclass
class _PartialCall:
    index: object
    id: str
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


class Assembly:
    def __init__(self) -> None:
        self._finish_reason = ""
        self._ended = False
        self._usage: Usage | None = None
        self._size = self._written = 0
        self._held = ""
        self._text: list[str] = []
        self._calls: list[_PartialCall] = []
        self._extra: dict[str, Any] = {}

    def add(self, chunk: Any) -> Piece:
        """Take a stream chunk or a whole completion."""
        try:
            return Piece(self._add(chunk), self._written, self._usage)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise Garbled("the answer is not in the OpenAI format") from error

    def end(self) -> None:
        """The server has said that this is all, which some do with no finish reason."""
        self._ended = True

    def answer(self, provider: str) -> Answer:
        if not (self._finish_reason or (self._ended and self._size)):
            raise Garbled("the answer broke off, or is not a chat completion")
        text = well_formed("".join(self._text) or _without_thinking(self._held)).rstrip()
        calls = tuple(
            ToolCall(call.id, well_formed(call.name), well_formed(call.arguments), call.extra)
            for call in self._calls
        )
        message = Message("assistant", text, calls, provider=provider, extra=self._extra)
        return Answer(message, "length" if self._finish_reason == "length" else None)

    def _add(self, chunk: Any) -> str:
        usage = chunk.get("usage") or {}
        if usage.get("prompt_tokens") is not None:
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            counts = (usage["prompt_tokens"], usage.get("completion_tokens"), cached)
            self._usage = Usage(*map(_count, counts))
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        self._size += len(json.dumps(delta, ensure_ascii=False))
        if self._size > _MAX_ANSWER_CHARS:
            raise Garbled("the answer never ends")
        if "delta" not in choice:
            self._finish_reason = self._finish_reason or "stop"
        self._keep_reasoning(delta)
        for position, call in enumerate(delta.get("tool_calls") or ()):
            self._add_call(call if "delta" in choice else call | {"index": position})
        return self._add_text(_text_of(delta.get("content") or delta.get("refusal") or ""))

    def _keep_reasoning(self, delta: dict[str, Any]) -> None:
        for key in _REPLAYED:
            if (value := delta.get(key)) is not None:
                self._written += len(str(value))
                self._extra[key] = _joined(self._extra.get(key), _cleaned(value))

    def _add_call(self, part: dict[str, Any]) -> None:
        """Servers mark a new call by a new index or, like Gemini, only by a new id."""
        index, call_id = part.get("index"), well_formed(str(part.get("id") or ""))
        function = part.get("function") or {}
        name = str(function.get("name") or "")
        call = next((c for c in reversed(self._calls) if c.index == index), None)
        if call is None or (name and call.name and (index is None or call_id not in ("", call.id))):
            call = _PartialCall(index, call_id)
            self._calls.append(call)
        call.name = call.name or name
        arguments = function.get("arguments") or ""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.arguments += text
        self._written += len(name) + len(text)
        for key, value in part.items():
            if key not in ("index", "id", "type", "function") and value is not None:
                call.extra[key] = _cleaned(value)

    def _add_text(self, text: str) -> str:
        """Hold the start back until it is clear that it is not a think block."""
        self._written += len(text)
        if not self._text:
            self._held += text
            if any(tag.startswith(self._held.lstrip()) for tag in _THINK_TAGS):
                return ""
            text = _without_thinking(self._held)
        if text:
            self._text.append(text)
        return well_formed(text)


def _without_thinking(text: str) -> str:
    """This runs for every token of a long block, where a lazy regex would stall the event loop."""
    text = text.lstrip()
    for tag in _THINK_TAGS:
        if text.startswith(tag):
            return text.partition(tag.replace("<", "</"))[2].lstrip()
    return text


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _count(value: Any) -> int:
    return min(max(int(value or 0), 0), 10**9)


def _cleaned(value: Any) -> Any:
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _joined(before: Any, more: Any) -> Any:
    continued = type(more) in (str, list) and type(before) is type(more)
    return before + more if continued else more
