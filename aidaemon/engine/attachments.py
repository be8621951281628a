"""Brings a message's files into the workspace, and its voice notes into words.

This happens when the turn starts, so that a slow download holds up no other chat. The turn
waits out an outage, and is still in the inbox if the daemon stops meanwhile.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import Platform, RetryLater
from aidaemon.core.clock import Clock
from aidaemon.core.disclosure import told
from aidaemon.core.errors import AidaemonError
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.turns import MAX_UPLOAD_BYTES, Attachment, Turn, Upload
from aidaemon.engine.space import Space
from aidaemon.llm.models import Models
from aidaemon.store import turns
from aidaemon.store.database import Database

# For all of a message's files. The conversation waits too, so there has to be an end.
_PATIENCE_SECS = 15 * 60
_BACKOFF = Backoff(0.125, 30)


@dataclass(frozen=True)
class Attachments:
    db: Database
    space: Space
    platforms: Mapping[str, Platform]
    models: Models
    redactor: Redactor
    steady_clock: Clock

    async def fetch(self, turn: Turn) -> Turn:
        """What can't be had is noted in the trace's warnings."""
        message = turn.message
        if not any(file.source for file in message.files):
            return turn
        texts, files = [message.text], []
        deadline = self.steady_clock() + _PATIENCE_SECS
        for file in message.files:
            try:
                saved, data = await self._download(turn, file, deadline)
                if file.voice:
                    heard = await self.models.transcribe(saved.name, data)
                    texts.append(self.redactor.known(well_formed(heard)))
                else:
                    files.append(saved)
            except AidaemonError as error:
                what = "Your voice note" if file.voice else file.name
                why = told(message.actor, error)
                turn.trace.warn(self.redactor.anything(f"{what} could not be used. {why}"))
        message = replace(message, text="\n\n".join(filter(None, texts)), files=tuple(files))
        turn = replace(turn, message=message)
        await self.db.write(turns.rewrite, turn)
        return turn

    async def _download(
        self, turn: Turn, file: Attachment, deadline: float
    ) -> tuple[Attachment, bytes]:
        address = turn.message.address
        if address.channel not in self.platforms:
            raise AidaemonError(f"{address.channel.capitalize()} is no longer set up.")
        download = _BACKOFF.retrying(
            self.platforms[address.channel].download,
            RetryLater,
            patience=lambda: deadline - self.steady_clock(),
        )
        try:
            data = await download(file.source, MAX_UPLOAD_BYTES)
        except RetryLater as error:
            raise AidaemonError(f"{error} Send it again later.") from None
        (saved,) = await self.space.save(turn.message, [Upload(file.name, data)])
        return saved, data
