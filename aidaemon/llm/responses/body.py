"""Builds the request body, with the whole conversation in it."""

import re
from collections.abc import Iterator, Set
from typing import Any

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.native.history import parts_of
from aidaemon.llm.wire import Request

Json = dict[str, Any]

# Each model has its own lowest.
_LEAST_EFFORTS = ("none", "minimal", "low")
_BREAKPOINT = "prompt_cache_breakpoint"
_ABOUT_HISTORY = re.compile(
    r"(?i)could not be (verified|decrypted)|\b(rs|msg|fc)_|\]\.(phase|id)\b"
)


def request_body(server: Server, model: str, request: Request, refused: Set[str]) -> Json:
    # Other servers know no such mark, and may not say that it is what they refuse.
    marks = server.name == "openai" and _BREAKPOINT not in refused
    lasting = request.lasting_chars if marks else 0
    body: Json = {
        "model": model,
        "input": [item for message in request.messages for item in _items(message, lasting)],
        "stream": True,
        "store": False,
    }
    if request.tools:
        # Left unsaid, strict is tried, and that makes every optional argument required.
        body["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
    optional: Json = {
        "max_output_tokens": server.max_answer_tokens,
        "include": ["reasoning.encrypted_content"],
        # Calls of one purpose begin alike, so they should reach the same cache.
        "prompt_cache_key": f"aidaemon-{request.purpose}",
    }
    wanted = "none" if request.hurried else server.settings.reasoning_effort
    efforts = (
        _LEAST_EFFORTS[_LEAST_EFFORTS.index(wanted) :] if wanted in _LEAST_EFFORTS else [wanted]
    )
    if effort := next((effort for effort in efforts if f"effort {effort}" not in refused), ""):
        optional["reasoning"] = {"effort": effort}
    return body | {name: value for name, value in optional.items() if name not in refused}


def blamed(body: Json, complaint: str) -> str:
    if _ABOUT_HISTORY.search(complaint):
        return "history"
    for name in (_BREAKPOINT, "prompt_cache_key", "max_output_tokens"):
        if name in complaint:
            return name
    if re.search(r"(?i)encrypted.content|['\"`]include\b", complaint):
        return "include"
    if isinstance(reasoning := body.get("reasoning"), dict):
        effort = reasoning.get("effort")
        if re.search(r"(?i)(unsupported|unknown) parameter: .reasoning(\.effort)?'", complaint):
            return "reasoning"
        if f"'{effort}'" in complaint or re.search(r"(?i)effort|reasoning(?!\.)|think", complaint):
            return f"effort {effort}"
    return ""


def _items(message: Message, lasting: int) -> Iterator[Json]:
    if message.role == "assistant":
        yield from (_item(*part) for part in parts_of(message))
    elif message.role == "tool":
        output = _content(message)
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": output}
    elif message.role == "system" and lasting:
        # Newer models cache only up to a mark, and by themselves mark only the prompt's end.
        texts = filter(None, (message.content[:lasting], message.content[lasting:]))
        mark = {_BREAKPOINT: {"mode": "explicit"}}
        yield {"role": "system", "content": [_text(text) | mark for text in texts]}
    else:
        yield {"role": message.role, "content": _content(message)}


def _item(part: str | ToolCall | None, fields: Json) -> Json:
    if part is None:
        return fields
    if isinstance(part, ToolCall):
        call = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
        return fields | {"type": "function_call", **call}
    if "id" not in fields:
        return fields | {"role": "assistant", "content": part}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    message = {"type": "message", "role": "assistant", "status": "completed", "content": content}
    return fields | message


def _content(message: Message) -> str | list[Json]:
    images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in message.images]
    return [_text(message.content), *images] if images else message.content


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}
