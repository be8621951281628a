"""What a skill has gathered, which must not pass to another that takes its name."""

import asyncio
import time
from pathlib import Path
from sqlite3 import Connection

from aidaemon.config.load import Config
from aidaemon.skills.skill import Skill
from aidaemon.skills.vault import Vault, box_for
from aidaemon.store import grants, homes, packages
from aidaemon.store.database import Database


def key_of(skill: Skill) -> str:
    """Its secrets, homes, packages and hosts are kept under this."""
    return box_for(skill.header.slug, skill.source, skill.project)


async def forget(key: str, config: Config, db: Database, vault: Vault) -> None:
    """Its homes hold people's data, so they are set aside and not deleted."""
    from aidaemon.sandbox.packages.environments import Environments

    def on_disk() -> None:
        vault.empty(key)
        Environments(config.cache_dir).discard(key)
        aside = Path(config.state_dir, "removed-skills", f"{time.time_ns()}-homes")
        homes.set_aside(config.state_dir, key, aside)

    def in_database(connection: Connection) -> None:
        packages.forget(connection, key)
        for kind in ("host", "reveal"):
            grants.remove_all(connection, f"{kind}:{key}:")

    await db.write(in_database)
    await asyncio.to_thread(on_disk)
