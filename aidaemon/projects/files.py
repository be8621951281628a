"""Reads a repository's own files. Whoever can commit wrote them, so none is taken on trust."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.repository import Repository
from aidaemon.core.text import one_line, well_formed

# In order of precedence.
OWN_FOLDERS = (".aidaemon", ".jarvis")
COMMON_FOLDERS = (".agents", ".claude")
NOT_SOURCE = frozenset({"node_modules", "__pycache__", "vendor", "target", "dist", "venv"})

_MAX_BYTES = 1_000_000
_MAX_YAML_CHARS = 100_000
_COMMAS_OUTSIDE_BRACES = re.compile(r"[,\n](?![^{}]*\})")
_NOTHING = ("", "~", "null")


@dataclass(frozen=True)
class Problem:
    file: str
    text: str

    def __str__(self) -> str:
        return f"{self.file}: {self.text}"


@dataclass
class Reader:
    """One reading of a repository. It collects problems, so that one stops nothing else."""

    root: Path
    # Called on a folder before it is read, so that no change slips by.
    watch: Callable[[str], None]
    # The daemon's own files, which may lie inside it.
    private: tuple[Path, ...] = ()
    problems: list[Problem] = field(default_factory=list)

    @property
    def _top(self) -> Repository:
        return Repository(self.root, "the project", hidden=self.private)

    def report(self, path: str | Path, text: object) -> None:
        self.problems.append(Problem(well_formed(str(self.root / path)), well_formed(str(text))))

    def text(self, path: str | Path) -> str:
        return decode_text(self._top.read(str(path), _MAX_BYTES))

    def folder(self, path: str | Path) -> Path | None:
        """Its real path, if it exists. It is watched for either way."""
        try:
            inside = self._top.inside(str(path))
        except AidaemonError as error:
            self.report(path, f"{error} Move it into the repository.")
            return None
        for above in (*Path(path).parents, *inside.parents, inside):
            if os.path.isdir(self.root / above):  # noqa: PTH112 (Path's raises for a long name)
                self.watch(str(self.root / above))
        return self.root / inside if os.path.exists(self.root / inside) else None  # noqa: PTH110

    def walk(self, top: Path, most_entries: int) -> Iterator[Path]:
        """The files under it, from the root. Links to folders are not followed."""
        if top.is_file():
            yield top.relative_to(self.root)
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = sorted(n for n in subfolders if n[0] != "." and n not in NOT_SOURCE)
            subfolders[:] = [n for n in subfolders if Path(folder, n) not in self.private]
            if (most_entries := most_entries - len(names) - len(subfolders)) < 0:
                self.report(top, "It holds too many files to read all. Name a narrower folder.")
                return
            for name in subfolders:
                self.watch(f"{folder}/{name}")
            here = Path(folder).relative_to(self.root)
            yield from (here / name for name in sorted(names) if name[0] != ".")


def parse_yaml(text: str) -> Any:
    """Every scalar stays text, so `no` and `1.10` mean what they say."""
    if len(text) > _MAX_YAML_CHARS:
        raise InvalidInput(f"It is over {_MAX_YAML_CHARS:,} characters. Shorten it.")
    try:
        # The C loader would overflow its stack on deep nesting.
        documents = [d for d in yaml.load_all(tidied(text), yaml.BaseLoader) if d]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(
            f"line {line}: {error.problem}. Indent with spaces, and put a value in quotes if it "
            "holds a colon or starts with * or {."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"It is not YAML: {one_line(str(error), 200)}. Mend it.") from None
    if len(documents) > 1:
        raise InvalidInput("It holds several YAML documents. Remove the `---` between them.")
    return documents[0] if documents else {}


def table(value: Any, what: str) -> dict[str, Any]:
    """With its keys folded, so that maxSkills, max_skills and max-skills are one."""
    if value is None or value in _NOTHING:
        return {}
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must hold keys, as in `key: value`.")
    if slip := next((key for key in value if ":" in key), None):
        raise InvalidInput(f"{what} has the key `{one_line(slip, 60)}`. Put a space after `:`.")
    return {re.sub(r"[-_\s]", "", key).lower(): item for key, item in value.items()}


def scalar(value: Any, what: str) -> str:
    if value is None or value in _NOTHING:
        return ""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be one value. Put it in quotes.")
    return well_formed(value).strip()


def names(value: Any, what: str) -> tuple[str, ...]:
    """A list, or one text with commas between."""
    items = _COMMAS_OUTSIDE_BRACES.split(value) if isinstance(value, str) else value or []
    if not isinstance(items, list):
        raise InvalidInput(f"{what} must be a list, as in [one, two].")
    texts = (scalar(item, f"Each of {what}").strip("\"'“”‘’«»") for item in items)
    return tuple(dict.fromkeys(filter(None, texts)))


def tidied(text: str) -> str:
    """Without what copying from a page or a chat leaves in YAML. Line numbers stay true."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{ZERO WIDTH SPACE}", "")
    return re.sub(r"(?m)^```\w*[ \t]*$", "", text)
