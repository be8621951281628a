"""The operations by name, so that the command line runs the same ones with or without a daemon."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.operations.access import Access
from aidaemon.operations.grants import GrantOperations
from aidaemon.operations.memory import MemoryOperations
from aidaemon.operations.skills import SkillOperations
from aidaemon.skills.library import Library
from aidaemon.store.artifacts import Artifacts
from aidaemon.store.database import Database, open_database


@dataclass(frozen=True)
class Operations:
    db: Database
    library: Library
    skills: SkillOperations
    memory: MemoryOperations
    grants: GrantOperations
    artifacts: Artifacts
    access: Access

    async def call(self, actor: Actor, name: str, arguments: dict[str, Any]) -> Any:
        """Takes and returns plain JSON values."""
        by_name: dict[str, Callable[..., Awaitable[object]]] = {
            "skills.list": self.skills.list,
            "skills.show": self.skills.show,
            "skills.write": self.skills.write,
            "skills.remove": self.skills.remove,
            "skills.set_enabled": self.skills.set_enabled,
            "facts.list": self.memory.facts,
            "facts.remember": self.memory.remember,
            "facts.forget": self.memory.forget,
            "access.overview": self.access.overview,
            "access.pair": self.access.pair,
            "access.unpair": self.access.unpair,
            "access.link": self.access.link,
            "grants.list": self.grants.list,
            "grants.revoke": self.grants.revoke,
        }
        if name not in by_name:
            raise NotFound(f"The daemon has no operation {name}. Restart it after an upgrade.")
        return to_jsonable_python(await by_name[name](actor, **arguments))


@asynccontextmanager
async def open_operations(
    config: Config, clock: Clock, *, watching: bool = False
) -> AsyncIterator[Operations]:
    async with open_database(config.state_dir) as db:
        with closing(Library(config, db, clock, watching=watching)) as library:
            yield Operations(
                db,
                library,
                SkillOperations(library),
                MemoryOperations(db, clock),
                GrantOperations(db),
                Artifacts(config.state_dir, config.settings.artifacts, clock),
                Access(config, db, clock),
            )
