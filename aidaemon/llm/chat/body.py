"""Builds the request body in the plainest form that every server accepts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.chat.assembly import REPLAYED
from aidaemon.llm.chat.dialect import Dialect
from aidaemon.llm.chat.thinking import merged, with_thinking
from aidaemon.llm.wire import Request, mended, short_id

_STRICT_ID = re.compile(r"[A-Za-z0-9]{9}")
_CACHED = {"cache_control": {"type": "ephemeral"}}


def request_body(request: Request, server: Server, model: str, dialect: Dialect) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": model,
        "messages": wire_messages(request.messages, server.name, dialect),
        "stream": True,
    }
    # Writing to the cache costs extra, which is lost on a call that no other follows.
    if dialect.cache_marks and (request.tools or request.lasting_chars):
        _mark_for_cache(body["messages"], request.lasting_chars)
    if request.tools:
        tools = map(_taking_nulls, request.tools) if dialect.nullable else request.tools
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    if dialect.token_limit:
        body[dialect.token_limit] = server.max_answer_tokens
    if dialect.stream_options:
        body["stream_options"] = {"include_usage": True}
    return merged(body, with_thinking(server, request, dialect))


def _mark_for_cache(messages: list[dict[str, Any]], lasting_chars: int) -> None:
    """Claude caches only up to a mark: what lasts, the whole system message, and everything."""
    first, last = messages[0], messages[-1]
    if first["role"] == "system":
        parts = (first["content"][:lasting_chars], first["content"][lasting_chars:])
        first["content"] = [{"type": "text", "text": p} | _CACHED for p in parts if p.strip()]
    if isinstance(last["content"], str):
        last["content"] = [{"type": "text", "text": last["content"]}]
    if last["content"][0]["text"]:
        last["content"][0] |= _CACHED


def _taking_nulls(tool: dict[str, Any]) -> dict[str, Any]:
    """Models send null for what they mean to leave out, and Groq holds them to the schema."""
    return tool | {"parameters": _nullable_within(tool["parameters"])}


def _nullable_within(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    if "items" in schema:
        schema = schema | {"items": _nullable_within(schema["items"])}
    if not isinstance(schema.get("properties"), dict):
        return schema
    required = schema.get("required")
    fields = {
        name: field if isinstance(required, list) and name in required else _nullable(field)
        for name, field in ((n, _nullable_within(f)) for n, f in schema["properties"].items())
    }
    return schema | {"properties": fields}


def _nullable(field: Any) -> Any:
    if not isinstance(field, dict):
        return field
    field = field | {"type": [field["type"]]} if isinstance(field.get("type"), str) else field
    nulls = {"type": "null", "enum": None, "anyOf": {"type": "null"}}
    return field | {
        key: [*field[key], null]
        for key, null in nulls.items()
        if isinstance(field.get(key), list) and null not in field[key]
    }


def wire_messages(
    messages: Sequence[Message], provider: str, dialect: Dialect
) -> list[dict[str, Any]]:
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
        if own:
            # The provider's earlier turns may have come by another API.
            entry |= {key: message.extra[key] for key in REPLAYED if key in message.extra}
        if dialect.wants_reasoning and message.role == "assistant":
            entry["reasoning_content"] = entry.get("reasoning_content") or " "
        wire.append(entry)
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
    valid = mended(call)
    function = {"name": valid.name, "arguments": valid.arguments}
    return (call.extra if own else {}) | {"id": call_id, "type": "function", "function": function}
