"""Holds the small model's arguments to the user's words, so that a wrong choice loses nothing.

Each check gives the arguments for the real tool, or None if the message doesn't support the call.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from aidaemon.core.words import keywords, words
from aidaemon.llm.embedded import facts
from aidaemon.llm.embedded.cues import has, pattern, stems

Given = dict[str, str]

_HARMLESS = re.compile(
    r"(cat|date|df|du|echo|free|grep|head|hostname|ls|mkdir|pwd|sort|tail|touch|uname|uptime|wc"
    r"|whoami)( (?!-\w*o|--o)[^\s;&|<>`$()]+)*"
)
_CHANGE = (
    r"^no\b|\b(actually|chang\w+|correct\w*|update|wrong|instead|not|moved|new|now|these days"
    r"|call|called|named|name is)\b"
)
_FORGETTING = stems(
    "forget stop remember delete remove erase wipe drop clear get rid memory fact know saved "
    "stored told said everything anything info information details old now pls plz ok okay kindly "
    "want need like mind name number"
)
_RUN = (
    r"<do>(run|exec|(in|use|using) (the |a )?(terminal|shell|bash))"
    r"|^\$ |^`|\b(output|result) of `"
)
_SCRIPT = re.compile(r"(?:(?:ba)?sh |python3? |node |\./)([\w./-]+)")


@dataclass(frozen=True)
class Said:
    text: str
    known: Sequence[facts.Fact] = ()
    is_for_a_skill: bool = False

    def quotes(self, part: str) -> bool:
        """Whole, and not as a piece of a longer name."""
        whole = rf"(?<![\w./*-]){re.escape(part)}(?![\w/*-]|\.\w)"
        return bool(part.strip() and re.search(whole, self.text))


def fact(given: Given, said: Said) -> Given | None:
    """What doesn't plainly replace a known fact is kept whole beside it."""
    key, value = facts.whole_key(given["key"], said.text), given["value"]
    old = facts.named(key, said.text, said.known)
    if {*(keywords(value) or words(value) or [""])} <= {*words(said.text)}:
        if old and _replaces(value, old.value, said.text):
            return {"category": old.category, "key": old.key, "value": value}
        # Under a key that fits nothing said, such as "date", the fact would not be found again.
        is_findable = not has("\\b(my|our) ", said.text) or stems(key) & facts.spoken_of(said.text)
        if is_findable and not (old or facts.is_taken(key, said.known)):
            return given | {"key": key}
    key = " ".join(keywords(said.text)[:4])
    if not key or "?" in said.text or facts.is_taken(key, said.known):
        return None
    return {"category": "user", "key": key, "value": said.text}


def _replaces(new: str, old: str, text: str) -> bool:
    """Else "my dog is ill" would take the place of the dog's name."""
    is_alike = len({(value[:1].isupper(), value[:1].isdigit()) for value in (new, old)}) == 1
    return words(new) != words(text) and (is_alike or has(_CHANGE, text))


def forgotten(given: Given, said: Said) -> Given | None:
    """The order must be about that fact and nothing else. If not, the tool finds no such fact."""
    key = facts.whole_key(given["key"], said.text)
    old = facts.named(key, said.text, said.known)
    order = pattern("<do>(?:forget|stop|<remove>)[^.,;]*").search(said.text)
    subject = stems(order[0] if order else said.text) - _FORGETTING
    if old and subject <= facts.spoken_of(" ".join(old)):
        return {"category": old.category, "key": old.key}
    # The prompt may list only some of the facts.
    return {"category": "", "key": key if subject and subject == stems(key) else said.text}


def reminder(given: Given, said: Said) -> Given | None:
    """The model may drop the day, or invent a time. Given none, the tool says how to give one."""
    if {*words(given["when"])}.isdisjoint(words(said.text)):
        return given | {"when": ""}
    kept = stems(f"{given['when']} {given['text']}")
    lost = [day for day in pattern("<day>").findall(said.text) if not stems(day) & kept]
    return given | {"when": " ".join([*lost[:1], given["when"]])}


def file(given: Given, said: Said) -> Given | None:
    if said.quotes(given["path"]):
        return given
    if len(names := set(pattern("<file>").findall(said.text))) == 1:
        return given | {"path": names.pop()}
    return given if {*words(PurePath(given["path"]).stem)} <= {*words(said.text)} else None


def edit(given: Given, said: Said) -> Given | None:
    is_said = all(given[part].lower() in said.text.lower() for part in ("old", "new"))
    return file(given, said) if is_said and given["new"] else None


def delete(given: Given, said: Said) -> Given | None:
    """Of several files in a message, only the one that follows the verb."""
    order = pattern("<do><remove>.*?(<file>)").search(said.text)
    return {"command": f"rm -v -- {shlex.quote(order[1])}"} if order else None


def _between_files(program: str) -> Callable[[Given, Said], Given | None]:
    def check(given: Given, said: Said) -> Given | None:
        paths = [given["path"], given["to"]]
        if not all(said.quotes(path) or said.quotes(path.rstrip("/")) for path in paths):
            return None
        # With nobody to answer its question, -i leaves a file that exists as it is.
        return {"command": f"{program} -iv -- {shlex.join(paths)}"}

    return check


def command(given: Given, said: Said) -> Given | None:
    """One that the user didn't give, as an order, must be unable to do harm."""
    line = given["command"]
    if has(_RUN, said.text):
        line = quoted[1] if (quoted := re.search(r"`([^`]+)`", said.text)) else line
        script = _SCRIPT.fullmatch(line)
        if said.quotes(script[1] if script else line):
            return {"command": line}
    return {"command": line} if line == said.text or _HARMLESS.fullmatch(line) else None


CHECKS: dict[str, Callable[[Given, Said], Given | None]] = {
    "": lambda given, said: given,
    **{one.__name__: one for one in (fact, forgotten, reminder, file, edit, delete, command)},
    "move": _between_files("mv"),
    "copy": _between_files("cp"),
}
