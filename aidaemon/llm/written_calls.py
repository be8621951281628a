"""Tool calls that a model wrote into its text, because the server did not recognise them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aidaemon.core.intake import MAX_VALUES, read_json
from aidaemon.core.messages import ToolCall
from aidaemon.core.text import CODE, well_formed
from aidaemon.llm.wire import Request, short_id

# How each family of models starts a call.
MARKS = (
    *("<tool_call>", "<tool_calls>", "<function=", "<function_calls>", "<invoke name="),
    *("[TOOL_CALLS]", "<|python_tag|>", "<|tool_call", "<|start|>", "<|channel|>"),
    *("<\uff5ctool\u2581call", "<\uff5cDSML\uff5c"),
)
_MARK = re.compile(f"{CODE.pattern}|(?P<mark>{'|'.join(map(re.escape, MARKS))})", re.DOTALL)
_BARE = re.compile(r'(\[\s*)?\{\s*"(name|type|function)"|\[[\w-]+\(')
_SENTENCE_END = re.compile(r"(\A|\n|[.!?\u3002]) *\Z|:\Z")
_CALL_END = re.compile(r"[>}\]]\Z")
_LAYOUT = re.compile(r"(?:\\[nrt]|\W)++")
# What stands around and between calls, and between a call's name and its arguments.
_FILLER = re.compile(
    r"(?:[\s;,]|```(?:json)?|\[TOOL_CALLS\]|\[ARGS\]|</?(?:tool_calls?|function_calls)>|</function>"
    r"|function(?=<\uff5c)|<[|\uff5c][^<>]{1,40}>(?:(?:assistant|commentary|json)\b)?|json\b)*+"
)
_NAME = re.compile(r"(?:<function=|to=)?(?:functions\.)?([\w-]{1,64})(?::\d+)?>?")
_XML_CALL = re.compile(
    r'<(function|invoke)(?:=| name=")([\w-]{1,64})"?>\s*(?=<)(.*?)</\1>', re.DOTALL
)
_XML_ARGUMENT = re.compile(
    r'\s*<parameter(?:=| name=")([\w-]+)[^<>]*>\n?(.*?)\n?</parameter>\s*', re.DOTALL
)


@dataclass(frozen=True)
class Written:
    # What the model said first.
    before: str
    # Empty unless they are all that it said, and can be read beyond doubt.
    calls: tuple[ToolCall, ...] = ()


def written_in(text: str, request: Request) -> Written | None:
    """None if the text is no attempt at a call, though it may quote one."""
    if not request.tools:
        return None
    bare = _BARE.match(text)
    start = 0 if bare else next((m.start() for m in _MARK.finditer(text) if m["mark"]), None)
    if start is None:
        return None
    before, rest = text[:start], text[start:]
    if _is_quoted(rest, request):
        return None
    offered = [tool["name"] for tool in request.tools]
    calls = read_calls(rest, request.tools)
    if bare:
        if calls:
            return Written("", calls) if all(call.name in offered for call in calls) else None
        names = "|".join(map(re.escape, offered))
        attempt = rf'[\[\s]*\{{\s*"name":\s*"({names})",\s*"(arguments|parameters)"|\[({names})\('
        return Written("") if re.match(attempt, rest) and _CALL_END.search(rest) else None
    if not calls and not any(name in rest[:200] for name in offered):
        return None
    if not before:
        return Written("", calls)
    # It may be an example, so it is never run.
    leads_to_it = _SENTENCE_END.search(before[-80:]) and not before.endswith("\n    ")
    return Written(before.rstrip()) if leads_to_it and _CALL_END.search(rest) else None


def read_calls(text: str, tools: Sequence[dict[str, Any]]) -> tuple[ToolCall, ...]:
    """Nothing, unless the whole text is calls."""
    if len(text) > MAX_VALUES:
        return ()
    text = re.sub("(</?)\uff5cDSML\uff5c", r"\1", text)
    found: list[tuple[str, Any]] = []
    at = 0
    try:
        while (at := _past_filler(text, at)) < len(text):
            if xml := _XML_CALL.match(text, at):
                found.append((xml[2], _xml_arguments(xml[2], xml[3], tools)))
                at = xml.end()
            elif name := _NAME.match(text, at):
                arguments, at = json.JSONDecoder().raw_decode(text, _past_filler(text, name.end()))
                found.append((name[1], arguments))
            else:
                value, at = json.JSONDecoder().raw_decode(text, at)
                found += map(_json_call, value if isinstance(value, list) else [value])
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return ()
    if not all(isinstance(name, str) and isinstance(given, dict) for name, given in found):
        return ()
    return tuple(
        ToolCall(short_id(f"{n}:{name}:{given!a}"), well_formed(name), json.dumps(given))
        for n, (name, given) in enumerate(found)
    )


def _is_quoted(text: str, request: Request) -> bool:
    """Whatever the spacing and the quotes, since a model may be asked to tidy or to extract it."""
    letters = _LAYOUT.sub("", text)
    given = (message.content for message in request.messages if message.role != "assistant")
    return any(letters in _LAYOUT.sub("", content) for content in given)


def _past_filler(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def _json_call(value: Any) -> tuple[str, Any]:
    call = value.get("function", value)
    if "description" in call:
        raise ValueError("it describes a tool")
    arguments = call["arguments" if "arguments" in call else "parameters"]
    return call["name"], read_json(arguments) if isinstance(arguments, str) else arguments


def _xml_arguments(name: str, text: str, tools: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Values are not quoted, so only the tool's schema tells the number 7 from the text."""
    schema: dict[str, Any] = next((t["parameters"] for t in tools if t["name"] == name), {})
    arguments, at = {}, 0
    while at < len(text):
        if not (argument := _XML_ARGUMENT.match(text, at)):
            raise ValueError("it is not a list of arguments")
        key, value, at = argument[1], argument[2], argument.end()
        kind = schema.get("properties", {}).get(key, {}).get("type", "string")
        arguments[key] = value if "string" in kind else read_json(value)
    return arguments
