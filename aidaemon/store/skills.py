"""What the database knows about skills: parsed headers, versions and switches."""

import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from sqlite3 import Connection
from typing import Any


@dataclass(frozen=True)
class Revision:
    number: int
    hash: str


def cached_files(db: Connection) -> dict[str, tuple[str, str]]:
    """Signature and parsed form, by path."""
    rows = db.execute("SELECT path, signature, parsed FROM skill_files")
    return {os.fsdecode(path): (signature, parsed) for path, signature, parsed in rows}


def update_cache(db: Connection, files: list[tuple[str, str, str]], gone: Iterable[str]) -> None:
    # Paths are bytes, since a file's name need not be valid UTF-8.
    db.executemany("DELETE FROM skill_files WHERE path = ?", [(os.fsencode(p),) for p in gone])
    db.executemany(
        "INSERT OR REPLACE INTO skill_files VALUES (?, ?, ?)",
        [(os.fsencode(path), signature, parsed) for path, signature, parsed in files],
    )


def latest_revisions(db: Connection) -> dict[str, Revision]:
    rows = db.execute("SELECT skill_id, max(revision), hash FROM skill_versions GROUP BY skill_id")
    return {skill_id: Revision(number, digest) for skill_id, number, digest in rows}


@dataclass(frozen=True)
class NewVersion:
    skill_id: str
    name: str
    hash: str
    author: str | None
    compressed: bytes

    @classmethod
    def of(
        cls, skill_id: str, name: str, digest: str, author: str | None, content: bytes
    ) -> "NewVersion":
        return cls(skill_id, name, digest, author, zlib.compress(content, 1))


def add_versions(db: Connection, versions: list[NewVersion], now: float) -> dict[str, Revision]:
    added = {}
    for new in versions:
        # Beside max(), SQLite gives a bare column from the row that holds the maximum.
        number, digest = db.execute(
            "SELECT coalesce(max(revision), 0), hash FROM skill_versions WHERE skill_id = ?",
            (new.skill_id,),
        ).fetchone()
        # A command in another process may have stored the same change just now.
        if digest != new.hash:
            number += 1
            db.execute(
                "INSERT INTO skill_versions VALUES (?, ?, ?, ?, ?, ?, ?)",
                (new.skill_id, number, new.name, new.hash, new.author, now, new.compressed),
            )
        added[new.skill_id] = Revision(number, new.hash)
    return added


def copy_versions(db: Connection, skill_id: str, to: str) -> None:
    """Those that are numbered past any which `to` has."""
    db.execute(
        "INSERT INTO skill_versions SELECT :to, revision, name, hash, author, created_at,"
        " compressed FROM skill_versions WHERE skill_id = :id AND revision >"
        " (SELECT coalesce(max(revision), 0) FROM skill_versions WHERE skill_id = :to)",
        {"id": skill_id, "to": to},
    )


def content(db: Connection, skill_id: str, revision: int) -> bytes:
    (compressed,) = db.execute(
        "SELECT compressed FROM skill_versions WHERE skill_id = ? AND revision = ?",
        (skill_id, revision),
    ).fetchone()
    return zlib.decompress(compressed)


def content_of(db: Connection, skill_id: str, digest: str) -> bytes:
    """Also once the skill is removed, and its versions are under another key."""
    row = db.execute(
        "SELECT compressed FROM skill_versions WHERE skill_id = ? AND hash = ?", (skill_id, digest)
    ).fetchone()
    return zlib.decompress(row[0]) if row else content_by_hash(db, digest)


def contents_of(db: Connection, versions: list[tuple[str, str]]) -> list[bytes]:
    return [content_of(db, skill_id, digest) for skill_id, digest in versions]


def content_by_hash(db: Connection, digest: str) -> bytes:
    """Empty if no version has it."""
    row = db.execute("SELECT compressed FROM skill_versions WHERE hash = ?", (digest,)).fetchone()
    return zlib.decompress(row[0]) if row else b""


@dataclass(frozen=True)
class Version:
    skill_id: str
    revision: int
    name: str
    hash: str
    # None for an edit that was found on disk.
    author: str | None
    created_at: float
    # Of the whole folder, where that is kept too.
    folder_hash: str | None = None

    def same_as(self, other: "Version") -> bool:
        """Folders are compared only if both were kept."""
        folders = {self.folder_hash, other.folder_hash} - {None}
        return self.hash == other.hash and len(folders) < 2


def versions(db: Connection, skill_id: str) -> list[Version]:
    rows = db.execute(
        "SELECT skill_id, revision, name, hash, author, created_at, folder_hash"
        " FROM skill_versions LEFT JOIN skill_folders USING (skill_id, revision)"
        " WHERE skill_id = ? ORDER BY revision",
        (skill_id,),
    )
    return [Version(*row) for row in rows]


@dataclass(frozen=True)
class KeptFolder:
    """All the files of an installed skill, at one revision."""

    hash: str
    packed: bytes
    pin: str


def keep_folder(
    db: Connection, skill_id: str, kept: KeptFolder, author: str | None, now: float
) -> bool:
    """With the latest revision, or with a new one if that has other files. True if new."""
    revision, known = db.execute(
        "SELECT revision, folder_hash FROM skill_versions LEFT JOIN skill_folders"
        " USING (skill_id, revision) WHERE skill_id = ? ORDER BY revision DESC LIMIT 1",
        (skill_id,),
    ).fetchone()
    if known == kept.hash:
        return False
    if known:
        db.execute(
            "INSERT INTO skill_versions SELECT skill_id, revision + 1, name, hash, ?, ?, compressed"
            " FROM skill_versions WHERE skill_id = ? AND revision = ?",
            (author, now, skill_id, revision),
        )
        revision += 1
    db.execute(
        "INSERT INTO skill_folders VALUES (?, ?, ?, ?, ?)", (skill_id, revision, *astuple(kept))
    )
    return bool(known)


def kept_folder(db: Connection, skill_id: str, revision: int) -> KeptFolder:
    row = db.execute(
        "SELECT folder_hash, packed, pin FROM skill_folders WHERE skill_id = ? AND revision = ?",
        (skill_id, revision),
    ).fetchone()
    return KeptFolder(*row)


def first_seen(db: Connection) -> dict[str, float]:
    rows = db.execute("SELECT skill_id, created_at FROM skill_versions WHERE revision = 1")
    return dict(map(tuple, rows))


@dataclass(frozen=True)
class Settings:
    """What an owner has decided about a skill, apart from its file."""

    enabled: bool = True
    mode: str | None = None
    locked: bool = False
    scope: str | None = None


def settings(db: Connection) -> dict[str, Settings]:
    rows = db.execute("SELECT skill_id, enabled, mode, locked, scope FROM skill_settings")
    return {row[0]: Settings(bool(row[1]), row[2], bool(row[3]), row[4]) for row in rows}


def change_settings(db: Connection, skill_id: str, changes: Mapping[str, Any]) -> None:
    new = replace(settings(db).get(skill_id, Settings()), **changes)
    db.execute(
        "INSERT OR REPLACE INTO skill_settings (skill_id, enabled, mode, locked, scope)"
        " VALUES (?, ?, ?, ?, ?)",
        (skill_id, *astuple(new)),
    )
