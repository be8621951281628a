"""A turn, put in the few plain forms that the small model can follow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from aidaemon.core.messages import Message
from aidaemon.core.text import fenced
from aidaemon.llm.embedded import facts
from aidaemon.llm.embedded.checks import Said
from aidaemon.llm.embedded.cues import has, pattern, stems
from aidaemon.llm.embedded.simple_tools import Menu, needs_retelling
from aidaemon.llm.wire import Request

_SENT = re.compile(r"\[Sent ([^\]\n]+)\]\Z")
_SECTION = re.compile(
    r"\n\n## (Active Skill: .*|Also Relevant|Standing Instructions|Known Facts|Instructions .*)\n"
)
_SKILL = "Active Skill: "
_PERSONA = re.compile(r"(.*?)\n\nSay so when you don't know", re.DOTALL)
_MORE_FACTS = re.compile(r"^\[More Known Facts:\n(.*?)\]$", re.DOTALL | re.MULTILINE)
_RECALLED = re.compile(r"^User: (.*?)\]?$", re.MULTILINE)
_RULE = re.compile(r"^- .+?: (.*)", re.MULTILINE)
# Outside a code block, such text could lose its lines, or be taken for a tool call.
_NOT_PROSE = re.compile(r"[<{\[]|\n(?!- )")
# A longer message is taken for a text to work on, and is not read twice.
_LONGEST_ORDER_CHARS = 2000
_ABOUT_NOW = r"\b(today|tomorrow|yesterday|now|date|time is|(what|which) (day|month|year|time))\b"
_ASKS_FOR_A_FACT = (
    r"\babout me\W*$|\b(wh\w+('s| is| are)?|know|remember|tell me) my\b"
    r"|(?<!how )\b(am|do|did|was) i\b"
)
_REMEMBERED = re.compile(r"Remembered .+? / (.+)\.")
_SHOWING = stems("read show open print display content say says back now file text whats")
_JUST_READING = r"<do>(read|show|open|print|send|attach|summari[sz]e)( me)? \K(it|that|the file)\b"


@dataclass(frozen=True)
class Scene:
    """A request, taken apart again."""

    persona: str
    # The text before the first section has the title "".
    sections: dict[str, str]
    past: list[Message]
    words: str
    asides: str
    steps: list[Message]

    @classmethod
    def of(cls, request: Request) -> "Scene":
        system, *chat = request.messages
        asked = max(place for place, message in enumerate(chat) if message.role == "user")
        past = [
            Message(message.role, message.own_content)
            for message in chat[:asked]
            if message.role != "tool" and not message.tool_calls
        ]
        said, *steps = chat[asked:]
        parts = ["", *_SECTION.split(system.content[request.lasting_chars :])]
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        persona = _PERSONA.match(system.content[: request.lasting_chars])
        asides = said.content.replace(said.own_content, "", 1).strip()
        return cls(persona[1] if persona else "", sections, past, said.own_content, asides, steps)

    @property
    def skill(self) -> str:
        """One alone, since of several the model copies out any. By choice, one that is named."""
        return next(iter(self.skills(named=True) or self.skills(named=False)), "")

    def skills(self, named: bool) -> list[str]:
        return [
            text
            for title, text in self.sections.items()
            if title.startswith(_SKILL)
            and (not named or stems(title.removeprefix(_SKILL)) & stems(self.words))
        ]

    @property
    def known(self) -> list[facts.Fact]:
        lists = [self.sections.get("Known Facts", ""), *_MORE_FACTS.findall(self.asides)]
        return facts.listed_in("\n".join(lists))


def menu(request: Request) -> Menu:
    """For the user's words, if they may call for a tool. The model would act on an aside too."""
    scene = Scene.of(request)
    if scene.steps or len(text := scene.words) > _LONGEST_ORDER_CHARS:
        return Menu((), Said(""))
    earlier = [name for said in scene.past[-2:] for name in pattern("<file>").findall(said.content)]
    if earlier and not has("<file>", text):
        text = pattern(_JUST_READING).sub(earlier[-1], text)
    if scene.past and (saved := _REMEMBERED.fullmatch(scene.past[-1].content)):
        text = pattern(r"^.{0,12}\bi meant ").sub(lambda _: f"Actually my {saved[1]} is ", text)
    return Menu(request.tools, Said(text, scene.known, bool(scene.skills(named=True))))


def results_as_reply(messages: Sequence[Message]) -> str:
    """In its own words, the model gets times wrong and reports failures as done."""
    results = list(takewhile(lambda message: message.role == "tool", reversed(messages)))
    said = next(message for message in reversed(messages) if message.role == "user").own_content
    is_shown = stems(pattern("<file>").sub("", said)) <= _SHOWING and has("<file>|<do>read", said)
    if not is_shown and any(map(needs_retelling, messages[-len(results) - 1].tool_calls)):
        return ""
    texts = (result.content for result in reversed(results))
    return "\n\n".join(fenced(text) if _NOT_PROSE.search(text) else text for text in texts)


def as_question(request: Request) -> list[Message]:
    """With only what bears on the message: the model makes an answer of whatever it is shown.

    The last message may be the first words of the answer, which keep the model from refusing.
    """
    scene = Scene.of(request)
    words = pattern(r"^remind me (?=wh|how)").sub("", scene.words)
    asks, opening = has("<question>", words), ""
    if scene.steps:
        return [Message("user", _asked(words, [_as_context(step) for step in scene.steps]))]
    told = facts.bearing_on(words, scene.known, _RECALLED.findall(scene.asides), bool(scene.skill))
    if not asks:
        opening = "Sure." if scene.skill or has("<compose>", words) else ""
    elif told:
        clauses = " and ".join(told[:3])
        opening = "You told me that" + ("" if _NOT_PROSE.search(clauses) else f" {clauses}")
    elif scene.known and not scene.skill and has(_ASKS_FOR_A_FACT, words):
        # It may be there in other words.
        told, opening = [fact.clause for fact in scene.known], "You told me that"
    today = _SENT.findall(scene.asides) if asks and has(_ABOUT_NOW, words) else []
    context = [
        *(f"Today is {now}." for now in today),
        *filter(None, [scene.sections[""].strip(), scene.skill]),
        *(f"{clause[0].upper()}{clause[1:]}." for clause in told),
    ]
    # Beside a context, the model takes these for a reason to refuse.
    manner = [] if context else _manner(scene)
    if context or not (scene.past or manner):
        words = _asked(words, context)
    start = [Message("assistant", opening)] if opening else []
    return [*manner, *scene.past, Message("user", words), *start]


def _asked(words: str, context: list[str]) -> str:
    given = ["Context:", *context, ""] if context else []
    return "\n".join([*given, f"Question: {words}", "Answer:"])


def _manner(scene: Scene) -> list[Message]:
    rules = _RULE.findall(scene.sections.get("Standing Instructions", ""))
    client = scene.sections.get("Instructions from the Client", "")
    text = "\n".join(filter(None, [scene.persona, *rules, client]))
    return [Message("system", text)] if text else []


def _as_context(step: Message) -> str:
    read = (value for call in step.tool_calls for value in (call.parsed_arguments() or {}).values())
    return f"This is what {', '.join(map(str, read))} says:" if step.tool_calls else step.content
