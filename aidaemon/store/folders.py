"""The whole folders of installed skills, each belonging to a revision."""

from dataclasses import astuple, dataclass
from sqlite3 import Connection


@dataclass(frozen=True)
class Kept:
    hash: str
    packed: bytes
    pin: str


def keep(db: Connection, skill_id: str, kept: Kept, author: str | None, now: float) -> bool:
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


def get(db: Connection, skill_id: str, revision: int) -> Kept:
    row = db.execute(
        "SELECT folder_hash, packed, pin FROM skill_folders WHERE skill_id = ? AND revision = ?",
        (skill_id, revision),
    ).fetchone()
    return Kept(*row)
