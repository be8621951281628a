"""What an editor needs of a skill: its terms, and a save that overwrites nobody's change."""

import asyncio
from dataclasses import dataclass

from aidaemon.core.errors import Conflict, InvalidInput
from aidaemon.core.people import Actor
from aidaemon.core.text import well_formed
from aidaemon.skills.library import Library
from aidaemon.skills.needs import Needs
from aidaemon.skills.safeyaml import BrokenSkill
from aidaemon.skills.skill import Skill, slugify
from aidaemon.skills.skillfile import parse_skill


@dataclass(frozen=True)
class Standing:
    # What its revisions and uses are kept under.
    key: str
    revision: int
    needs: Needs
    # The files of the same name that it hides.
    shadows: list[str]
    # Why it can't be edited here, if it can't.
    fixed: str
    # Where it was installed from, if it was.
    origin: str


@dataclass(frozen=True)
class Editing:
    library: Library

    async def standing(self, actor: Actor, name: str) -> Standing:
        actor.require_owner("change skills")
        catalog = await self.library.catalog(actor.project)
        skill = catalog.get(name)
        hidden = (s for s in catalog.skills if s.status == "shadowed" and s.id == skill.id)
        shadows = [well_formed(other.file) for other in hidden]
        pin = (await self.library.shelf.pins()).get(skill.header.slug)
        origin = str(pin.source) if pin and skill.source == "library" else ""
        needs = Needs.of(skill.header.metadata)
        return Standing(skill.key, skill.revision, needs, shadows, _fixed(skill), origin)

    async def save(self, actor: Actor, name: str, content: str, revision: int) -> str:
        """`revision` is the one that the text was made from."""
        actor.require_owner("change skills")
        skill, data = (await self.library.catalog()).get(name), well_formed(content).encode()
        if why := _fixed(skill):
            raise Conflict(why)
        if skill.revision != revision:
            raise Conflict(f"{skill.name} has changed since you opened it. Look at that first.")
        try:
            parsed = await asyncio.to_thread(parse_skill, data, skill.alias)
        except BrokenSkill as error:
            raise InvalidInput(f"The skill can't be read: {error}") from None
        if slugify(parsed.name) != skill.header.slug:
            raise InvalidInput(f"Keep the name {skill.name}. Another name is a new skill.")
        saved = await self.library.change(skill, data, actor.person)
        copied = " The built-in was copied, and the copy replaces it." * (skill.source == "builtin")
        return f"Saved {saved.name} as revision {saved.revision}.{copied}"


def _fixed(skill: Skill) -> str:
    if skill.locked:
        return f"{skill.name} is locked. Unlock it to change it."
    if skill.source not in ("library", "builtin") or not skill.revision:
        kind = f"a {skill.source} skill" if skill.revision else skill.status
        return f"{skill.name} is {kind}. Change it where it is: {well_formed(skill.file)}"
    return ""
