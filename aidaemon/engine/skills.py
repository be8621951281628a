"""Listing, reading and changing skills."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import yaml

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput
from aidaemon.core.people import Actor
from aidaemon.core.text import fenced, well_formed
from aidaemon.core.tools import ToolContext
from aidaemon.core.words import keywords
from aidaemon.projects.reading import required_standards
from aidaemon.skills.bundle import bundled_files
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library, refuse_if_locked
from aidaemon.skills.safeyaml import BrokenSkill
from aidaemon.skills.scope import AppliesTo
from aidaemon.skills.skill import Skill, slugify
from aidaemon.skills.skillfile import SkillFile, parse_skill

SKILLS_ARE_OFF = "Skills are off. Set enabled = true under [skills] to use them."
MODES = {
    "always": "it is in every prompt",
    "auto": "routing picks it when it fits",
    "manual": "it is used only when named",
    "off": "it is never used",
}


@dataclass(frozen=True)
class SkillRow:
    id: str
    name: str
    description: str
    triggers: tuple[str, ...]
    version: str
    source: str
    format: str
    path: str
    status: str
    problems: tuple[str, ...]
    mode: str
    locked: bool
    only_for: str | None
    applies_to: AppliesTo | None = field(default=None, kw_only=True)
    # The file of the skill that is used in its place.
    shadowed_by: str | None = field(default=None, kw_only=True)
    # When it last reached an agent, if that was in the last 30 days.
    last_used: float | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, skill: Skill) -> "SkillRow":
        path = well_formed(skill.file)
        return cls(
            id=skill.id,
            name=skill.name,
            description=skill.description,
            triggers=skill.header.triggers,
            version=skill.version,
            source=skill.source,
            format=skill.format,
            path=path,
            status=skill.status,
            mode=skill.mode,
            locked=skill.locked,
            only_for=skill.scope,
            applies_to=skill.header.applies_to,
            problems=tuple(f"{path}: {problem}" for problem in skill.problems),
        )


@dataclass(frozen=True)
class SkillPage(SkillRow):
    text: str
    files: list[str]


class Skills:
    def __init__(self, library: Library) -> None:
        self._library = library

    async def list(
        self, actor: Actor, query: str = "", everyones: bool = False
    ) -> tuple[SkillRow, ...]:
        """Every skill, or those that share a word with the query, best first."""
        catalog, uses = await self._library.catalog(actor.project), await self._library.last_uses()
        skills = (
            catalog if everyones and actor.is_owner_in_private else catalog.seen_by(actor)
        ).skills

        def row(skill: Skill) -> SkillRow:
            plain = SkillRow.of(skill)
            if skill.status == "shadowed":
                return replace(plain, shadowed_by=well_formed(catalog.get(skill.id).file))
            used = skill.revision and uses.get(skill.key)
            return replace(plain, last_used=used) if used else plain

        return await asyncio.to_thread(
            lambda: tuple(map(row, _matching(skills, query) if query else skills))
        )

    async def show(self, actor: Actor, name: str) -> SkillPage:
        skill = (await self._catalog(actor)).get(name)
        text = decode_text(await self._library.content(skill)) if skill.revision else ""
        files = await asyncio.to_thread(bundled_files, skill) if skill.revision else []
        return SkillPage(**vars(SkillRow.of(skill)), text=text, files=files)

    async def usable(self, actor: Actor, name: str) -> Skill:
        skill = (await self._catalog(actor)).seen_by(actor).get(name)
        if skill.status != "enabled":
            why = " ".join(skill.problems) if skill.status != "disabled" else "Enable it first."
            raise Conflict(f"{skill.name} is {skill.status}. {why}")
        return skill

    async def for_model(self, context: ToolContext, name: str) -> Skill:
        # One that the user or a step named may be none of the agent's own.
        wider = (await self._catalog(context.actor.unattached)).find(name)
        named = wider is not None and wider.id in context.active_skills
        skill = await self.usable(context.actor.unattached if named else context.actor, name)
        held_back = skill.header.manual or skill.id in context.blocked_skills
        if held_back and skill.id not in context.active_skills:
            raise Forbidden(f"Only the user can start this skill, with ${skill.header.slug}.")
        return skill

    async def in_use(self, context: ToolContext) -> Sequence[Skill]:
        catalog = await self._library.catalog(context.actor.project)
        return [*filter(None, map(catalog.find_enabled, context.in_use()))]

    async def files(self, skill: Skill) -> Sequence[str]:
        return await self._library.files(skill)

    async def body(self, skill: Skill) -> str:
        return await self._library.expanded(skill)

    async def standards(self, actor: Actor, skill: Skill) -> Sequence[str]:
        """The ids and paths of those that it requires, in the actor's project."""
        if not (actor.project and skill.header.standards):
            return []
        known = (await self._library.team_view(actor.project)).project.documents.standards
        return [found.title for found in required_standards(known, skill.header.standards)]

    async def preview_write(self, actor: Actor, name: str, content: str) -> str:
        """Checks all that `write` would, and says what it would do."""
        actor.require_owner("change skills")
        catalog = await self._for_writing(actor)
        text, parsed = await asyncio.to_thread(_complete, name, content)
        self._library.target_for(parsed.name, catalog)
        existing = catalog.find(parsed.name)
        action = f"Add the skill {parsed.name}"
        if existing and existing.header.slug == slugify(parsed.name):
            action = f"Replace the {existing.source} skill {existing.name} ({existing.version})"
        return f"{action} with this text?\n\n{fenced(text.rstrip())}"

    async def write(
        self, actor: Actor, name: str, content: str, replace: bool = True, scope: str | None = None
    ) -> SkillRow:
        actor.require_owner("change skills")
        catalog = await self._for_writing(actor)
        text, parsed = await asyncio.to_thread(_complete, name, content)
        if not replace and (existing := catalog.find(parsed.name)):
            raise Conflict(f"{existing.name} exists already, at {existing.file}.")
        return SkillRow.of(
            await self._library.write(parsed.name, text.encode(), actor.person, scope)
        )

    async def preview_remove(self, actor: Actor, name: str) -> str:
        actor.require_owner("change skills")
        skill = (await self._catalog(actor)).get(name)
        refuse_if_locked(skill)
        page = await self.show(actor, name)
        action = "Remove" if self._library.can_remove(skill) else "Disable"
        question = f"{action} the {skill.source} skill {skill.name}?"
        return f"{question}\n\n{fenced(page.text.rstrip())}" if page.text else question

    async def remove(self, actor: Actor, name: str) -> str:
        actor.require_owner("change skills")
        skill = (await self._catalog(actor)).get(name)
        if self._library.can_remove(skill):
            kept = await self._library.remove(skill)
            successor = (await self._catalog(actor)).find_enabled(skill.id)
            after = f" The {successor.source} skill of that name applies now." if successor else ""
            secrets = " Its secrets are deleted." if skill.header.box else ""
            return f"Removed {skill.name}. Its files are kept in {kept}.{secrets}{after}"
        await self.set_enabled(actor, name, False)
        return f"Disabled {skill.name}. Its file is not the library's, so it stays: {skill.file}"

    async def set_enabled(self, actor: Actor, name: str, enabled: bool) -> str:
        actor.require_owner("change skills")
        skill = (await self._catalog(actor)).get(name)
        if skill.status in ("broken", "shadowed"):
            raise Conflict(f"{skill.name} is {skill.status}. {SkillRow.of(skill).problems[-1]}")
        skill = await self._library.configure(skill, enabled=enabled)
        return f"{skill.name} is {skill.status}."

    async def set_mode(self, actor: Actor, name: str, mode: str) -> str:
        actor.require_owner("change skills")
        if (mode := mode.lower()) not in MODES:
            raise InvalidInput(f"A mode is one of {', '.join(MODES)}.")
        await self.set_enabled(actor, name, mode != "off")
        skill = (await self._catalog(actor)).get(name)
        if mode != "off":
            await self._library.configure(skill, mode=mode)
        return f"{skill.name} is now {mode}: {MODES[mode]}."

    async def set_locked(self, actor: Actor, name: str, locked: bool) -> str:
        actor.require_owner("change skills")
        skill = await self._library.configure((await self._catalog(actor)).get(name), locked=locked)
        return f"{skill.name} is {'locked' if locked else 'unlocked'}."

    async def share(self, actor: Actor, name: str) -> str:
        actor.require_owner("share a skill")
        skill = await self._library.configure((await self._catalog(actor)).get(name), scope=None)
        return f"{skill.name} is for everyone."

    async def _for_writing(self, actor: Actor) -> Catalog:
        """New text goes to the library, even from inside a project."""
        return await self._catalog(replace(actor.unattached, project=""))

    async def _catalog(self, actor: Actor) -> Catalog:
        if not self._library.enabled:
            raise Conflict(SKILLS_ARE_OFF)
        catalog = await self._library.catalog(actor.project)
        # An owner manages everyone's skills, though routing gives them only their own.
        return catalog if actor.is_owner_in_private else catalog.seen_by(actor)


