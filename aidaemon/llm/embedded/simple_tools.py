"""Tools that do one thing each, with examples, for a model that is lost among the real ones."""

import json
import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.words import keywords, words

# These are steps of longer work, and the small model takes only one.
_LEFT_OUT = ("activate_skill", "install_packages", "read_execute_skill_file")
_EXAMPLES_SHOWN = 4
_COMPARED_CHARS = 300
_STEM = 5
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
    retold: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        fields = {name: {"type": "string", "description": d} for name, d in self.takes.items()}
        parameters = {"type": "object", "properties": fields, "required": list(fields)}
        return {"name": self.name, "description": self.about, "parameters": parameters}

    def is_a_guess(self, given: dict[str, Any], text: str) -> bool:
        """At a loss, the model repeats an example, or meets a question with any tool that reads.

        Such a message has no subject in common with that example, or with any of the tool's.
        """
        values = [given.get(name) for name in self.takes]
        repeated = [example for example in self.examples if values and values == example[1:]]
        basis = repeated or (self.examples if text.rstrip().endswith("?") else [])
        subjects = keywords(" ".join(_general(example[0]) for example in basis))
        return bool(basis) and _features(text).isdisjoint(word[:_STEM] for word in subjects)


@cache
def simple_tools() -> list[SimpleTool]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [SimpleTool(name, **{"tool": name} | given) for name, given in listed.items()]


class Menu:
    """What is shown in place of the tools on offer. A plugin's or an MCP server's stay the same."""

    def __init__(self, offered: Sequence[dict[str, Any]]) -> None:
        known = {*_LEFT_OUT, *(simple.tool for simple in simple_tools())}
        others = {tool["name"]: tool for tool in offered if tool["name"] not in known}
        usable = {"", *(tool["name"] for tool in offered)}
        self._simple = {
            simple.name: simple
            for simple in simple_tools()
            if simple.tool in usable and simple.name not in others
        }
        self.schemas = [*others.values(), *(simple.schema for simple in self._simple.values())]

    def examples(self, text: str) -> list[Message]:
        """Those that share the most words with the text, the nearest last."""
        wanted = _features(text)
        examples = [(simple, one) for simple in self._simple.values() for one in simple.examples]
        examples.sort(key=lambda example: _likeness(wanted, _features(example[1][0])))
        messages = []
        for simple, (said, *values) in examples[-_EXAMPLES_SHOWN:]:
            arguments = json.dumps(dict(zip(simple.takes, values, strict=True)))
            call = ToolCall("example", simple.name, arguments)
            messages += [Message("user", said), Message("assistant", "", (call,))]
        return messages

    def real(self, calls: Iterable[ToolCall], text: str) -> tuple[ToolCall, ...]:
        """The calls that these stand for. `text` is the message that led to them."""
        found = []
        for call in calls:
            given = call.parsed_arguments()
            if not (simple := self._simple.get(call.name)):
                found.append(call)
            elif simple.tool and given is not None and not simple.is_a_guess(given, text):
                arguments = json.dumps(given | simple.fixed, ensure_ascii=False)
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


def _features(text: str) -> set[str]:
    """Word stems and pairs of them."""
    stems = [word[:_STEM] for word in words(_general(text[:_COMPARED_CHARS]))]
    return {*stems, *map(" ".join, pairwise(["^", *stems])), *re.findall("[?`]", text)}


def _likeness(wanted: set[str], example: set[str]) -> float:
    weights = _weights()
    shared, whole = (math.fsum(weights[f] for f in some) for some in (wanted & example, example))
    return shared / math.sqrt(whole)


@cache
def _weights() -> dict[str, float]:
    """Rare features count for more."""
    texts = [said for simple in simple_tools() for said, *_ in simple.examples]
    counts = Counter(feature for text in texts for feature in _features(text))
    return {f: math.log(1 + len(texts) / (1 + count)) ** 2 for f, count in counts.items()}
