"""Keeps an answer's parts in order, and gives them back to the model that made them.

The record in `Message.extra` holds no second copy of the text or the calls, so what is redacted
or clipped in the message is so in the request too.
"""

import hashlib
import json
import uuid
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.wire import VALID_NAME, mended, short_id


def record(message: Message, model: str, layout: list[dict[str, Any]]) -> dict[str, Any]:
    """Each of `layout` has a `kind`, the format's own `fields` and, for text, its `span`."""
    return {"id": uuid.uuid4().hex, "model": model, "seal": _seal(message), "layout": layout}


def fit_to_send(
    messages: Sequence[Message], key: str, provider: str, model: str, spoiled: Container[str]
) -> list[Message]:
    """Calls get valid, unique ids, and `extra` is the record if that may go back, or empty."""
    fit = []
    used: set[str] = set()
    sent_as: dict[str, str] = {}
    for message in messages:
        kept = message.extra.get(key, {}) if message.provider == provider else {}
        own = kept.get("model") == model and kept["id"] not in spoiled
        calls = []
        for call in message.tool_calls:
            fresh = VALID_NAME.fullmatch(call.id) and call.id not in used
            sent_as[call.id] = call.id if fresh else short_id(f"{len(used)}:{call.id}")
            used.add(sent_as[call.id])
            calls.append(mended(ToolCall(sent_as[call.id], call.name, call.arguments)))
        fit.append(
            replace(
                message,
                tool_calls=tuple(calls),
                tool_call_id=sent_as.get(message.tool_call_id, ""),
                extra=kept if own and kept["seal"] == _seal(message) else {},
            )
        )
    return fit


def parts_of(message: Message) -> Iterator[tuple[str | ToolCall | None, dict[str, Any]]]:
    """Of a message that is fit to send: each text, call or other part, with its own fields."""
    plain = [{"kind": "text", "span": [0, None]}, *({"kind": "call"} for _ in message.tool_calls)]
    calls = iter(message.tool_calls)
    for part in message.extra.get("layout", plain):
        fields = part.get("fields", {})
        if part["kind"] != "text":
            yield next(calls) if part["kind"] == "call" else None, fields
        elif (text := message.content[slice(*part["span"])]).strip():
            yield text, fields


def _seal(message: Message) -> str:
    said = [message.content, *((call.name, call.arguments) for call in message.tool_calls)]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]
