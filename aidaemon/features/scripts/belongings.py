"""What a skill has gathered, which must not pass to another that takes its name."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from aidaemon.features.scripts import store
from aidaemon.features.scripts.packages.environments import Environments
from aidaemon.skills.vault import Vault
from aidaemon.store import grants, homes
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Belongings:
    state_dir: Path
    db: Database
    vault: Vault
    environments: Environments

    async def forget(self, key: str) -> None:
        """Its homes hold people's data, so they are set aside and not deleted."""

        def in_database(connection: Connection) -> None:
            store.forget(connection, key)
            for kind in ("host", "reveal"):
                grants.remove_all(connection, f"{kind}:{key}:")

        def on_disk() -> None:
            self.vault.empty(key)
            self.environments.discard(key)
            aside = self.state_dir / "removed-skills" / f"{time.time_ns()}-homes"
            homes.set_aside(self.state_dir, key, aside)

        await self.db.write(in_database)
        await asyncio.to_thread(on_disk)
