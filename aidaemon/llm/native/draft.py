"""Puts together an answer that comes in parts, and checks it before anything is stored."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.text import well_formed
from aidaemon.core.trace import Cut
from aidaemon.llm.failures import Garbled
from aidaemon.llm.native.history import record
from aidaemon.llm.wire import Answer, Piece, Usage

_MAX_CHARS = 8_000_000
_MAX_PARTS = 10_000
_BETWEEN_TEXTS = "\n\n"


class Failed(Exception):
    """The server reported an error within its answer. The argument is that error."""


@dataclass
class Part:
    # One that is "other", such as reasoning, means nothing to us.
    kind: Literal["text", "call", "other"]
    # What must go back with it.
    fields: dict[str, Any] = field(default_factory=dict)
    call_id: str = ""
    name: str = ""
    # Of its text, or its arguments.
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return well_formed("".join(self.pieces))


class Draft(ABC):
    def __init__(self, key: str, provider: str, model: str) -> None:
        self._key, self._provider, self._model = key, provider, model
        self.parts: dict[object, Part] = {}
        self.usage: Usage | None = None
        self.ended = False
        self.cut: Cut | None = None
        self.written = 0
        self._size = 0
        self._has_text = False
        self._unshown = ""

    @abstractmethod
    def read(self, event: Any) -> None:
        """Take an event of the stream, or a whole answer."""

    def add(self, event: Any) -> Piece:
        try:
            self.read(event)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise Garbled(f"the answer is not in the format of the {self._key} API") from error
        if self._size > _MAX_CHARS or len(self.parts) > _MAX_PARTS:
            raise Garbled("the answer never ends")
        shown, self._unshown = self._unshown, ""
        return Piece(shown, self.written, self.usage)

    def kept(self, value: Any) -> Any:
        """A copy that can be stored, which counts towards the answer's size."""
        text = well_formed(json.dumps(value, ensure_ascii=False))
        self._size += len(text)
        return json.loads(text)

    def counted(self, text: Any) -> str:
        if not isinstance(text, str):
            raise TypeError("that is no text")
        self.written += len(text)
        self._size += len(text)
        return text

    def write(self, part: Part, text: Any) -> None:
        if not self.counted(text):
            return
        if part.kind == "text":
            self._unshown += _BETWEEN_TEXTS + text if self._has_text and not part.pieces else text
            self._has_text = True
        part.pieces.append(text)

    def answer(self, **more: str) -> Answer:
        """`more` goes into the record of its parts."""
        if not self.ended:
            raise Garbled(f"the answer broke off, or is not from the {self._key} API")
        parts = [part for part in self.parts.values() if part.kind != "text" or part.pieces]
        if self.cut == "content_filter":
            parts = [part for part in parts if part.kind == "text"]
        # Neither API takes back reasoning that led to nothing.
        while parts and parts[-1].kind != "call" and not parts[-1].text.strip():
            parts.pop()
        if self.cut and parts and parts[-1].kind == "call" and not parts[-1].pieces:
            # Or it would pass for a whole call with no arguments.
            parts[-1].pieces.append("{")
        whole = _BETWEEN_TEXTS.join(part.text for part in parts if part.kind == "text")
        calls, layout, start = [], [], len(whole.lstrip()) - len(whole)
        for part in parts:
            entry: dict[str, Any] = {"kind": part.kind, "fields": part.fields}
            if part.kind == "text":
                end = start + len(part.text)
                entry["span"] = [max(start, 0), max(end, 0)]
                start = end + len(_BETWEEN_TEXTS)
            elif part.kind == "call":
                calls.append(ToolCall(part.call_id, part.name, part.text or "{}"))
            layout.append(entry)
        message = Message("assistant", whole.strip(), tuple(calls), provider=self._provider)
        if any(part.fields for part in parts):
            extra = {self._key: record(message, self._model, layout) | more}
            message = replace(message, extra=extra)
        return Answer(message, self.cut)
