"""What the tools that run things have in common: their skill, and their reach."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from aidaemon.core.errors import Forbidden, InvalidInput
from aidaemon.core.tools import ToolContext
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.scripts.files import SkillFiles
from aidaemon.features.scripts.place import Place
from aidaemon.features.scripts.runner import Runner
from aidaemon.skills.bundle import virtual_directory
from aidaemon.skills.skill import Skill

NO_SKILL = "none"


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) and value else value or []


Names = Annotated[list[str], BeforeValidator(_one_or_more), Field(max_length=100)]


class PlaceFinder:
    def __init__(self, skills: UsableSkills, files: SkillFiles, runner: Runner) -> None:
        self.has_skills = files.has_skills
        self._skills = skills
        self._files = files
        self._runner = runner

    async def find(
        self, context: ToolContext, name: str, command: str = "", lasting: bool = False
    ) -> Place:
        """If what the call leaves is `lasting`, it isn't put in a place that nobody chose."""
        if name.lower() == NO_SKILL:
            return await self._runner.place(context.actor, None)
        if name:
            skill = await self._skills.for_model(context, name)
            if not self._files.may_run(skill):
                raise Forbidden(f"Scripts are turned off for {skill.name}. Leave `skill` out.")
            return await self._runner.place(context.actor, skill)
        active = await self._active(context, command, lasting)
        try:
            return await self._runner.place(context.actor, active)
        except Forbidden:
            if context.actor.is_owner:
                raise
            # A skill that a member may not run must not take the terminal from them.
            return await self._runner.place(context.actor, None)

    def offered(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """With skills off, the model hears nothing of them."""
        unused = () if self.has_skills else ("skill", "reveal")
        kept = {name: one for name, one in parameters["properties"].items() if name not in unused}
        return parameters | {"properties": kept}

    async def _active(self, context: ToolContext, command: str, lasting: bool) -> Skill | None:
        active = await self._skills.in_use(context)
        if len(active) > 1:
            names = [skill.header.slug for skill in active if self._files.may_run(skill)]
            active = [skill for skill in active if f"{virtual_directory(skill)}/" in command]
            if lasting and names and len(active) != 1:
                raise InvalidInput(
                    "Several skills are active, and each has its own ~ and packages. Call again "
                    f"with `skill` set to the one it is for: {', '.join(names)}, or {NO_SKILL}."
                )
        return active[0] if len(active) == 1 and self._files.may_run(active[0]) else None
