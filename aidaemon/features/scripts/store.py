"""The packages that owners had installed for each skill."""

from collections.abc import Sequence
from sqlite3 import Connection

from aidaemon.core.packages import Package


def added(db: Connection, skill_key: str, declared: Sequence[Package]) -> tuple[Package, ...]:
    """Without those for which the skill has declared another version since."""
    rows = db.execute(
        "SELECT manager, name, requirement, replaces FROM packages WHERE skill_key = ?",
        (skill_key,),
    )
    stored = ((Package(*row[:3]), row[3]) for row in rows)
    return tuple(one for one, replaces in stored if _namesakes(one, declared) in ("", replaces))


def add(
    db: Connection, skill_key: str, packages: Sequence[Package], declared: Sequence[Package]
) -> None:
    known = added(db, skill_key, declared)
    db.executemany(
        "INSERT OR REPLACE INTO packages VALUES (?, ?, ?, ?, ?)",
        [
            (skill_key, one.manager, one.name, one.requirement, _namesakes(one, declared))
            for one in packages
            if not one.is_among(known)
        ],
    )


def forget(db: Connection, skill_key: str) -> None:
    db.execute("DELETE FROM packages WHERE skill_key = ?", (skill_key,))


def _namesakes(package: Package, declared: Sequence[Package]) -> str:
    return " ".join(other.requirement for other in declared if other.key == package.key)
