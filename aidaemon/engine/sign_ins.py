"""Letting a browser into the console, and putting it out again."""

import hmac
import secrets

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import Conflict, Forbidden
from aidaemon.core.people import Actor
from aidaemon.engine.site import Site
from aidaemon.store import sign_ins
from aidaemon.store.database import Database
from aidaemon.store.sign_ins import Session as Session

LINK_MINUTES = 15
SESSION_SECS = 30 * DAY


class SignIns:
    def __init__(self, db: Database, clock: Clock, site: Site) -> None:
        self._db = db
        self._clock = clock
        self._site = site

    async def link(self, actor: Actor) -> str:
        actor.require_owner("open the console")
        if not self._site.url:
            raise Conflict("The daemon serves the console, and is not running. Use `aidaemon run`.")
        code = secrets.token_urlsafe(24)
        await self._db.write(sign_ins.add_link, self.digest(code), self._clock(), LINK_MINUTES * 60)
        # A browser sends nothing after the #, so no proxy can log it.
        return f"{self._site.url}/console/sign-in#{code}"

    async def redeem(self, code: str, browser: str) -> str:
        """Returns the new session's secret."""
        secret = secrets.token_urlsafe(32)
        digests = self.digest(code), self.digest(secret)
        if await self._db.write(sign_ins.redeem, *digests, browser, self._clock(), SESSION_SECS):
            return secret
        raise Forbidden(
            f"That link has been used, or is over {LINK_MINUTES} minutes old. "
            "Run `aidaemon console` for a new one."
        )

    async def find(self, secret: str) -> Session | None:
        return await self._db.read(sign_ins.find, self.digest(secret), self._clock())

    async def sessions(self, actor: Actor) -> list[Session]:
        actor.require_owner("see who is signed in")
        return await self._db.read(sign_ins.sessions, self._clock())

    async def end(self, actor: Actor, session_id: int | None = None) -> str:
        actor.require_owner("sign a browser out")
        await self._db.write(sign_ins.remove, session_id)
        return f"{'Every' if session_id is None else 'That'} browser is signed out."

    def digest(self, secret: str) -> str:
        return hmac.new(
            self._site.token.encode(), f"console {secret!a}".encode(), "sha256"
        ).hexdigest()
