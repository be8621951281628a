"""The forms for secrets on a skill's page."""

from dataclasses import dataclass

from aidaemon.features.scripts.secrets import Secrets
from aidaemon.ui.pages import Done, Visit, route


@dataclass(frozen=True)
class SecretPages:
    secrets: Secrets

    @route("POST skill/secret")
    async def _save(self, visit: Visit) -> Done:
        name = visit["variable"].strip()
        return Done(await self.secrets.set(visit.actor, visit["name"], name, visit["value"]))

    @route("POST skill/secret/remove")
    async def _remove(self, visit: Visit) -> Done:
        return Done(await self.secrets.remove(visit.actor, visit["name"], visit["variable"]))
