"""Seeing and taking back what was allowed for good."""

from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.store import grants
from aidaemon.store.database import Database


class Grants:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def list(self, actor: Actor) -> list[grants.StoredGrant]:
        actor.require_owner("see what is allowed")
        return await self._db.read(grants.listed)

    async def revoke(self, actor: Actor, grant_id: int) -> str:
        actor.require_owner("take back a permission")
        if grant_id < 2**63 and (label := await self._db.write(grants.remove, grant_id)):
            return f"You will be asked again about {label}."
        raise NotFound(f"There is no grant {grant_id}. List the grants to see their ids.")
