"""Reads the events of a response."""

from typing import Any

from aidaemon.llm.budget import tokens
from aidaemon.llm.native.draft import Draft, Failed, Part
from aidaemon.llm.wire import Usage


class Assembly(Draft):
    def __init__(self, key: str, provider: str, model: str) -> None:
        super().__init__(key, provider, model)
        self._any_done = False

    def read(self, event: Any) -> None:
        if "type" not in event:
            self._end(event)
            return
        match event["type"].removeprefix("response."):
            case "error":
                raise Failed(event)
            case "output_item.added":
                self._part(event["output_index"], event["item"])
            case "output_text.delta" | "refusal.delta":
                self.write(self._part(event["output_index"], {"type": "message"}), event["delta"])
            case "function_call_arguments.delta":
                self.write(self.parts[event["output_index"]], event["delta"])
            case "reasoning_text.delta" | "reasoning_summary_text.delta":
                self.counted(event["delta"])
            case "output_item.done":
                self._any_done = True
                self._finish(event["output_index"], event["item"])
            case "completed" | "incomplete" | "failed" as status:
                self._end(event["response"] | {"status": status})

    def _part(self, index: int, item: dict[str, Any]) -> Part:
        if index not in self.parts:
            if item["type"] == "function_call":
                call_id, name = self.kept([str(item.get("call_id") or ""), str(item["name"])])
                self.parts[index] = Part("call", call_id=call_id, name=name)
            else:
                self.parts[index] = Part("text" if item["type"] == "message" else "other")
        return self.parts[index]

    def _finish(self, index: int, item: dict[str, Any]) -> None:
        """Only now is an item's encrypted content whole."""
        part = self._part(index, item)
        names = item.keys() - {"status"} if part.kind == "other" else ("id", "phase")
        part.fields = self.kept({k: v for k, v in item.items() if k in names and v is not None})
        if part.pieces:
            return
        if part.kind == "call":
            self.write(part, item.get("arguments") or "")
        elif part.kind == "text":
            for content in item["content"]:
                self.write(part, content.get("text") or content.get("refusal") or "")

    def _end(self, response: dict[str, Any]) -> None:
        usage = response.get("usage") or {}
        if usage.get("input_tokens"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            counts = (usage["input_tokens"], usage.get("output_tokens"), cached)
            self.usage = Usage(*map(tokens, counts))
        if response["status"] not in ("completed", "incomplete"):
            raise Failed(response.get("error") or "the response failed")
        if not self._any_done:
            for index, item in enumerate(response.get("output") or ()):
                self._finish(index, item)
        if response["status"] == "incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            self.cut = "content_filter" if reason == "content_filter" else "length"
        self.ended = True
        self._untie()

    def _untie(self) -> None:
        """An id ties an item to its reasoning, and goes back only if all of that can.

        Nothing is stored, so the server could not look up reasoning that it sent no content of.
        """
        others = [part.fields for part in self.parts.values() if part.kind == "other"]
        whole = others and all(map(_stands_alone, others)) and self.cut != "content_filter"
        if not whole:
            self.parts = {n: part for n, part in self.parts.items() if part.kind != "other"}
            for part in self.parts.values():
                part.fields.pop("id", None)


def _stands_alone(item: dict[str, Any]) -> bool:
    if item.get("type") == "reasoning":
        return bool(item.get("encrypted_content") or item.get("content"))
    return bool(item)
