"""The Python and Node packages that a skill declares. An import is no declaration."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import Any

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError, InvalidInput, NotFound, TooLarge
from aidaemon.core.installers import entries_in
from aidaemon.core.intake import read_json
from aidaemon.core.packages import Manager, Package
from aidaemon.core.text import one_line, well_formed
from aidaemon.skills import inline
from aidaemon.skills.bundle import INTERPRETERS, MAX_FILES, folder_of
from aidaemon.skills.skill import Skill

# What is in these describes something other than the skill's own scripts.
_ELSEWHERE = frozenset(
    {"examples", "example", "assets", "templates", "template", "tests", "test", "fixtures"}
    | {"references", "reference", "venv", "site-packages"}
)
_SKIPPED = (".", "__pycache__", "node_modules")
_MAX_FILE_BYTES = 2_000_000
_MAX_ENTRIES = 1000
_MAX_PROBLEMS = 20
_INSTALLERS: dict[str, Manager] = {"node": "npm", "npm": "npm", "uv": "pip", "pip": "pip"}
_INCLUDE = re.compile(r"(?:-r\s*|--requirement[=\s]\s*)(.+)")


@dataclass(frozen=True)
class Declared:
    packages: tuple[Package, ...] = ()
    # By script, for those whose inline requirements can't be met together with the others.
    apart: dict[str, tuple[Package, ...]] = field(default_factory=dict)
    # What can't be honoured: the file, the cause and the fix.
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contents:
    """A skill's files, on disk or waiting for review."""

    # Without samples, tests and others' code. Those at the top come first.
    paths: list[str]
    # Gives at most one byte past the limit.
    read: Callable[[str], bytes]

    @classmethod
    def of(cls, skill: Skill) -> "Contents":
        if skill.folder is None:
            return cls.held({})
        folder = folder_of(skill)

        def read(path: str) -> bytes:
            with folder.open(path) as file:
                return file.read(_MAX_FILE_BYTES + 1)

        return cls(_own(path for path, _ in islice(folder.files(_SKIPPED), MAX_FILES)), read)

    @classmethod
    def held(cls, files: Mapping[str, bytes]) -> "Contents":
        def read(path: str) -> bytes:
            if path not in files:
                raise NotFound(f"There is no file {one_line(path, 200)} in the skill.")
            return files[path][: _MAX_FILE_BYTES + 1]

        return cls(_own(files), read)


def declared(skill: Skill) -> Declared:
    """Blocks."""
    return declared_in(Contents.of(skill), skill.header.metadata)


def declared_in(contents: Contents, metadata: dict[str, Any]) -> Declared:
    reader = _Reader(contents)
    reader.files()
    reader.header(metadata)
    apart = _clashing(reader.shared, reader.inline)
    together = (p for path, own in reader.inline.items() if path not in apart for p in own)
    packages = {*reader.shared, *together}
    # "pandas" adds nothing to "pandas>=2".
    exact = {package.key for package in packages if package.requirement != package.name}
    kept = (p for p in packages if p.requirement != p.name or p.key not in exact)
    problems = islice(dict.fromkeys(reader.problems), _MAX_PROBLEMS)
    return Declared(tuple(sorted(kept)), apart, tuple(problems))


