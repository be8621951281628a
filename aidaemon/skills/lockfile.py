"""Records where each installed skill came from, and exactly what was approved."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from aidaemon.core import codec
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.skills.folders import Files, hashes, read_folder
from aidaemon.skills.skill import Skill, slugify

NAME = "skills.lock.json"


@dataclass(frozen=True)
class Location:
    # `files` is a folder on a web server, each of whose `files` is fetched by itself.
    kind: Literal["url", "files", "git", "path", "clawhub"]
    url: str
    # A branch, tag or commit. Empty for the default branch. On ClawHub, a version.
    ref: str = ""
    # Inside a repository, an archive or a local folder.
    path: str = ""
    files: tuple[str, ...] = ()
    # Of the download, as sha256:HEX, if a registry gave one.
    digest: str = ""

    def __str__(self) -> str:
        place = f"{self.ref}:{self.path}" if self.path else self.ref
        return f"{self.url}#{place}" if place else self.url


@dataclass(frozen=True)
class Pin:
    source: Location
    # A commit, or else the download's sha256:HEX.
    revision: str
    hash: str
    files: dict[str, str]
    # The registry that listed it, and under what name.
    registry: str = ""
    listed_as: str = ""

    def changes(self, files: Files) -> list[str]:
        old, new = self.files, hashes(files)
        return [
            f"{path} ({'added' if path not in old else 'changed' if path in new else 'deleted'})"
            for path in sorted({*old, *new})
            if old.get(path) != new.get(path)
        ]


@dataclass(frozen=True)
class _Document:
    version: int
    skills: dict[str, Pin]


def read(file: Path) -> dict[str, Pin]:
    """By slug."""
    try:
        document = codec.load(_Document, decode_text(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InvalidInput(f"{file} can't be read: {error.strerror}.") from None
    except (ValidationError, InvalidInput):
        document = None
    if document is None or any("/" in slug or slug != slugify(slug) for slug in document.skills):
        raise InvalidInput(f"{file} is not a valid lockfile. Mend it, or restore it from a copy.")
    if document.version != 1:
        raise InvalidInput(f"{file} is from a newer aidaemon. Upgrade this one.")
    return document.skills


def with_pin(file: Path, slug: str, pin: Pin | None) -> bytes:
    """Sorted, indented and free of times, so that it merges well under version control."""
    pins = {name: other for name, other in (read(file) | {slug: pin}).items() if other}
    document = json.loads(codec.dump(_Document, _Document(1, pins)))
    return f"{json.dumps(document, indent=2, sort_keys=True)}\n".encode()


def changes_to(skill: Skill, library: Path) -> list[str]:
    """Since it was installed. Empty for a skill that wasn't."""
    pin = read(library / NAME).get(skill.header.slug) if skill.source == "library" else None
    return pin.changes(read_folder(skill.folder)) if pin and skill.folder else []
