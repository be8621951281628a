"""The skills that the user added, made or changed."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from aidaemon.config.values import expand_home
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.hermes.home import Home, listed
from aidaemon.features.moving.reading import read_text
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.skillfile import parse_skill

_NO_SKILLS = ("venv", "node_modules", "site-packages", "__pycache__")
_PARTS_OF_A_SKILL = ("references", "templates", "assets", "scripts")


def read(home: Home, found: Found) -> None:
    settings, own = home.table("skills"), home.folder / "skills"
    disabled = listed(settings.get("disabled"))
    others = [home.folder / expand_home(path) for path in listed(settings.get("external_dirs"))]
    bundled: dict[str, str] = {}
    with found.reading("skill", ".bundled_manifest"):
        lines = (line.partition(":") for line in read_text(own / ".bundled_manifest").splitlines())
        bundled = {name.strip(): digest.strip() for name, _, digest in lines}
    stock = []
    for folder in _skill_folders([own, *others]):
        with found.reading("skill", folder.name):
            if (name := _name(folder)) in disabled or folder.name in disabled:
                found.leave("skill", name, "It is turned off there.")
            # An older manifest has no digests.
            elif name in bundled and bundled[name] in ("", _digest(folder)):
                stock.append(name)
            else:
                found.skills.append(folder)
    if stock:
        why = f"They came with Hermes Agent, for its tools. Take one: `aidaemon skills add {own}`"
        found.leave("skill", ", ".join(stock), why)


def _skill_folders(roots: list[Path]) -> Iterator[Path]:
    """At any depth, since they lie in categories, and through links."""
    seen = set()
    for root in roots:
        for folder, inside, files in os.walk(root, followlinks=True):
            if (real := Path(folder).resolve()) in seen:
                inside.clear()
                continue
            seen.add(real)
            skipped = (*_NO_SKILLS, *(_PARTS_OF_A_SKILL if "SKILL.md" in files else ()))
            inside[:] = sorted(name for name in inside if name[0] != "." and name not in skipped)
            if "SKILL.md" in files:
                yield Path(folder)


def _name(folder: Path) -> str:
    try:
        return parse_skill(read_text(folder / "SKILL.md").encode(), folder.name).name
    except BrokenSkill as error:
        raise InvalidInput(f"It can't be read: {error}") from None


def _digest(folder: Path) -> str:
    """As Hermes tells whether a skill of its own was changed."""
    digest = hashlib.md5(usedforsecurity=False)
    for file in filter(Path.is_file, sorted(folder.rglob("*"))):
        digest.update(os.fsencode(file.relative_to(folder)) + file.read_bytes())
    return digest.hexdigest()
