"""The forms for secrets on a skill's page."""

from aidaemon.features.scripts.secrets import Secrets
from aidaemon.ui.pages import Done, Routes, Visit


def routes(secrets: Secrets) -> Routes:
    async def save(visit: Visit) -> Done:
        name = visit["variable"].strip()
        return Done(await secrets.set(visit.actor, visit["name"], name, visit["value"]))

    async def remove(visit: Visit) -> Done:
        return Done(await secrets.remove(visit.actor, visit["name"], visit["variable"]))

    return {"POST skill/secret": save, "POST skill/secret/remove": remove}