def with_header(name: str, description: str, triggers: str, body: str) -> str:
    header: dict[str, object] = {"name": name, "description": description}
    if triggers:
        header["metadata"] = {"triggers": triggers}
    fields = yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=10_000)
    return f"---\n{fields}---\n{body.strip()}\n"


def _complete(name: str, content: str) -> tuple[str, SkillFile]:
    """The text as it will be saved: with a header that holds its name."""
    text = well_formed(content).strip() + "\n"
    try:
        parsed = parse_skill(text.encode(), name)
        if not parsed.name:
            raise InvalidInput("The skill has no name. Give one, or put it in the header.")
        if not parsed.header:
            text = with_header(parsed.name, parsed.description, "", parsed.body)
            parsed = parse_skill(text.encode(), name)
    except BrokenSkill as error:
        raise InvalidInput(f"The skill can't be read: {error}") from None
    if not parsed.body.strip():
        raise InvalidInput("The skill has no instructions. Write them below its header.")
    return text, parsed


def _matching(skills: tuple[Skill, ...], query: str) -> list[Skill]:
    wanted = [word.replace(" ", "") for word in keywords(query)]

    def score(skill: Skill) -> int:
        name = skill.name.casefold()
        rest = f"{skill.description} {' '.join(skill.header.triggers)}".casefold()
        return sum(2 * (word in name) + (word in rest) for word in wanted)

    return sorted(filter(score, skills), key=score, reverse=True)
