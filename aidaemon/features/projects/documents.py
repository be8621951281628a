"""What a project holds beside its skills: standards, knowledge, guidance and workflows."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import CODE, well_formed
from aidaemon.features.projects.knowledge import Document, Excerpt, Knowledge
from aidaemon.features.projects.workflows import read_workflows
from aidaemon.skills.project.files import (
    GUIDANCE_FILES,
    STANDARDS_FOLDERS,
    ProjectReader,
    is_settled,
)

_MAX_CHARS = 30_000_000
_HEADER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_ID = re.compile(r"""^id[ \t]*:[ \t]*["']?([^\s"'#]+)""", re.MULTILINE | re.IGNORECASE)
_ID_IN_NAME = re.compile(r"[A-Z]+(?:-[A-Z]+)*-\d+")
_MAX_HOPS = 4
_MAX_IMPORTS = 30
# What is imported turns read-only, so files that are part of the work are left for read_file.
_IMPORT = re.compile(r"(?<![^\s(])@(?!/)([\w./-]{1,200}\.md)(?![./-]?\w)")

# Each with the signature of its file.
_Known = dict[Path, tuple[object, Document]]


class Documents:
    """Get a project's with `project.part(Documents)`."""

    def __init__(
        self, reader: ProjectReader, found: Sequence[Path], before: "Documents | None"
    ) -> None:
        standards = {
            path: None
            for folder in STANDARDS_FOLDERS
            for path in reader.documents(reader.folder(folder), (".yaml", ".yml"))
        }
        known = _read(reader, standards | dict.fromkeys(found), before._known if before else {})
        self._known: _Known = known
        self.standards = tuple(known[path][1] for path in known if path in standards)
        others = [known[path][1] for path in known if path not in standards]
        same = before and before.knowledge.documents == others
        self.knowledge: Knowledge = before.knowledge if before and same else Knowledge(others)
        self.guidance = _guidance(reader)
        self.workflows = read_workflows(reader)
        if self.standards:
            reader.instructions += [reader.root / folder for folder in STANDARDS_FOLDERS]

    def required(self, patterns: Iterable[str]) -> list[Excerpt]:
        """The standards with such ids, in that order. Of two with one id, the first is taken."""
        found: dict[str, Excerpt] = {}
        for pattern in patterns:
            for document in _matching(self.standards, pattern.upper()):
                title = f"{document.id} ({document.path})"
                found.setdefault(document.id.upper(), Excerpt(title, document.text))
        return list(found.values())


@lru_cache(maxsize=64)
def _matching(standards: tuple[Document, ...], pattern: str) -> list[Document]:
    return [document for document in standards if fnmatchcase(document.id.upper(), pattern)]


def _read(reader: ProjectReader, paths: Iterable[Path], before: _Known) -> _Known:
    """Opens only the files that changed."""
    current, room = {}, _MAX_CHARS
    for path in paths:
        signature, known = _signature(reader.root / path), before.get(path)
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


def _signature(file: Path) -> object:
    """Equal ones mean equal content. Where that can't be told, it equals no other."""
    with suppress(OSError):
        if is_settled(info := file.stat()):
            return info.st_ino, info.st_size, info.st_ctime_ns
    return object()


def _document(reader: ProjectReader, path: Path) -> Document:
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


def _guidance(reader: ProjectReader) -> list[Excerpt]:
    """AGENTS.md or CLAUDE.md, and then the documents that it imports."""
    paths = reader.instructions
    for name in GUIDANCE_FILES:
        paths.append(reader.root / name)
        if text := _text(reader, Path(name)):
            break
    else:
        return []
    found = [(Path(name), text, 0)]
    for file, text, hops in found:
        for target in _imports(reader, file, text) if hops < _MAX_HOPS else ():
            if reader.root / target not in paths and len(paths) < _MAX_IMPORTS:
                paths.append(reader.root / target)
                if (imported := _text(reader, target)) and imported not in (f[1] for f in found):
                    found.append((target, imported, hops + 1))
    return [Excerpt(well_formed(str(file)), text) for file, text, _ in found]


def _imports(reader: ProjectReader, file: Path, text: str) -> list[Path]:
    targets = []
    for name in _IMPORT.findall(CODE.sub(" ", text))[:_MAX_IMPORTS]:
        target = Path(os.path.normpath(file.parent / name))
        with suppress(AidaemonError):
            if target.stem.upper() != "README":
                reader.inside(target)
                targets.append(target)
    return targets


def _text(reader: ProjectReader, path: Path) -> str:
    if (real := reader.folder(path)) and real.is_file():
        try:
            return reader.text(path).strip()
        except AidaemonError as error:
            reader.report(path, error)
    return ""
