"""Tools that load and manage skills."""

from html import escape
from typing import Literal

from pydantic import Field

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.operations.routing import RoutingOperations
from aidaemon.operations.skills import SkillOperations, SkillRow
from aidaemon.skills.bundle import virtual_directory
from aidaemon.skills.skillfile import MAX_SKILL_BYTES

_MAX_LISTED = 50
_MAX_FOUND = 15


class ActivateArguments(Arguments):
    skill_id: str = Field(description="The skill's name or id")


class ActivateSkill(Tool[ActivateArguments]):
    name = "activate_skill"
    description = "Load the instructions of a skill that fits the request and isn't active yet."
    arguments = ActivateArguments
    for_members = True
    max_result_chars = 2 * MAX_SKILL_BYTES

    def __init__(self, skills: SkillOperations) -> None:
        self._skills = skills

    def is_read_only(self, args: ActivateArguments) -> bool:
        return True

    async def run(self, args: ActivateArguments, context: ToolContext) -> ToolResult:
        skill = await self._skills.for_model(context, args.skill_id)
        files = await self._skills.files(skill)
        text = (
            f'<skill_content name="{escape(skill.name)}" id="{skill.id}">\n'
            f"{await self._skills.body(skill)}\n"
            "</skill_content>\n"
            f"Id: {skill.id}\n"
            f"Directory: {virtual_directory(skill)}\n"
            f"Files: {', '.join(files) or 'none'}"
        )
        return ToolResult(
            text, loaded_skill=skill.choice("loaded", "active", "the model loaded it")
        )


class ManageArguments(Arguments):
    action: Literal["list", "add_inline", "remove", "enable", "disable"]
    name: str = ""
    content: str = Field(
        "",
        description="add_inline: the whole file, a --- header (name, description, triggers) "
        "and then the instructions",
    )
    query: str = Field("", description="list: words to search for")


class ManageSkills(Tool[ManageArguments]):
    name = "manage_skills"
    description = "List or search all skills, or change them when the user asks for that."
    arguments = ManageArguments
    for_members = True

    def __init__(self, skills: SkillOperations, routing: RoutingOperations) -> None:
        self._skills = skills
        self._routing = routing

    def is_read_only(self, args: ManageArguments) -> bool:
        return args.action == "list"

    def is_lasting(self, args: ManageArguments) -> bool:
        return not self.is_read_only(args)

    async def approval(self, args: ManageArguments, context: ToolContext) -> Question | None:
        if self.is_lasting(args):
            context.actor.require_owner("change skills")
        if args.action == "add_inline":
            return Question(
                await self._skills.preview_write(context.actor, args.name, args.content)
            )
        if args.action == "remove":
            return Question(await self._skills.preview_remove(context.actor, _name(args)))
        return None

    async def run(self, args: ManageArguments, context: ToolContext) -> ToolResult:
        actor = context.actor
        if args.action == "list":
            return ToolResult(await self._listing(args.query, context))
        if args.action == "add_inline":
            row = await self._skills.write(actor, args.name, args.content)
            return ToolResult(
                " ".join([f"Saved {row.name}, version {row.version}.", *row.problems])
            )
        if args.action == "remove":
            return ToolResult(await self._skills.remove(actor, _name(args)))
        return ToolResult(
            await self._skills.set_enabled(actor, _name(args), args.action == "enable")
        )

    async def _listing(self, query: str, context: ToolContext) -> str:
        rows = await self._skills.list(context.actor, query)
        if query:
            # Search ranks what routing may pick. The plain match adds what it may not.
            found = await self._routing.find(context.actor, query, _MAX_FOUND)
            others = [row for row in rows if row.status != "enabled" or row.mode == "manual"]
            rows = (*map(SkillRow.of, found), *others[:_MAX_FOUND])
        lines = [
            f"- {row.name} ({row.source}, {row.status}): "
            + one_line(row.description or " ".join(row.problems), 300)
            for row in rows[:_MAX_LISTED]
        ]
        if len(rows) > _MAX_LISTED:
            lines.append(f"And {len(rows) - _MAX_LISTED:,} more. Narrow the list with a query.")
        return "\n".join(lines) or "No skill matches."


def _name(args: ManageArguments) -> str:
    if not args.name.strip():
        raise InvalidInput(f"{args.action} needs the skill's name.")
    return args.name
