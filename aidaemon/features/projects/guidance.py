"""A repository's AGENTS.md or CLAUDE.md, with the documents that it imports."""

import os
import re
from contextlib import suppress
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import CODE, well_formed
from aidaemon.features.projects.knowledge import Excerpt
from aidaemon.skills.project.files import GUIDANCE_FILES, ProjectReader

_MAX_HOPS = 4
_MAX_FILES = 30
# What is imported turns read-only, so files that are part of the work are left for read_file.
_IMPORT = re.compile(r"(?<![^\s(])@(?!/)([\w./-]{1,200}\.md)(?![./-]?\w)")


def read_guidance(reader: ProjectReader) -> list[Excerpt]:
    """The main file first."""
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
            if reader.root / target not in paths and len(paths) < _MAX_FILES:
                paths.append(reader.root / target)
                if (imported := _text(reader, target)) and imported not in (f[1] for f in found):
                    found.append((target, imported, hops + 1))
    return [Excerpt(well_formed(str(file)), text) for file, text, _ in found]


def _imports(reader: ProjectReader, file: Path, text: str) -> list[Path]:
    targets = []
    for name in _IMPORT.findall(CODE.sub(" ", text))[:_MAX_FILES]:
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
