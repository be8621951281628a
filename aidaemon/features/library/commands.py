"""Commands that list and choose skills."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import AsChat, command
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.skills import SKILLS_ARE_OFF, SkillRow, UsableSkills
from aidaemon.features.library.operations import Skills
from aidaemon.skills.library import Library

_MAX_LISTED = 40
_MAX_NAME_WORDS = 8


@dataclass(frozen=True)
class SkillCommands:
    library: Library
    skills: Skills
    usable_skills: UsableSkills
    conversations: Conversations

    @command("skills [WORDS]", "List or search the skills")
    async def _list(self, turn: Turn, query: str) -> str:
        if not self.library.enabled:
            return SKILLS_ARE_OFF
        rows = await self.skills.list(turn.message.actor, query)
        if not query:
            rows = tuple(sorted(rows, key=lambda row: (row.status != "broken", row.name.lower())))
        lines = [_line(row, turn.message.actor.is_owner_in_private) for row in rows[:_MAX_LISTED]]
        if len(rows) > _MAX_LISTED:
            lines.append(f"\nAnd {len(rows) - _MAX_LISTED:,} more. Search with `/skills WORDS`.")
        return "\n".join(lines) or "No skill matches."

    @command("skill NAME [MESSAGE]", "Use a skill, now or for the next message")
    async def _use(self, turn: Turn, argument: str) -> str | AsChat:
        if not argument:
            raise InvalidInput("Name the skill: `/skill NAME`. `/skills` lists them.")
        actor = turn.message.actor
        catalog = await self.library.seen_by(actor)
        name, message = argument.split()[0], ""
        # A name may have spaces, so the longest run of words that is one wins.
        for count in range(1, _MAX_NAME_WORDS + 1):
            parts = argument.split(maxsplit=count)
            if catalog.find(" ".join(parts[:count])):
                name, message = " ".join(parts[:count]), "".join(parts[count:])
        skill = await self.usable_skills.usable(actor, name)
        await self.conversations.choose_next_skill(turn, skill)
        return AsChat(message) if message else f"{skill.name} will be used for your next message."


def _line(row: SkillRow, with_paths: bool) -> str:
    marks = [mark for mark in (row.source, row.status) if mark not in ("library", "enabled")]
    label = f"**{row.name}**" + (f" ({', '.join(marks)})" if marks else "")
    if row.status in ("broken", "unavailable") and with_paths:
        return f"- {label}: {row.problems[-1]}"
    return f"- {label}: {one_line(row.description, 120)}"
