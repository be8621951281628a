"""The command that shows and deletes one's own files."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.features.files.disk import Disk

_HOW = (
    "`/disk clear` deletes this conversation's files for good. `/disk clear all` also deletes "
    "those of {whose} other conversations, and what skills have kept."
)


@dataclass(frozen=True)
class DiskCommands:
    disk: Disk

    @command("disk [clear]", "Show the space that files take, or free it")
    async def _run(self, turn: Turn, argument: str) -> str:
        actor, address, words = turn.message.actor, turn.message.address, argument.lower().split()
        how = _HOW.format(whose="this group's" if actor.group else "your")
        if not words:
            return f"{await self.disk.here(actor, address)}\n\n{how}"
        if words not in (["clear"], ["clear", "all"]):
            raise InvalidInput(f"Nothing was deleted. {how}")
        return await self.disk.clear_here(actor, address, everything="all" in words)
