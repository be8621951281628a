"""A turn, put in the few plain forms that the small model can follow."""

import re
from collections.abc import Sequence
from itertools import takewhile

from aidaemon.core.messages import Message
from aidaemon.core.text import fenced
from aidaemon.llm.embedded.simple_tools import needs_retelling
from aidaemon.llm.wire import Request

_SENT = re.compile(r"\[Sent ([^\]\n]+)\]\Z")
_SECTION = re.compile(
    r"\n\n## (Active Skill: .*|Also Relevant|Standing Instructions|Known Facts|Instructions .*)\n"
)
_FACT = re.compile(r"^- (.+?): (.*)", re.MULTILINE)
# Outside a code block, such text could lose its lines, or be taken for a tool call.
_NOT_PROSE = re.compile(r"[<{\[]|\n(?!- )")
# A longer message is taken for a text to work on, and is not read twice.
_LONGEST_ORDER_CHARS = 2000


def possible_order(last: Message) -> str:
    """The user's words, if they may call for a tool. The model would act on an aside too."""
    words = last.own_content
    return words if last.role == "user" and len(words) <= _LONGEST_ORDER_CHARS else ""


def results_as_reply(messages: Sequence[Message]) -> str:
    """In its own words, the model gets times wrong and reports failures as done."""
    results = list(takewhile(lambda message: message.role == "tool", reversed(messages)))
    if any(map(needs_retelling, messages[-len(results) - 1].tool_calls)):
        return ""
    texts = (result.content for result in reversed(results))
    return "\n\n".join(fenced(text) if _NOT_PROSE.search(text) else text for text in texts)


def as_question(request: Request) -> list[Message]:
    """With no system message: given rules to follow, the model refuses even to do a sum."""
    system, *chat = request.messages
    asked = max(place for place, message in enumerate(chat) if message.role == "user")
    past = [
        Message(message.role, message.own_content)
        for message in chat[:asked]
        if message.role != "tool" and not message.tool_calls
    ]
    said, *steps = chat[asked:]
    words = said.own_content
    asides = _SENT.sub(r"Today is \1.", said.content.replace(words, "", 1).strip())
    sections = _sentences(system.content[request.lasting_chars :])
    context = [_as_context(step) for step in steps] or [asides, *sections]
    lines = ["Context:", *context, "", f"Question: {words}", "Answer:"]
    return [*past, Message("user", "\n".join(lines))]


def _as_context(step: Message) -> str:
    read = (value for call in step.tool_calls for value in (call.parsed_arguments() or {}).values())
    return f"This is what {', '.join(map(str, read))} says:" if step.tool_calls else step.content


def _sentences(sections: str) -> list[str]:
    before, *parts = _SECTION.split(sections)
    lines = [before.strip()]
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        if title == "Known Facts":
            lines += [f"Your {key} is {value}." for key, value in _FACT.findall(text)]
        elif title != "Also Relevant":
            lines.append(text)
    return list(filter(None, lines))
