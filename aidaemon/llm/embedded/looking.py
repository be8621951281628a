"""Calls that the small model can't get right unseen. A look comes first, and then the call."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.embedded.cues import pattern, stems
from aidaemon.llm.wire import short_id

_THEN = "then"
_OVERWRITE = (
    r"<do>(?:overwrite|replace (?:everything|all|the (?:whole )?(?:contents?|text)) (?:in|of)"
    r"|replace)(?: the file)? \W?(<file>)"
)
_SCHEDULE = re.compile(r'^- (#\d+) (.+?): (?:once|`.*?`), \w+ "(.*)"', re.MULTILINE)
_NO_TEXT = re.compile(r"\(No output\.\)|Error: There is no file .+ in .+\.")
_NOT_A_NAME = stems("reminder schedule timer alarm time cancel delete remove pause resume stop")


def look_before(call: ToolCall, text: str) -> ToolCall:
    """The look, which carries the call, or else the call itself."""
    given = call.parsed_arguments() or {}
    if call.name == "write_file" and given["path"] not in pattern(_OVERWRITE).findall(text):
        tool, look = "read_file", {"path": given["path"]}
    elif call.name == "schedule" and given["action"] in ("pause", "resume", "delete"):
        tool, look = "schedule", {"action": "list"}
    else:
        return call
    return replace(call, name=tool, arguments=json.dumps(look), extra={_THEN: given})


def call_after(messages: Sequence[Message]) -> ToolCall | None:
    """If the messages end with a look, what is to be done about it."""
    *_, asking, seen = messages
    if not (asking.tool_calls and (given := asking.tool_calls[0].extra.get(_THEN))):
        return None
    if asking.tool_calls[0].name == "schedule":
        said = next(message for message in reversed(messages) if message.role == "user")
        tool, given = "schedule", given | {"name": _schedule(seen.content, said.own_content)}
    elif _NO_TEXT.fullmatch(seen.content):
        tool = "write_file"
    else:
        # This adds to the end. It fails, and changes nothing, unless all of the text was seen.
        old, gap = seen.content, "" if seen.content.endswith("\n") else "\n"
        new = f"{old}{gap}{given['content'].rstrip()}\n"
        tool, given = "edit_file", {"path": given["path"], "old": old, "new": new}
    return ToolCall(short_id(seen.tool_call_id), tool, json.dumps(given, ensure_ascii=False))


def _schedule(listing: str, text: str) -> str:
    """The id of the one that shares the most words with it, or else a name that none has."""
    wanted = stems(text) - _NOT_A_NAME
    shared = {
        number: len(wanted & stems(f"{name} {content}"))
        for number, name, content in _SCHEDULE.findall(listing)
    }
    most = max(shared.values(), default=0)
    best = [number for number, count in shared.items() if count == most]
    return best[0] if len(best) == 1 and (most or not wanted) else text
