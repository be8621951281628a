"""What comes before a turn's time limit: a first download, or a file in an outage, may be slow."""

from dataclasses import dataclass

from aidaemon.core.turns import Turn
from aidaemon.engine.access import Access
from aidaemon.engine.approvals import Approvals
from aidaemon.engine.attachments import Attachments
from aidaemon.engine.origins import Origins
from aidaemon.llm.models import Models


@dataclass(frozen=True)
class Preparer:
    access: Access
    approvals: Approvals
    models: Models
    origins: Origins
    attachments: Attachments

    async def prepare(self, turn: Turn) -> Turn:
        await self.access.require_still(turn.message.actor)
        if self.origins.of(turn.message).conversational:
            await self.approvals.cancel_for(turn)
        await self.models.prepare()
        return await self.attachments.fetch(turn)
