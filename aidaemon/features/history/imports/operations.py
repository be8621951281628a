"""Takes in an export in pieces, since it may be bigger than a request can be."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.errors import Conflict
from aidaemon.core.pasted import without_pasted_secrets
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.features.history.imports import store
from aidaemon.features.history.imports.store import Said
from aidaemon.store.database import Database

_BATCH_CHARS = 500_000


@dataclass(frozen=True)
class Imports:
    db: Database
    redactor: Redactor
    start_indexing: Callable[[], None]

    async def stage(self, actor: Actor, name: str, messages: list[Said]) -> None:
        actor.require_owner("import a history")
        await self.db.write(store.stage, name, await asyncio.to_thread(self._safe, messages))

    async def finish(self, actor: Actor, name: str, total: int) -> int:
        """Gives how many messages were new."""
        actor.require_owner("import a history")
        added = await self.db.write(_finish, name, total, actor.scope)
        self.start_indexing()
        return added

    async def count_new(self, actor: Actor, messages: list[Said]) -> int:
        actor.require_owner("import a history")
        return await self.db.read(store.count_new, messages, actor.scope)

    def _safe(self, messages: list[Said]) -> list[tuple[Said, bytes]]:
        """People paste keys into chats, and recall would hand those to another provider."""
        return [
            (said._replace(text=without_pasted_secrets(said.text, self.redactor)), said.digest)
            for said in messages
        ]


def in_batches(messages: Iterable[Said]) -> Iterator[list[Said]]:
    batch, size = [], 0
    for said in messages:
        batch.append(said)
        if (size := size + len(said.text) + 100) > _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _finish(db: Connection, name: str, total: int, scope: str) -> int:
    if store.count_staged(db, name) != total:
        raise Conflict("The daemon started or stopped meanwhile. Nothing was imported; try again.")
    return store.keep_staged(db, name, scope)
