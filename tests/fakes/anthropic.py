"""Anthropic's Messages API: its rules for blocks and thinking, and its prompt cache."""

import json
from dataclasses import dataclass

from tests.fakes.model import Reply
from tests.fakes.native import FakeNative, bad_name, chat_content, pieces

_KEYS = {
    *("model", "max_tokens", "messages", "stream", "system", "tools"),
    *("thinking", "output_config", "metadata"),
}
_THINKING = ("thinking", "redacted_thinking")
_BLOCKS = {
    "user": {
        "text": {"text"},
        "image": {"source"},
        "tool_result": {"tool_use_id", "content"},
    },
    "assistant": {
        "text": {"text"},
        "tool_use": {"id", "name", "input"},
        "server_tool_use": {"id", "name", "input"},
        "thinking": {"thinking", "signature"},
        "redacted_thinking": {"data"},
    },
}
_STOPS = {"length": "max_tokens", "content_filter": "refusal"}
_LOOK_BACK = 20


@dataclass
class Generation:
    thinking: tuple
    efforts: tuple
    # Whether thinking is bound to all that came before it.
    binds: bool = False


LEVELS = ("low", "medium", "high", "xhigh", "max")
OLD = Generation(("enabled", "disabled"), ())
NEW = Generation(("adaptive", "between_tools"), LEVELS, binds=True)
ALWAYS_THINKS = Generation(("adaptive",), LEVELS, binds=True)


class FakeAnthropic(FakeNative):
    route = "/v1/messages"

    def __init__(self):
        super().__init__()
        self.generation = NEW
        # Count the prompt by its size and by the cache, in place of a Reply's usage.
        self.caches = False
        self._cache = set()

    def native_problems(self, body, headers):
        if "anthropic-version" not in headers:
            yield "anthropic-version: header is required"
        if set(body) - _KEYS or "max_tokens" not in body:
            yield f"The body has the keys {set(body)}"
        for tool in body.get("tools", ()):
            if set(tool) - {"cache_control"} != {"name", "description", "input_schema"}:
                yield f"A tool has the keys {set(tool)}"
            if bad_name(tool["name"]) or tool["input_schema"].get("type") != "object":
                yield f"The tool {tool['name']} is invalid"
        if sum("cache_control" in block for block in _flat(body)) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided"
        for block in body.get("system", ()):
            yield from _block_problems(block, "user")
        yield from _message_problems(body["messages"])
        thinking = body.get("thinking", {})
        if thinking.get("type") == "enabled":
            if not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
                yield "thinking.budget_tokens is out of range"
            steps = _turn(body["messages"])
            if steps and steps[0]["content"][0]["type"] not in _THINKING:
                yield "Expected `thinking` or `redacted_thinking`, but found `tool_use`"

    def objections(self, body):
        kind = body.get("thinking", {}).get("type")
        if kind == "disabled" and self.generation is NEW:
            yield 'Send "thinking": {"type": "between_tools"}. Updates come as thinking blocks.'
        if kind and kind not in self.generation.thinking:
            yield (
                f'"thinking.type.{kind}" is not supported for this model. Use '
                '"thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
            )
        effort = body.get("output_config", {}).get("effort")
        if effort and effort not in self.generation.efforts:
            yield "This model does not support the effort parameter."
        for number, message in enumerate(body["messages"]):
            thought = [block for block in message["content"] if block["type"] in _THINKING]
            if thought and thought != self._thought(body, body["messages"][:number]):
                yield f"messages.{number}.content.0: Invalid `signature` in `thinking` block."

    def as_chat(self, body):
        if "system" in body:
            yield {"role": "system", "content": "".join(b["text"] for b in body["system"])}
        for message in body["messages"]:
            results = [block for block in message["content"] if block["type"] == "tool_result"]
            for result in results:
                yield {"role": "tool", "content": _as_chat(result["content"])}
            if rest := message["content"][len(results) :]:
                yield {"role": message["role"], "content": _as_chat(rest)}

    def events(self, reply: Reply, body):
        usage = self._usage(reply, body)
        yield {"type": "message_start", "message": {"content": [], "usage": usage}}
        yield {"type": "ping"}
        off = body.get("thinking", {}).get("type") in ("disabled", "between_tools")
        off = off or (self.generation is OLD and "thinking" not in body)
        blocks = self._thought(body, body["messages"]) if self.thinks and not off else []
        if reply.text:
            blocks.insert(1, {"type": "text", "text": reply.text})
            # Thinking may come between the other blocks, but not after the last.
            blocks.sort(key=lambda block: block["type"] == "text" and not reply.calls)
        for made in reply.calls:
            name, arguments = made["function"]["name"], made["function"]["arguments"]
            blocks.append({"type": "tool_use", "id": made["id"], "name": name, "input": arguments})
        for index, block in enumerate(blocks):
            yield from block_events(index, block)
        if not (reply.broken or reply.stalls):
            reason = _STOPS.get(reply.finish, reply.finish)
            counts = {"output_tokens": reply.usage[1]} if reply.usage else {}
            yield from ending(reason or ("tool_use" if reply.calls else "end_turn"), counts)

    def _thought(self, body, before):
        prefix = self.generation.binds and _unmarked(_flat(body | {"messages": before}))
        signature = self.signed(body["model"], prefix)
        return [
            {"type": "thinking", "thinking": "Let me see 🤔 now.\n", "signature": signature},
            {"type": "redacted_thinking", "data": signature[::-1]},
        ]

    def _usage(self, reply, body):
        if not self.caches:
            return {"input_tokens": reply.usage[0], "output_tokens": 1} if reply.usage else {}
        blocks = _flat(body)
        marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]

        def prefix(end):
            return json.dumps(_unmarked(blocks[:end]))

        def size(end):
            return len(prefix(end)) // 4

        reach = {end for mark in marks for end in range(max(mark - _LOOK_BACK, 0) + 1, mark + 1)}
        read = max((end for end in reach if (body["model"], prefix(end)) in self._cache), default=0)
        self._cache |= {(body["model"], prefix(mark)) for mark in marks}
        written = max(marks, default=0)
        return {
            "cache_read_input_tokens": size(read),
            "cache_creation_input_tokens": size(written) - size(read),
            "input_tokens": size(len(blocks)) - size(written),
        }


