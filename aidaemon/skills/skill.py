"""A skill as the rest of the daemon sees it. Its body stays in the store until it is needed."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import regex

from aidaemon.core.stamps import stamp
from aidaemon.core.text import normalized
from aidaemon.core.trace import Cause, Outcome, SkillChoice, stored_key
from aidaemon.skills.scope import AppliesTo

T = TypeVar("T")
Source = Literal["project", "docs", "project-common", "library", "builtin", "personal"]
Status = Literal["enabled", "disabled", "unavailable", "shadowed", "broken"]
Format = Literal["markdown", "SKILL.md", "skill.yaml", "document"]

# Under `metadata`: the name as it was typed, with the capitals and spaces that `name` can't have.
TITLE_KEY = "aidaemon/title"
PLUGIN_VARIABLE = "CLAUDE_PLUGIN_ROOT"
# Inside an installed skill, the parts of its plugin that it refers to.
PLUGIN_FOLDER = "_plugin"

_SEPARATORS = regex.compile(r"[^\p{L}\p{M}\p{N}+#]+")
_ALREADY_A_SLUG = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def slugify(name: str) -> str:
    """Lower case with hyphens. `+` and `#` stay, or C, C++ and C# would be one skill."""
    if _ALREADY_A_SLUG.fullmatch(name):
        return name
    lowered = normalized("NFC", name).lower()
    return _SEPARATORS.sub("-", lowered).strip("-") or lowered


@lru_cache(maxsize=1024)
def skill_id(slug: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"aidaemon:skill:{slug}"))


@dataclass(frozen=True, slots=True)
class Header:
    """What is kept in memory from one file."""

    id: str
    slug: str
    name: str
    hash: str = ""
    description: str = ""
    triggers: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    when_to_use: str = ""
    version: str = ""
    manual: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    broken: bool = False
    applies_to: AppliesTo | None = None
    # Globs for the ids of the standards that it requires.
    standards: tuple[str, ...] = ()
    # So that routing can tell what fits without reading it.
    body_chars: int = 0
    # Its box in the vault, if it has secrets there. A scan sets this, and no file can.
    box: str = ""
    takes_arguments: bool = False
    argument_names: tuple[str, ...] = ()
    # Whether its text refers to the folder of a Claude Code plugin.
    uses_plugin: bool = False


@dataclass(frozen=True, slots=True)
class Skill:
    header: Header
    file: str
    # The name of the skill's folder, or of its file without the ending.
    alias: str
    source: Source
    format: Format
    status: Status
    revision: int = 0
    # For one that is unavailable, shadowed or broken, the last gives the whole reason.
    problems: tuple[str, ...] = ()
    always: bool = False
    locked: bool = False
    # If set, only that person or group has it.
    scope: str | None = None
    # The file of a skill that is only being tried, and so has no stored revision.
    draft: bytes = b""
    # The project whose own skill it is, if any.
    project: str = ""
    # The folder of the plugin that it belongs to, if its text refers to that.
    plugin: str = ""
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def derived(self, build: Callable[["Skill"], T]) -> T:
        """Worked out once, however many catalogs the skill lasts through."""
        if build not in self._derived:
            self._derived[build] = build(self)
        value: T = self._derived[build]
        return value

    @property
    def key(self) -> str:
        return stored_key(self.id, self.project)

    @property
    def stamp(self) -> str:
        """Changes with its file's place or text."""
        return stamp(self.file, self.header.hash)

    @property
    def mode(self) -> str:
        if self.status == "disabled":
            return "off"
        return "always" if self.always else "manual" if self.header.manual else "auto"

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def description(self) -> str:
        return self.header.description

    @property
    def path(self) -> Path:
        return Path(self.file)

    @property
    def folder(self) -> Path | None:
        return self.path.parent if self.format in ("SKILL.md", "skill.yaml") else None

    @property
    def version(self) -> str:
        return self.header.version or str(self.revision or "")

    def choice(self, cause: Cause, outcome: Outcome, reason: str) -> SkillChoice:
        who = (self.id, self.name, self.version, self.revision, self.source)
        return SkillChoice(*who, cause, outcome, reason, project=self.project)
