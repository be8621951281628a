"""Commands that show and delete facts."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import AsChat, command
from aidaemon.features.history import Erasing
from aidaemon.features.memory.operations import Memory

_MAX_LISTED = 60
_TYPED = re.compile(r"(?:([^/:\n]+)/)?([^/:\n]+):\s(.+)", re.DOTALL)


@dataclass(frozen=True)
class MemoryCommands:
    memory: Memory
    erasing: Erasing
    timezone: tzinfo

    @command("facts [WORDS]", "List or search what I remember")
    async def _list(self, turn: Turn, query: str) -> str:
        facts = await self.memory.facts(turn.message.actor, query)
        if not facts:
            return "No fact matches." if query else "I know no facts yet. Ask me to remember one."
        lines = [
            f"- #{fact.id} {fact.category} / {fact.key}: {one_line(fact.value, 200)}"
            f" ({fact.provenance}, {datetime.fromtimestamp(fact.updated_at, self.timezone):%F})"
            for fact in facts[:_MAX_LISTED]
        ]
        if len(facts) > _MAX_LISTED:
            lines.append(f"\nAnd {len(facts) - _MAX_LISTED:,} more. Search with `/facts WORDS`.")
        return "\n".join(lines)

    @command("remember [CATEGORY /] KEY: VALUE", "Save a fact exactly as you type it")
    async def _remember(self, turn: Turn, text: str) -> str | AsChat:
        if not text:
            raise InvalidInput("Say what to keep, as in `/remember home city: Lyon`.")
        if not (typed := _TYPED.fullmatch(text)):
            return AsChat(f"Remember {text}")
        fact = await self.memory.remember(turn.message.actor, *typed.groups("user"))
        return f"Remembered {fact.category} / {fact.key}."

    @command("forget ID", "Erase a fact, by its number or its key; or `everywhere TEXT`")
    async def _forget(self, turn: Turn, reference: str) -> str:
        if not reference:
            raise InvalidInput(
                "Say which fact: `/forget ID`. `/facts` lists them. To erase any text from our "
                "past, send `/forget everywhere TEXT`."
            )
        match reference.split(maxsplit=1):
            case [word, text] if word.lower() == "everywhere":
                return await self.erasing.erase_here(turn.message.actor, text, turn.id)
        return await self.memory.forget(turn.message.actor, reference, turn.id)