def install_entries(metadata: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The `install` lists of OpenClaw and the hosts that follow it, as far as they apply here."""
    for block in (metadata, *metadata.values()):
        entries = block.get("install") if isinstance(block, dict) else None
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and sys.platform in str(entry.get("os") or sys.platform):
                yield entry


def programs_from_packages(metadata: dict[str, Any]) -> set[str]:
    """Those that come with a package that the header has installed."""
    names = set()
    for entry in install_entries(metadata):
        if str(entry.get("kind")).lower() in _INSTALLERS and (package := entry.get("package")):
            programs = entry.get("bins")
            names |= set(map(str, programs)) if isinstance(programs, list) else {str(package)}
    return names


class _Reader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.shared: list[Package] = []
        self.inline: dict[str, tuple[Package, ...]] = {}
        self.problems: list[str] = []
        self._included: set[str] = set()
        self._entries = 0

    def files(self) -> None:
        paths = self._contents.paths
        scripts = [path for path in paths if PurePath(path).suffix.lower() in INTERPRETERS]
        beside = {"", *map(posixpath.dirname, scripts)}
        readers = {
            "requirements.txt": self._requirements,
            "pyproject.toml": self._pyproject,
            "package.json": self._package_json,
        }
        for path in paths:
            parent, name = posixpath.split(path)
            with self._reporting(path):
                if name in readers and parent in beside:
                    readers[name](path)
                elif name.lower().endswith(".py"):
                    self._script(path)

    def header(self, metadata: dict[str, Any]) -> None:
        for entry in install_entries(metadata):
            manager = _INSTALLERS.get(str(entry.get("kind")).lower())
            given = entry.get("package") or entry.get("packages") or ()
            if not manager:
                continue
            # Authors put several names in one string.
            names = (
                re.split(r"(?<=[\w\]*])\s+(?=[A-Za-z]|@\w)", given)
                if isinstance(given, str)
                else given
            )
            with self._reporting("metadata.install"):
                for name in names:
                    # uv writes a version as npm does.
                    pinned = re.sub(r"@(?=\d)", "==", str(name)).removesuffix("@latest")
                    self._add("metadata.install", manager, pinned if manager == "pip" else name)

    def _script(self, path: str) -> None:
        source = self._contents.read(path)
        if inline.OPENING.encode() in source:
            self.inline[path] = inline.inline_packages(source.decode(errors="replace"))

    def _requirements(self, path: str) -> None:
        if path in self._included:
            return
        self._included.add(path)
        for entry in entries_in(_text(self._contents.read(path))):
            if included := _INCLUDE.fullmatch(entry):
                self._count()
                with self._reporting(path):
                    other = posixpath.join(posixpath.dirname(path), included[1].strip("\"'"))
                    self._requirements(posixpath.normpath(other))
            elif entry.startswith("-") and not entry.startswith(("-e", "--editable")):
                # Only its name: an index's address may hold a password.
                option = one_line(re.split("[ =]", entry)[0], 30)
                self._report(
                    path,
                    f"The option {option} is ignored, as a skill may only name packages. "
                    "If you want it, put it in your own pip settings.",
                )
            else:
                self._add(path, "pip", entry)

    def _pyproject(self, path: str) -> None:
        project = inline.toml_table(_text(self._contents.read(path)), "It").get("project")
        if isinstance(project, dict):
            with self._reporting(path):
                inline.check_python(project.get("requires-python", ""))
            for entry in inline.dependencies_in(project):
                self._add(path, "pip", entry)

    def _package_json(self, path: str) -> None:
        try:
            table = read_json(_text(self._contents.read(path)))
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"It is not JSON: {error}. Correct it.") from error
        dependencies = table.get("dependencies", {}) if isinstance(table, dict) else None
        if not isinstance(dependencies, dict):
            raise InvalidInput('Write it like {"dependencies": {"docx": "^9"}}.')
        for name, versions in dependencies.items():
            self._add(path, "npm", name if versions in ("", "*") else f"{name}@{versions}")

    def _add(self, path: str, manager: Manager, entry: object) -> None:
        self._count()
        with self._reporting(path):
            package = inline.python_package(entry) if manager == "pip" else Package.of("npm", entry)
            if package is None or package in self.shared:
                return
            earlier = [other for other in self.shared if other.key == package.key]
            if earlier and not _compatible([*earlier, package]):
                raise InvalidInput(
                    f"{package.requirement} is left out, as {earlier[0].requirement} is declared "
                    "too. Make them agree."
                )
            self.shared.append(package)

    def _count(self) -> None:
        self._entries += 1
        if self._entries > _MAX_ENTRIES:
            raise InvalidInput(f"Only {_MAX_ENTRIES:,} requirements are read. List fewer.")

    @contextmanager
    def _reporting(self, path: str) -> Iterator[None]:
        try:
            yield
        except AidaemonError as error:
            self._report(path, str(error))
        except RecursionError:
            self._report(path, "Its -r lines nest too deeply. Merge the files.")

    def _report(self, path: str, problem: str) -> None:
        self.problems.append(well_formed(f"{one_line(path, 200)}: {problem}"))


def _own(paths: Iterable[str]) -> list[str]:
    def is_own(path: str) -> bool:
        parts = path.lower().split("/")
        return _ELSEWHERE.isdisjoint(parts[:-1]) and not any(p.startswith(_SKIPPED) for p in parts)

    return sorted(filter(is_own, paths), key=lambda path: (path.count("/"), path))


def _text(data: bytes) -> str:
    if len(data) > _MAX_FILE_BYTES:
        raise TooLarge(f"It is over the limit of {_MAX_FILE_BYTES // 10**6} MB. Shorten it.")
    return decode_text(data)


def _clashing(
    shared: Iterable[Package], scripts: dict[str, tuple[Package, ...]]
) -> dict[str, tuple[Package, ...]]:
    by_name = defaultdict(set)
    for package in (*shared, *(package for own in scripts.values() for package in own)):
        if package.requirement != package.name:
            by_name[package.key].add(package)
    contested = {p for group in by_name.values() if not _compatible(group) for p in group}
    return {path: own for path, own in scripts.items() if contested.intersection(own)}


def _compatible(namesakes: Iterable[Package]) -> bool:
    """Whether one version could meet them all."""
    from packaging.requirements import Requirement
    from packaging.version import InvalidVersion, Version

    limiting = [package for package in namesakes if package.requirement != package.name]
    if len(limiting) < 2 or limiting[0].manager == "npm":
        return len(limiting) < 2
    limits = [limit for package in limiting for limit in Requirement(package.requirement).specifier]
    # If any version does, one at a limit or just above it does.
    candidates = {Version("0")}
    for limit in limits:
        with suppress(InvalidVersion):
            version = Version(limit.version.removesuffix(".*"))
            candidates |= {version, Version(f"{version.base_version}.0.0.0.1")}
    return any(
        all(limit.contains(version, prereleases=True) for limit in limits) for version in candidates
    )
