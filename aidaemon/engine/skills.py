"""Which skills an actor or the model may use, and how a skill is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from aidaemon.core.errors import Conflict, Forbidden
from aidaemon.core.people import Actor
from aidaemon.core.text import well_formed
from aidaemon.core.tools import ToolContext
from aidaemon.skills.library import Library
from aidaemon.skills.scope import AppliesTo
from aidaemon.skills.skill import Skill

SKILLS_ARE_OFF = "Skills are off. Set enabled = true under [skills] to use them."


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
class UsableSkills:
    library: Library

    async def usable(self, actor: Actor, name: str) -> Skill:
        if not self.library.enabled:
            raise Conflict(SKILLS_ARE_OFF)
        skill = (await self.library.seen_by(actor)).get(name)
        if skill.status != "enabled":
            why = " ".join(skill.problems) if skill.status != "disabled" else "Enable it first."
            raise Conflict(f"{skill.name} is {skill.status}. {why}")
        return skill

    async def for_model(self, context: ToolContext, name: str) -> Skill:
        # One that the user or a step named may be none of the agent's own.
        wider = (await self.library.seen_by(context.actor.unattached)).find(name)
        named = wider is not None and wider.id in context.active_skills
        skill = await self.usable(context.actor.unattached if named else context.actor, name)
        held_back = skill.header.manual or skill.id in context.blocked_skills
        if held_back and skill.id not in context.active_skills:
            raise Forbidden(f"Only the user can start this skill, with ${skill.header.slug}.")
        return skill

    async def in_use(self, context: ToolContext) -> Sequence[Skill]:
        catalog = await self.library.catalog(context.actor.project)
        return [*filter(None, map(catalog.find_enabled, context.in_use()))]
