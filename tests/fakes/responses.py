"""OpenAI's Responses API, for a client that may store nothing there."""

import itertools
import json

from tests.fakes.model import Reply
from tests.fakes.native import FakeNative, bad_name, chat_content, pieces

_KEYS = {
    *("model", "input", "stream", "store", "tools", "include", "max_output_tokens"),
    *("prompt_cache_key", "reasoning", "metadata"),
}
_ITEMS = {
    "message": ({"role", "content"}, {"type", "id", "status", "phase"}),
    "reasoning": ({"type", "id", "summary", "encrypted_content"}, set()),
    "function_call": ({"type", "call_id", "name", "arguments"}, {"id"}),
    "function_call_output": ({"type", "call_id", "output"}, set()),
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class FakeResponses(FakeNative):
    route = "/v1/responses"

    def __init__(self):
        super().__init__()
        # With none, it is a model that does not reason.
        self.efforts = ("none", "low", "medium", "high")
        self.takes_breakpoints = False
        self.cached_tokens = 0
        self._numbers = itertools.count(1)

    def native_problems(self, body, headers):
        if unknown := set(body) - _KEYS:
            yield f"Unknown parameter: {unknown}"
        if body.get("store") is not False:
            yield "The conversation would be stored"
        for tool in body.get("tools", ()):
            if set(tool) != {"type", "name", "description", "parameters", "strict"}:
                yield f"A tool has the keys {set(tool)}"
            if tool["strict"] or bad_name(tool["name"]):
                yield f"Invalid schema for function {tool['name']}"
        awaited, used = set(), set()
        for before, item in itertools.pairwise([{}, *body["input"]]):
            yield from _item_problems(item)
            # The id of an item that followed reasoning ends in the id of that.
            tied = item.get("id", "").partition("-after-")[2]
            if tied and before.get("id") != tied:
                yield f"Item {item['id']} was provided without its required reasoning item"
            if before.get("type") == "reasoning" and tied != before["id"]:
                yield f"Item {before['id']} was provided without its required following item"
            if item.get("type") == "function_call":
                if item["call_id"] in used:
                    yield "Duplicate call_id"
                used.add(item["call_id"])
                awaited.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                if item["call_id"] not in awaited:
                    yield "No tool call found for function call output"
                awaited.discard(item["call_id"])
        if awaited:
            yield f"No tool output found for function call {awaited}"

    def objections(self, body):
        effort = body.get("reasoning", {}).get("effort")
        if not self.efforts and "include" in body:
            yield "Encrypted content is not supported with this model."
        if effort and not self.efforts:
            yield "Unsupported parameter: 'reasoning.effort' is not supported with this model."
        if effort and effort not in self.efforts:
            listed = ", ".join(map(repr, self.efforts))
            yield f"Unsupported value: '{effort}' is not supported. Supported values are: {listed}."
        if not self.takes_breakpoints and "prompt_cache_breakpoint" in json.dumps(body["input"]):
            yield "prompt_cache_breakpoint is not supported on this model"
        for item in body["input"]:
            expected = self.signed(body["model"], item.get("id"))
            if item.get("encrypted_content", expected) != expected:
                yield f"The encrypted content for item {item['id']} could not be verified."

    def as_chat(self, body):
        for item in body["input"]:
            if content := item.get("output") or item.get("content"):
                if not isinstance(content, str):
                    images = [part["image_url"] for part in content if "image_url" in part]
                    content = chat_content("".join(p.get("text", "") for p in content), images)
                yield {"role": item.get("role", "tool"), "content": content}

    def events(self, reply: Reply, body):
        yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
        items = self._output(reply, body)
        for index, item in enumerate(items):
            yield from item_events(index, item)
        if reply.broken or reply.stalls:
            return
        status = "incomplete" if reply.finish in _INCOMPLETE else "completed"
        response = {"status": status, "output": items, "error": None, "usage": None}
        if status == "incomplete":
            response["incomplete_details"] = {"reason": _INCOMPLETE[reply.finish]}
        if reply.usage:
            response["usage"] = {
                "input_tokens": reply.usage[0],
                "output_tokens": reply.usage[1],
                "input_tokens_details": {"cached_tokens": self.cached_tokens},
            }
        yield {"type": f"response.{status}", "response": response}

    def _output(self, reply, body):
        number, items = next(self._numbers), []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            phase = "commentary" if reply.calls else "final_answer"
            message = {"type": "message", "role": "assistant", "phase": phase, "content": content}
            items.append(message | {"id": f"msg_{number}"})
        for position, made in enumerate(reply.calls):
            ids = {"id": f"fc_{number}_{position}", "call_id": made["id"]}
            items.append({"type": "function_call", **ids, **made["function"]})
        if self.thinks and body.get("reasoning", {}).get("effort") != "none":
            thought = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
            if "reasoning.encrypted_content" in body.get("include", ()):
                thought["encrypted_content"] = self.signed(body["model"], thought["id"])
            items.insert(0, thought)
            for item in items[1:2]:
                item["id"] += f"-after-{thought['id']}"
        return [item | {"status": "completed"} for item in items]


def item_events(index, item):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": index, **fields}

    blanks = {"content": [], "arguments": "", "encrypted_content": "unfinished"}
    yield event("output_item.added", item={k: blanks.get(k, v) for k, v in item.items()})
    for part in item.get("content", ()):
        for piece in pieces(part.get("text") or part["refusal"]):
            yield event(f"{part['type']}.delta", delta=piece)
    for piece in pieces(item.get("arguments", "")):
        yield event("function_call_arguments.delta", delta=piece)
    yield event("output_item.done", item=item)


def _item_problems(item):
    kind = item.get("type", "message")
    required, optional = _ITEMS[kind]
    if not required <= set(item) <= required | optional:
        yield f"A {kind} item has the keys {set(item)}"
    if "call_id" in item and not 0 < len(item["call_id"]) <= 64:
        yield "Invalid call_id"
    if kind == "function_call" and bad_name(item["name"]):
        yield "Invalid name"
    content = item.get("content") or item.get("output")
    allowed = ("output_text",) if item.get("role") == "assistant" else ("input_text", "input_image")
    if isinstance(content, list) and any(part["type"] not in allowed for part in content):
        yield f"Invalid value. Supported values are: {allowed}"
