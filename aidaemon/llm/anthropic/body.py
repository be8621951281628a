"""Builds the request body: its blocks, its cache marks, and how much the model thinks."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import Any

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.native.history import parts_of
from aidaemon.llm.wire import Request

Json = dict[str, Any]

_LEAST_BUDGET = 1024
# For the models that are told how many tokens to think for. Higher levels get all they can.
_BUDGETS = {"low": _LEAST_BUDGET, "medium": 4096, "high": 16_384}
_ABOUT_HISTORY = re.compile(r"signature|messages\.\d.*thinking|thinking.* cannot be modified")


def request_body(
    server: Server, model: str, request: Request, refused: Set[str]
) -> tuple[Json, str]:
    """Also gives a digest of the prompt, to which the answer's thinking will be bound."""
    prompt = "\n\n".join(m.content for m in request.messages if m.role == "system")
    system = _texts(prompt[: request.lasting_chars], prompt[request.lasting_chars :])
    tools = [
        {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
        for t in request.tools
    ]
    said = [message for message in request.messages if message.role != "system"]
    # What comes after the user's last words is the turn under way.
    begun = max((n for n, message in enumerate(said) if message.role == "user"), default=0)
    messages, digest = _messages(said, begun, [tools, system])
    # Writing to the cache costs extra, and only a conversation comes back to read it.
    if request.purpose == "answer" and "cache_control" not in refused:
        _mark(tools, system, messages)
    body: Json = {
        "model": model,
        "max_tokens": server.max_answer_tokens,
        "messages": messages,
        "stream": True,
    }
    body |= {name: value for name, value in (("system", system), ("tools", tools)) if value}
    effort = "none" if request.hurried else server.settings.reasoning_effort
    if effort:
        body |= _thinking(effort, server.max_answer_tokens, said[begun + 1 :], refused)
    return body, digest


def blamed(body: Json, complaint: str) -> str:
    if "cache_control" in complaint:
        return "cache_control"
    if _ABOUT_HISTORY.search(complaint):
        return "history"
    thinking, output = body.get("thinking"), body.get("output_config")
    if isinstance(thinking, dict) and "thinking" in complaint.lower():
        return f"thinking {thinking.get('type')}"
    if isinstance(output, dict) and re.search("effort|output_config", complaint):
        return f"effort {output.get('effort')}"
    return ""


def _thinking(effort: str, max_tokens: int, steps: Sequence[Message], refused: Set[str]) -> Json:
    """Each model takes its own few of these, so the first that it has not refused is sent."""
    level = "low" if effort in ("none", "minimal") else effort
    ways: list[Json] = [{"type": "adaptive"}]
    budget = min(_BUDGETS.get(level, max_tokens), max_tokens // 2)
    if effort == "none":
        ways = [{"type": "disabled"}, {"type": "between_tools"}]
    # With a budget, thinking can't begin in the middle of a turn.
    elif budget >= _LEAST_BUDGET and (not steps or steps[0].extra):
        ways.append({"type": "enabled", "budget_tokens": budget})
    way = next((way for way in ways if f"thinking {way['type']}" not in refused), None)
    options: Json = {"thinking": way} if way else {}
    if f"effort {level}" not in refused:
        options["output_config"] = {"effort": level}
    return options


def _messages(said: Sequence[Message], begun: int, before: object) -> tuple[list[Json], str]:
    """Newer models refuse thinking once anything before it has changed.

    That of earlier turns is then left out. The turn under way needs its own, so the server is
    left to judge that.
    """
    digest = hashlib.sha256(json.dumps(before).encode())
    sent: list[tuple[str, list[Json]]] = []
    for position, message in enumerate(said):
        if position < begun and message.extra.get("after") != digest.hexdigest():
            message = replace(message, extra={})
        role = "assistant" if message.role == "assistant" else "user"
        sent.append((role, _blocks(message) or _texts("(Nothing.)")))
        digest.update(json.dumps(sent[-1]).encode())
    # All the results of one message's calls must come in the next.
    runs = itertools.groupby(sent, lambda entry: entry[0])
    messages = [{"role": role, "content": [b for _, bs in run for b in bs]} for role, run in runs]
    return messages, digest.hexdigest()


def _blocks(message: Message) -> list[Json]:
    if message.role == "assistant":
        return [_block(*part) for part in parts_of(message)]
    content = [*_images(message.images), *_texts(message.content)]
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content}]
    return content


def _block(part: str | ToolCall | None, fields: Json) -> Json:
    if isinstance(part, ToolCall):
        arguments = part.parsed_arguments()
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
    return {"type": "text", "text": part} if part else fields


def _texts(*texts: str) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts if text.strip()]


def _images(urls: Iterable[str]) -> Iterable[Json]:
    for url in urls:
        kind, _, data = url.removeprefix("data:").partition(";base64,")
        yield {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _mark(tools: list[Json], system: list[Json], messages: list[Json]) -> None:
    """A mark caches all before it, in the order tools, system, messages. Four are allowed.

    Two go to the lasting start and the end of the system message, or without such a start to
    the tools. One goes to the end. The last goes where the request before this one ended, since
    the server looks only 20 blocks back from a mark, and one step may add more.
    """
    ends = [message["content"][-1] for message in messages if message["role"] == "user"]
    for block in [*tools[-1:], *system][-2:] + ends[-2:]:
        block["cache_control"] = {"type": "ephemeral"}
