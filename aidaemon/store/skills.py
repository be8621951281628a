"""What the database knows about skills: parsed headers, versions, switches and use."""

import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.trace import SkillChoice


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


def content(db: Connection, skill_id: str, revision: int) -> bytes:
    (compressed,) = db.execute(
        "SELECT compressed FROM skill_versions WHERE skill_id = ? AND revision = ?",
        (skill_id, revision),
    ).fetchone()
    return zlib.decompress(compressed)


def disabled(db: Connection) -> set[str]:
    return {row[0] for row in db.execute("SELECT skill_id FROM skill_settings WHERE NOT enabled")}


def set_enabled(db: Connection, skill_id: str, enabled: bool) -> None:
    db.execute(
        "INSERT INTO skill_settings (skill_id, enabled) VALUES (?, ?)"
        " ON CONFLICT DO UPDATE SET enabled = excluded.enabled",
        (skill_id, enabled),
    )


def modes(db: Connection) -> dict[str, str]:
    rows = db.execute("SELECT skill_id, mode FROM skill_settings WHERE mode IS NOT NULL")
    return dict(map(tuple, rows))


def set_mode(db: Connection, skill_id: str, mode: str) -> None:
    set_enabled(db, skill_id, True)
    db.execute("UPDATE skill_settings SET mode = ? WHERE skill_id = ?", (mode, skill_id))


def log_activations(db: Connection, turn_seq: int, skills: list[SkillChoice], now: float) -> None:
    db.executemany(
        "INSERT INTO activations VALUES (?, ?, ?, ?, ?)",
        [(turn_seq, skill.id, skill.revision, skill.cause, now) for skill in skills],
    )


def use_counts(db: Connection, since: float, until: float) -> dict[str, int]:
    rows = db.execute(
        "SELECT skill_id, count(*) FROM activations WHERE at >= ? AND at < ? GROUP BY skill_id",
        (since, until),
    )
    return dict(map(tuple, rows))
