"""Tools that do one thing each, with examples, for a model that is lost among the real ones."""

import json
import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.words import keywords, words
from aidaemon.llm.embedded.checks import CHECKS, Said
from aidaemon.llm.embedded.cues import has, pattern
from aidaemon.llm.embedded.looking import look_before
from aidaemon.llm.wire import short_id

# These are steps of longer work, and the small model takes only one.
_LEFT_OUT = ("activate_skill", "delegate", "install_packages", "read_execute_skill_file")
_EXAMPLES_SHOWN = 4
_COMPARED_CHARS = 300
_STEM = 7
_ANOTHER_FACT = r",? and (?=i\b|my\b|an? \w+ (?:called|named)\b)"


@dataclass(frozen=True)
class SimpleTool:
    """simple_tools.toml explains the fields."""

    name: str
    about: str
    tool: str
    examples: list[list[str]]
    needs: list[str] = field(default_factory=list)
    hint: str = "(?!)"
    unless: str = "(?!)"
    takes: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, str] = field(default_factory=dict)
    check: str = ""
    retold: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        fields = {name: {"type": "string", "description": d} for name, d in self.takes.items()}
        parameters = {"type": "object", "properties": fields, "required": list(fields)}
        return {"name": self.name, "description": self.about, "parameters": parameters}

    def is_asked_for(self, text: str) -> bool:
        return bool(self.needs) and all(has(cue, text) for cue in self.needs)

    def real(self, call: ToolCall, said: Said) -> ToolCall | None:
        """The call that this one stands for, if the message supports it."""
        given = call.parsed_arguments() or {}
        if not (self.tool and self.takes.keys() <= given.keys()):
            return None
        checked = CHECKS[self.check]({name: str(given[name]) for name in self.takes}, said)
        if checked is None:
            return None
        arguments = json.dumps(checked | self.fixed, ensure_ascii=False)
        return look_before(replace(call, name=self.tool, arguments=arguments), said.text)


@cache
def simple_tools() -> list[SimpleTool]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [SimpleTool(name, **{"tool": name} | given) for name, given in listed.items()]


class Menu:
    """What is shown for a message in place of the tools on offer.

    A plugin's or an MCP server's stay the same. Of ours it holds those that the message has the
    words for: given more, the model takes any.
    """

    def __init__(self, offered: Sequence[dict[str, Any]], said: Said) -> None:
        known = {*_LEFT_OUT, *(simple.tool for simple in simple_tools())}
        self._others = {tool["name"]: tool for tool in offered if tool["name"] not in known}
        usable = {"", *(tool["name"] for tool in offered)}
        ours = [
            one for one in simple_tools() if one.tool in usable and one.name not in self._others
        ]
        ours = [one for one in ours if not has(one.unless, said.text)]
        if said.is_for_a_skill and not has("<keep>", said.text):
            ours = [one for one in ours if one.check != "fact"]
        asked_for = [one for one in ours if one.is_asked_for(said.text)]
        shown = asked_for or [one for one in ours if has(one.hint, said.text)]
        self._simple = {one.name: one for one in shown}
        self._said = said
        self.schemas = [*self._others.values(), *(one.schema for one in self._simple.values())]

    def foregone(self) -> ToolCall | None:
        """The call, if there is nothing to choose and nothing to fill in."""
        if self._others or len(self._simple) != 1:
            return None
        call = ToolCall(short_id(self._said.text), next(iter(self._simple)), "{}")
        return next(iter(self.real([call], self._said.text)), None)

    def parts(self) -> list[str]:
        """The texts to choose for. Of two facts in one text, the model saves only one."""
        checks = {simple.check for simple in self._simple.values() if simple.tool}
        if checks == {"fact"}:
            return pattern(_ANOTHER_FACT).split(self._said.text, maxsplit=3)
        return [self._said.text] if checks or self._others else []

    def messages(self, part: str) -> list[Message]:
        """The examples that are most like it, the nearest last, and then the part itself."""
        examples = [(simple, one) for simple in self._simple.values() for one in simple.examples]
        examples.sort(key=lambda example: _likeness(example[1][0], part))
        messages = []
        for simple, (said, *values) in examples[-_EXAMPLES_SHOWN:]:
            arguments = json.dumps(dict(zip(simple.takes, values, strict=True)))
            call = ToolCall("example", simple.name, arguments)
            messages += [Message("user", said), Message("assistant", "", (call,))]
        return [*messages, Message("user", part)]

    def real(self, calls: Iterable[ToolCall], part: str) -> list[ToolCall]:
        """The first call that stands, if any. The model may name a tool that it was not shown."""
        for call in calls:
            if call.name in self._others:
                return [call]
            simple = self._simple.get(call.name)
            if simple and (real := simple.real(call, replace(self._said, text=part))):
                return [real]
        return []


def needs_retelling(call: ToolCall) -> bool:
    given = (call.parsed_arguments() or {}).items()
    return all(
        simple.retold
        for simple in simple_tools()
        if simple.tool == call.name and simple.fixed.items() <= given
    )


def _likeness(example: str, text: str) -> float:
    own, weights = _features(example), _weights()
    shared, whole = (math.fsum(weights[f] for f in some) for some in (_features(text) & own, own))
    return shared / math.sqrt(whole)


def _general(text: str) -> str:
    """All file names are alike, and so are all numbers."""
    return re.sub(r"\d+", "0", pattern("<file>").sub(" xfile ", text))


@lru_cache(maxsize=512)
def _features(text: str) -> frozenset[str]:
    """Word stems and pairs of them."""
    stems = [word[:_STEM] for word in words(_general(text[:_COMPARED_CHARS]))]
    pairs = map(" ".join, pairwise(["^", *stems]))
    return frozenset([*stems, *pairs, *re.findall("[?`]", text)])


@cache
def _weights() -> dict[str, float]:
    """Rare features count for more, and those with no subject for less."""
    texts = [said for simple in simple_tools() for said, *_ in simple.examples]
    counts = Counter(feature for text in texts for feature in _features(text))
    return {
        feature: math.log(1 + len(texts) / (1 + count)) ** 2 * (1 if keywords(feature) else 0.4)
        for feature, count in counts.items()
    }
