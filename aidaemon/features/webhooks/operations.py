"""Checks a delivery, and stores it as a turn."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from sqlite3 import Connection

from aidaemon.config.schema import HookSettings
from aidaemon.core.assignments import Assignment
from aidaemon.core.clock import Clock
from aidaemon.core.errors import NotFound, TooOften, Unauthorized
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import clip
from aidaemon.core.turns import Address, Incoming, Origin, Quote, Turn
from aidaemon.engine.inbox import Inbox
from aidaemon.features.webhooks import reading, store
from aidaemon.features.webhooks.origin import KIND
from aidaemon.store import turns
from aidaemon.store.database import Database
from aidaemon.ui.pages import Post

_SHOWN_CHARS = 24_000
_HOUR = 3600
_LISTED = 10


@dataclass(frozen=True)
class Hook:
    name: str
    prompt: str
    latest: list[Turn]
    # By cause, since the daemon started.
    refused: dict[str, int]


@dataclass(frozen=True)
class Webhooks:
    settings: Mapping[str, HookSettings]
    db: Database
    clock: Clock
    redactor: Redactor
    inbox: Inbox
    _refused: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    async def list(self, actor: Actor) -> list[Hook]:
        actor.require_owner("see the webhooks")
        return [
            Hook(
                name,
                self.redactor.known(hook.prompt),
                await self.db.read(store.latest, Address(KIND, name), _LISTED),
                dict(self._refused[name]),
            )
            for name, hook in self.settings.items()
        ]

    async def receive(self, post: Post) -> dict[str, str]:
        """Once this returns, it will be answered."""
        name = post.fields["name"]
        if not (hook := self.settings.get(name)):
            raise NotFound("There is no such hook. Add it to the config as [hooks.NAME].")
        if not reading.is_authentic(post, hook.secret.get_secret_value()):
            self._refused[name]["a wrong signature or token"] += 1
            raise Unauthorized(
                "Sign the body with the hook's secret, in X-Hub-Signature-256, or send the secret "
                "as a bearer token."
            )
        body = await asyncio.to_thread(lambda: self.redactor.known(reading.text_of(post)))
        event = reading.event(post)
        message = Incoming(
            Address(KIND, name),
            OWNER,
            self.redactor.known(hook.prompt),
            reading.delivery_id(post),
            Origin(KIND, name, name, details=event, unattended=True),
            quote=Quote(clip(body, _SHOWN_CHARS), f"the {event} request".replace("  ", " "), True),
            assignment=Assignment(agent=hook.agent),
        )
        try:
            turn = await self.db.write(self._store, message, hook.max_per_hour)
        except TooOften:
            self._refused[name]["coming too often"] += 1
            raise
        return {"turn_id": turn.id}

    def _store(self, db: Connection, message: Incoming, most: int) -> Turn:
        if repeat := turns.find_repeat(db, message):
            return repeat
        now = self.clock()
        if store.count_between(db, message.address, now - _HOUR, now, most) >= most:
            raise TooOften(
                f"This hook takes {most:,} deliveries an hour (max_per_hour), so this one was not "
                "stored. Send it again later."
            )
        self.inbox.require_room(db, OWNER)
        return self.inbox.submit(db, message)
