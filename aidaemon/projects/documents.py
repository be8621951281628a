"""Finds a team's documents, and sorts them into skills, standards and knowledge."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import well_formed
from aidaemon.projects import globs
from aidaemon.projects.files import OWN_FOLDERS, Reader, is_settled
from aidaemon.projects.settings import TeamSettings

STANDARDS_FOLDERS = (*(f"{own}/standards" for own in OWN_FOLDERS), "standards")

_ENDINGS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc")
_MAX_ENTRIES = 20_000
_MAX_CHARS = 30_000_000
_HEADER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_ID = re.compile(r"""^id[ \t]*:[ \t]*["']?([^\s"'#]+)""", re.MULTILINE | re.IGNORECASE)
_ID_IN_NAME = re.compile(r"[A-Z]+(?:-[A-Z]+)*-\d+")


@dataclass(frozen=True, eq=False)
class Document:
    # From the project's root.
    path: str
    # The header's `id`, or else the file's name.
    id: str
    text: str


@dataclass(frozen=True)
class Documents:
    skills: tuple[Path, ...] = ()
    standards: tuple[Document, ...] = ()
    knowledge: tuple[Document, ...] = ()
    # Each real folder that has `skills` globs, with them.
    skill_sources: tuple[tuple[Path, tuple[str, ...]], ...] = ()

    def is_skill(self, file: Path) -> bool:
        return any(
            file.is_relative_to(top) and _marked(file, top, patterns)
            for top, patterns in self.skill_sources
        )


class DocumentCache:
    """Keeps what it has read, so that the next reading opens only the files that changed."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, Document]] = {}

    def read(self, reader: Reader, settings: TeamSettings) -> Documents:
        skills: dict[Path, None] = {}
        others: dict[Path, None] = {}
        skill_sources = []
        for source in settings.sources:
            top = reader.folder(source.path)
            # Not `resolve`, which raises for a loop of links.
            whole = Path(os.path.realpath(reader.root / source.path))
            if source.skills and whole.is_relative_to(reader.root):
                skill_sources.append((whole, source.skills))
            if top is None and whole.is_relative_to(reader.root):
                text = f"The source {source.path} does not exist. Create it, or take it out."
                reader.report(settings.file, text)
            for path in _documents(reader, top):
                is_skill = _marked(reader.root / path, whole, source.skills)
                (skills if is_skill else others)[path] = None
        standards = {
            path: None
            for folder in STANDARDS_FOLDERS
            for path in _documents(reader, reader.folder(folder), (".yaml", ".yml"))
        }
        knowledge = [path for path in others if path not in skills and path not in standards]
        self._known = self._current(reader, [*standards, *knowledge])
        return Documents(
            tuple(reader.root / path for path in skills),
            tuple(self._known[path][1] for path in standards if path in self._known),
            tuple(self._known[path][1] for path in knowledge if path in self._known),
            tuple(skill_sources),
        )

    def _current(self, reader: Reader, paths: list[Path]) -> dict[Path, tuple[object, Document]]:
        current, room = {}, _MAX_CHARS
        for path in paths:
            signature, known = _signature(reader.root / path), self._known.get(path)
            try:
                fresh = known and known[0] == signature
                current[path] = known if known and fresh else (signature, _document(reader, path))
            except AidaemonError as error:
                reader.report(path, error)
                continue
            if (room := room - len(current[path][1].text)) < 0:
                reader.report(path, "The documents after this are too many. Name narrower sources.")
                break
        return current


def _documents(reader: Reader, top: Path | None, more: tuple[str, ...] = ()) -> Iterable[Path]:
    files = reader.walk(top, _MAX_ENTRIES) if top else ()
    return (path for path in files if path.suffix.lower() in (*_ENDINGS, *more))


def _marked(file: Path, top: Path, patterns: Iterable[str]) -> bool:
    path = file.name if file == top else str(file.relative_to(top))
    return any(globs.matches(pattern, path) for pattern in patterns)


def _signature(file: Path) -> object:
    """Equal ones mean equal content. Where that can't be told, it equals no other."""
    with suppress(OSError):
        if is_settled(info := file.stat()):
            return info.st_ino, info.st_size, info.st_ctime_ns
    return object()


def _document(reader: Reader, path: Path) -> Document:
    text = reader.text(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        named = _ID.search(text)
    elif header := _HEADER.match(text):
        named, text = _ID.search(header[1]), text[header.end() :]
    else:
        named = None
    in_name = _ID_IN_NAME.match(path.stem)
    name = named[1] if named else in_name[0] if in_name else path.stem
    return Document(well_formed(str(path)), well_formed(name), text.strip())