def block_events(index, block):
    growing = [name for name in ("text", "thinking", "signature", "input") if name in block]
    empty = {name: {} if name == "input" else "" for name in growing}
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    for name in growing:
        kind, key = ("input_json", "partial_json") if name == "input" else (name, name)
        for piece in [block[name]] if name == "signature" else pieces(block[name]):
            delta = {"type": f"{kind}_delta", key: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def ending(reason, usage=None):
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage or {}}
    yield {"type": "message_stop"}


def _flat(body):
    said = [block for message in body["messages"] for block in message["content"]]
    return [*body.get("tools", ()), *body.get("system", ()), *said]


def _unmarked(blocks):
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]


def _turn(messages):
    """The assistant's messages since the user last spoke."""
    steps = []
    for message in messages:
        if message["role"] == "assistant":
            steps.append(message)
        elif message["content"][-1]["type"] != "tool_result":
            steps = []
    return steps


def _as_chat(blocks):
    sources = [block["source"] for block in blocks if block["type"] == "image"]
    images = [f"data:{source['media_type']};base64,{source['data']}" for source in sources]
    return chat_content("".join(block.get("text", "") for block in blocks), images)


def _message_problems(messages):
    paused = messages[-1]["content"][-1]["type"] == "server_tool_use"
    if messages[0]["role"] != "user" or (messages[-1]["role"] != "user" and not paused):
        yield "The conversation must begin and end with a user message"
    awaited, used = [], set()
    for message in messages:
        blocks = message["content"]
        if set(message) != {"role", "content"} or not blocks:
            yield "A message is empty, or has extra keys"
        if blocks[-1]["type"] in _THINKING:
            yield "The final block in an assistant message cannot be `thinking`"
        answers = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        first = [block["type"] for block in blocks[: len(awaited)]]
        if sorted(answers) != sorted(awaited) or set(first) - {"tool_result"}:
            yield "`tool_use` ids were found without `tool_result` blocks immediately after"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if used & set(awaited) or len(set(awaited)) < len(awaited):
            yield "`tool_use` ids must be unique"
        used |= set(awaited)
        for block in blocks:
            yield from _block_problems(block, message["role"])


def _block_problems(block, role):
    kind = block["type"]
    allowed = {"type"} if kind in _THINKING else {"type", "cache_control"}
    if set(block) - allowed != _BLOCKS[role].get(kind):
        yield f"A {kind} block of the {role} has the keys {set(block)}"
    elif kind == "text" and not block["text"].strip():
        yield "text content blocks must contain non-whitespace text"
    elif kind == "tool_use":
        if bad_name(block["id"]) or bad_name(block["name"]) or not isinstance(block["input"], dict):
            yield f"Invalid tool_use: {block}"
    elif kind == "image":
        if block["source"]["media_type"] not in {
            f"image/{t}" for t in ("jpeg", "png", "gif", "webp")
        }:
            yield "Invalid media_type"
    elif kind == "tool_result":
        for inner in block["content"]:
            yield from _block_problems(inner, role)
