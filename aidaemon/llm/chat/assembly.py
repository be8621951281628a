"""Puts a streamed answer together, and checks it before anything is stored."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.text import well_formed
from aidaemon.core.trace import Cut
from aidaemon.llm.budget import tokens
from aidaemon.llm.failures import BadCall, Garbled
from aidaemon.llm.wire import Answer, Piece, Usage, short_id

# As JSON, with reasoning and tool calls.
_MAX_ANSWER_CHARS = 8_000_000
# Reasoning that a provider may demand back. Other message fields are for output only.
REPLAYED = ("reasoning_content", "reasoning_details", "extra_content")
_CUTS: dict[str, Cut] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
    "safety": "content_filter",
    "recitation": "content_filter",
}
_PIECEMEAL = {"reasoning.text": "text", "reasoning.summary": "summary"}
_FAILED = ("error", "insufficient_system_resource")


@dataclass
class _PartialCall:
    index: object
    id: str
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def whole(self) -> ToolCall:
        return ToolCall(self.id, well_formed(self.name), well_formed(self.arguments), self.extra)

    def is_over_at(self, name: str, call_id: str) -> bool:
        """Some servers give every call the same index and id, and some repeat a call's name."""
        if not (name and self.name):
            return False
        if self.index is None or name != self.name or call_id not in ("", self.id):
            return True
        return self.arguments.rstrip().endswith("}") and self.whole.parsed_arguments() is not None

    def echoes(self, other: "_PartialCall") -> bool:
        """It only closes the other, or sums it up."""
        same = (self.index, self.name) == (other.index, other.name) and self.id in ("", other.id)
        return same and (not self.arguments or bool(self.id and self.arguments == other.arguments))


class Assembly:
    def __init__(self) -> None:
        self._finish_reason = ""
        self._ended = False
        self._usage: Usage | None = None
        self._size = self._written = 0
        self.reasoned = False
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
        # Gemini adds its own reason after a colon.
        reason = self._finish_reason.lower().partition(":")[0]
        if reason in _FAILED:
            raise Garbled(f"the answer broke off ({reason})")
        if "malformed_function_call" in self._finish_reason.lower() and not self._calls:
            raise BadCall(f"{provider} could not read the model's tool call.")
        calls: dict[str, ToolCall] = {}
        for before, call in zip([None, *self._calls], self._calls, strict=False):
            if not (before and call.echoes(before)):
                own = call.id and call.id not in calls
                call_id = call.id if own else short_id(f"{len(calls)}:{call.id}")
                calls[call_id] = replace(call.whole, id=call_id)
        text, extra = well_formed("".join(self._text)), _cleaned(self._extra)
        message = Message("assistant", text, tuple(calls.values()), provider=provider, extra=extra)
        return Answer(message, _CUTS.get(reason))

    def _add(self, chunk: Any) -> str:
        usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or {}
        if usage.get("prompt_tokens") is not None:
            details = usage.get("prompt_tokens_details") or {}
            cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
            counts = (usage["prompt_tokens"], usage.get("completion_tokens"), cached)
            self._usage = Usage(*map(tokens, counts))
            if (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"):
                self.reasoned = True
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        self._finish_reason = str(choice.get("finish_reason") or self._finish_reason)
        delta = choice.get("delta") or choice.get("message") or {}
        self._size += len(json.dumps(delta, ensure_ascii=False))
        if self._size > _MAX_ANSWER_CHARS:
            raise Garbled("the answer never ends")
        if "delta" not in choice:
            self._finish_reason = self._finish_reason or "stop"
        self._keep_reasoning(delta)
        for position, call in enumerate(delta.get("tool_calls") or ()):
            self._add_call(call if "delta" in choice else call | {"index": position})
        text = _text_of(delta.get("content") or delta.get("refusal") or "")
        self._text.append(text)
        self._written += len(text)
        self.reasoned = self.reasoned or "think>" in text
        return text

    def _keep_reasoning(self, delta: dict[str, Any]) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._written += len(str(thought))
            self.reasoned = True
        for key in REPLAYED:
            value = delta.get(key)
            if key == "reasoning_details" and isinstance(value, list):
                for fragment in value:
                    _merge(self._extra.setdefault(key, []), fragment)
            elif value is not None:
                self._extra[key] = _joined(self._extra.get(key), value)

    def _add_call(self, part: dict[str, Any]) -> None:
        index, call_id = part.get("index"), well_formed(str(part.get("id") or ""))
        function = part.get("function") or {}
        name = str(function.get("name") or "")
        call = next((c for c in reversed(self._calls) if c.index == index), None)
        if call is None or call.is_over_at(name, call_id):
            call = _PartialCall(index, call_id)
            self._calls.append(call)
        call.name = call.name or name
        arguments = "" if function.get("arguments") is None else function["arguments"]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.arguments += text
        self._written += len(name) + len(text)
        for key, value in part.items():
            if key not in ("index", "id", "type", "function") and value is not None:
                call.extra[key] = _cleaned(value)


def _merge(blocks: list[dict[str, Any]], fragment: dict[str, Any]) -> None:
    """A signature is of a block's whole text, which comes in pieces. Encrypted ones come whole."""
    key = _PIECEMEAL.get(fragment.get("type", ""), "")
    text, same = fragment.get(key), ("type", "index")
    # A signature may come late, but text only continues the latest block.
    for block in reversed(blocks[-1:] if text else blocks[-8:]) if key else ():
        if all(block.get(k) == fragment.get(k) for k in same) and not (
            text and block.get("signature")
        ):
            whole = {key: (block.get(key) or "") + (text or "")}
            block.update({k: v for k, v in fragment.items() if v not in (None, "")} | whole)
            return
    blocks.append(fragment)


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def _cleaned(value: Any) -> Any:
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _joined(before: Any, more: Any) -> Any:
    continued = type(more) in (str, list) and type(before) is type(more)
    return before + more if continued else more
