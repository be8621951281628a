"""Reads the events of a message."""

import json
from typing import Any

from aidaemon.core.intake import read_json
from aidaemon.core.trace import Cut
from aidaemon.llm.budget import estimated_tokens, tokens
from aidaemon.llm.native.draft import Draft, Failed, Part
from aidaemon.llm.wire import Answer, Usage

_CUTS: dict[str, Cut] = {"max_tokens": "length", "refusal": "content_filter"}
_PROMPT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Assembly(Draft):
    def __init__(self, key: str, provider: str, model: str, digest: str) -> None:
        super().__init__(key, provider, model)
        self._digest = digest
        self._paused = False
        # Those of each request. A paused answer takes several, and each numbers its blocks anew.
        self._counts: list[dict[str, int]] = [{}]
        # What has come of a block's own fields, by its key in `parts` and then by field.
        self._growing: dict[object, dict[str, list[str]]] = {}

    def read(self, event: Any) -> None:
        if event.get("error"):
            raise Failed(event["error"])
        match event["type"]:
            case "message":
                for index, block in enumerate(event["content"]):
                    self._open(index, block)
                self._end(event["stop_reason"] or "end_turn", event.get("usage"))
            case "message_start":
                # Its count of the answer is not the last word.
                self._count((event["message"].get("usage") or {}) | {"output_tokens": None})
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
                self._count({})
            case "message_delta":
                self._end(event["delta"].get("stop_reason"), event.get("usage"))

    def resume(self) -> list[dict[str, Any]]:
        """If the server paused amid tools of its own, the blocks that it goes on from."""
        if not self._paused:
            return []
        self._paused = self.ended = False
        self._counts.append({})
        return [
            {"type": "text", "text": part.text} if part.kind == "text" else part.fields
            for part in self.parts.values()
            if part.kind == "other" or (part.kind == "text" and part.text.strip())
        ]

    def answer(self, **more: str) -> Answer:
        return super().answer(after=self._digest, **more)

    def _open(self, index: int, block: dict[str, Any]) -> None:
        if block["type"] == "text":
            part = Part("text")
            self.write(part, block["text"])
        elif block["type"] == "tool_use":
            call_id, name = self.kept([str(block["id"]), str(block["name"])])
            part = Part("call", call_id=call_id, name=name)
            if block.get("input"):
                self.write(part, json.dumps(block["input"], ensure_ascii=False))
        else:
            part = Part("other", self.kept(block))
        self.parts[len(self._counts), index] = part

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        key = len(self._counts), index
        part = self.parts[key]
        name = delta["type"].removesuffix("_delta").replace("input_json", "partial_json")
        if (part.kind, name) in (("text", "text"), ("call", "partial_json")):
            self.write(part, delta[name])
        elif part.kind == "other" and name in ("thinking", "signature", "partial_json"):
            pieces = self._growing.setdefault(key, {}).setdefault(name, [])
            pieces.append(self.counted(delta[name]))

    def _end(self, reason: str | None, usage: Any) -> None:
        self._count(usage or {})
        if not reason:
            return
        if reason == "model_context_window_exceeded":
            raise Failed({"type": "request_too_large", "message": "the context window is full"})
        if reason == "schema_enforcement_failed":
            raise Failed("the answer does not fit the schema that was asked for")
        self.ended, self.cut, self._paused = True, _CUTS.get(reason), reason == "pause_turn"
        while self._growing:
            key, grown = self._growing.popitem()
            fields = self.parts[key].fields
            for name, pieces in grown.items():
                if name != "partial_json":
                    fields[name] = self.kept((fields.get(name) or "") + "".join(pieces))
                elif not self.cut:
                    fields["input"] = self.kept(read_json("".join(pieces) or "{}"))

    def _count(self, usage: dict[str, Any]) -> None:
        given = [name for name in (*_PROMPT, "output_tokens") if usage.get(name) is not None]
        self._counts[-1] |= {name: tokens(usage[name]) for name in given}

        def total(*names: str) -> int:
            return sum(counts.get(name, 0) for counts in self._counts for name in names)

        if total(*_PROMPT):
            answer = total("output_tokens") or estimated_tokens(self.written)
            self.usage = Usage(total(*_PROMPT), answer, total("cache_read_input_tokens"))
