"""project.yaml. It tunes what agents are told, and has no key that grants anything."""

import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any, TypeVar

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.text import did_you_mean, one_line
from aidaemon.skills import globs
from aidaemon.skills.project.files import OWN_FOLDERS, ProjectReader
from aidaemon.skills.project.stacks import stack_name
from aidaemon.skills.values import names, parse_yaml, scalar, table

T = TypeVar("T")

_KNOWLEDGE_KEYS = ("maxSkills", "split", "sources")


@dataclass(frozen=True)
class DocumentSource:
    path: str
    # Globs, from `path`, for the documents that are skills.
    skills: tuple[str, ...] = ()


@dataclass(frozen=True)
class Split:
    """Shares of the prompt, which add up to 1. Each may take all that the others leave unused."""

    skills: float = 0.4
    standards: float = 0.35
    knowledge: float = 0.25


@dataclass(frozen=True)
class TeamSettings:
    file: str = ""
    max_skills: int = 2
    split: Split = field(default_factory=Split)
    sources: tuple[DocumentSource, ...] = ()
    # Empty leaves it to the manifest files.
    stacks: tuple[str, ...] = ()


def read_settings(reader: ProjectReader) -> TeamSettings:
    """A wrong value is reported and has its default. The others still apply."""
    files = [f"{own}/project.{ending}" for own in OWN_FOLDERS for ending in ("yaml", "yml")]
    file = next((name for name in files if os.path.lexists(reader.root / name)), None)
    if file is None:
        return TeamSettings()

    def read(parse: Callable[..., T], value: Any, *what: str) -> T | None:
        try:
            return None if value in (None, "") else parse(value, *what)
        except AidaemonError as error:
            reader.report(file, error)
            return None

    top = read(lambda name: table(parse_yaml(reader.text(name)), "The file"), file) or {}
    knowledge = read(table, top.get("knowledge"), "`knowledge`") or {}
    # Other tools have keys of their own here, so only a likely slip is reported.
    for key in knowledge.keys() - set(map(str.lower, _KNOWLEDGE_KEYS)):
        if hint := did_you_mean(key, _KNOWLEDGE_KEYS):
            reader.report(file, f"The key knowledge.{one_line(key, 40)} is ignored.{hint}")
    for key in _KNOWLEDGE_KEYS:
        if key.lower() in top and key.lower() not in knowledge:
            reader.report(file, f"`{key}` is ignored here. Indent it under `knowledge:`.")
    listed = knowledge.get("sources")
    sources = []
    for entry in listed if isinstance(listed, list) else [listed]:
        if source := read(_source, entry):
            good = (read(globs.checked, pattern) for pattern in source.skills)
            sources.append(DocumentSource(source.path, tuple(filter(None, good))))
    stacks = read(names, top.get("stacks", top.get("stack")), "`stacks`") or ()
    count = read(_count, knowledge.get("maxskills"))
    return TeamSettings(
        file,
        TeamSettings.max_skills if count is None else count,
        read(_split, knowledge.get("split")) or Split(),
        tuple(sources),
        tuple(map(stack_name, stacks)),
    )


def _count(value: Any) -> int:
    text = scalar(value, "knowledge.maxSkills")
    if not (text.isdecimal() and len(text) < 4):
        raise InvalidInput("knowledge.maxSkills must be a whole number from 0 to 999.")
    return int(text)


def _split(value: Any) -> Split:
    given, usual = table(value, "knowledge.split"), asdict(Split())
    wrong = InvalidInput(
        "knowledge.split takes skills, standards and knowledge, each a share such as 0.4."
    )
    try:
        shares = {key: _share(scalar(share, key)) for key, share in given.items()}
    except ValueError:
        raise wrong from None
    if shares.keys() - usual.keys() or not all(0 <= n < math.inf for n in shares.values()):
        raise wrong
    # Those left out divide what remains.
    absent = {key: share for key, share in usual.items() if key not in shares}
    rest = max(1 - sum(shares.values()), 0)
    shares |= {key: rest * share / sum(absent.values()) for key, share in absent.items()}
    if not (total := sum(shares.values())):
        raise wrong
    return Split(**{key: round(share / total, 6) for key, share in shares.items()})


def _share(text: str) -> float:
    number = float(text.removesuffix("%").replace(",", "."))
    return number / 100 if text.endswith("%") else number


def _source(entry: Any) -> DocumentSource:
    keys = {"path": entry} if isinstance(entry, str) else table(entry, "Each of knowledge.sources")
    path = scalar(keys.get("path"), "A source's `path`").replace("\\", "/").strip("“”‘’")
    if not path:
        raise InvalidInput("One of knowledge.sources has no `path`. Add it.")
    return DocumentSource(str(PurePath(path)), names(keys.get("skills"), "A source's `skills`"))
