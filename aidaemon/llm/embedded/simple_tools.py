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
from pathlib import Path, PurePath
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.words import keywords, words

# These are steps of longer work, and the small model takes only one.
_LEFT_OUT = ("activate_skill", "delegate", "install_packages", "read_execute_skill_file")
_EXAMPLES_SHOWN = 4
_COMPARED_CHARS = 300
_STEM = 7
# On the tuning requests, no example this near and this far ahead was of the wrong tool.
_CLEAR_LIKENESS = 2
_CLEAR_LEAD = 2
_FILE_NAME = re.compile(r"[\w/-]+\.[a-z]{2,4}\b")


@dataclass(frozen=True)
class SimpleTool:
    """simple_tools.toml explains the fields."""

    name: str
    about: str
    tool: str
    examples: list[list[str]]
    takes: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, str] = field(default_factory=dict)
    quotes: str = ""
    retold: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        fields = {name: {"type": "string", "description": d} for name, d in self.takes.items()}
        parameters = {"type": "object", "properties": fields, "required": list(fields)}
        return {"name": self.name, "description": self.about, "parameters": parameters}

    def completed(self, given: dict[str, Any], text: str) -> dict[str, Any]:
        return given | ({self.quotes: text} if self._misquotes(given, text) else {}) | self.fixed

    def _misquotes(self, given: dict[str, Any], text: str) -> bool:
        return bool(self.quotes) and {*words(text)}.isdisjoint(words(str(given.get(self.quotes))))

    def is_a_guess(self, given: dict[str, Any], text: str) -> bool:
        """At a loss, the model invents a file, repeats an example, or takes any tool that reads.

        Such a message has no subject in common with that example, or with any of the tool's.
        """
        if "path" in self.takes:
            return not {*words(PurePath(str(given.get("path"))).stem)} <= {*words(text)}
        is_question = text.rstrip().endswith("?")
        if is_question and self._misquotes(given, text):
            return True
        values = [given.get(name) for name in self.takes]
        repeated = [example for example in self.examples if values == example[1:]]
        basis = repeated or (self.examples if is_question else [])
        subjects = keywords(" ".join(_general(example[0]) for example in basis))
        return bool(basis) and _features(text).isdisjoint(word[:_STEM] for word in subjects)


@cache
def simple_tools() -> list[SimpleTool]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [SimpleTool(name, **{"tool": name} | given) for name, given in listed.items()]


class Menu:
    """What is shown for a message in place of the tools on offer.

    A plugin's or an MCP server's stay the same. Of ours it holds either all, which the server has
    cached, or the one whose examples are clearly the nearest.
    """

    def __init__(self, offered: Sequence[dict[str, Any]], text: str) -> None:
        known = {*_LEFT_OUT, *(simple.tool for simple in simple_tools())}
        others = {tool["name"]: tool for tool in offered if tool["name"] not in known}
        usable = {"", *(tool["name"] for tool in offered)}
        ours = [one for one in simple_tools() if one.tool in usable and one.name not in others]
        self._text, self._wanted = text, _features(text)
        self._simple = {simple.name: simple for simple in self._narrowed(ours)}
        self.schemas = [*others.values(), *(simple.schema for simple in self._simple.values())]
        self.has_tools = bool(others) or any(simple.tool for simple in self._simple.values())

    def _narrowed(self, tools: list[SimpleTool]) -> list[SimpleTool]:
        scores = [max(map(self._likeness, simple.examples)) for simple in tools]
        best, second, *_ = sorted([*scores, 0], reverse=True)
        is_clear = best >= max(_CLEAR_LIKENESS, _CLEAR_LEAD * second)
        return [tools[scores.index(best)]] if is_clear else tools

    def _likeness(self, example: list[str]) -> float:
        own, weights = _features(example[0]), _weights()
        shared, whole = (math.fsum(weights[f] for f in some) for some in (self._wanted & own, own))
        return shared / math.sqrt(whole)

    def messages(self) -> list[Message]:
        """The examples that are most like the message, the nearest last, and then the message."""
        examples = [(simple, one) for simple in self._simple.values() for one in simple.examples]
        examples.sort(key=lambda example: self._likeness(example[1]))
        messages = []
        for simple, (said, *values) in examples[-_EXAMPLES_SHOWN:]:
            arguments = json.dumps(dict(zip(simple.takes, values, strict=True)))
            call = ToolCall("example", simple.name, arguments)
            messages += [Message("user", said), Message("assistant", "", (call,))]
        return [*messages, Message("user", self._text)]

    def real(self, calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
        """The calls that these stand for."""
        found = []
        for call in calls:
            given = call.parsed_arguments()
            if not (simple := self._simple.get(call.name)):
                found.append(call)
            elif simple.tool and given is not None and not simple.is_a_guess(given, self._text):
                arguments = json.dumps(simple.completed(given, self._text), ensure_ascii=False)
                found.append(replace(call, name=simple.tool, arguments=arguments))
        return tuple(found)


def needs_retelling(call: ToolCall) -> bool:
    given = (call.parsed_arguments() or {}).items()
    return all(
        simple.retold
        for simple in simple_tools()
        if simple.tool == call.name and simple.fixed.items() <= given
    )


def _general(text: str) -> str:
    """All file names are alike, and so are all numbers."""
    return re.sub(r"\d+", "0", _FILE_NAME.sub(" xfile ", text))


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
