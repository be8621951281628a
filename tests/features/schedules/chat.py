import asyncio
import itertools
from contextlib import AsyncExitStack

from aidaemon.core.channels import Received
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address
from aidaemon.daemon import serve
from aidaemon.engine.app import Options
from aidaemon.engine.supervision import gateway_for
from aidaemon.features.schedules import store
from aidaemon.settings import load_config
from aidaemon.store import outbox, turns
from tests.fakes.model import call
from tests.harness import eventually

HOUR = 3600
OWNERS, ANAS, GROUP = (Address("telegram", chat) for chat in ("1", "2", "-5"))


class Chat:
    """A daemon on Telegram with an owner, 1, and a member, 2."""

    def __init__(self, site, telegram):
        self.site = site
        self.telegram = telegram
        self.running = AsyncExitStack()
        self._events = itertools.count()
        self._seen = 0
        self.settings = ""

    async def start(self, owners=(1,), members=(2,)):
        await self.running.aclose()
        self.site.configure(self.telegram.toml(owners, members) + self.settings)
        # Only the time of day jumps: if the steady clock did, the channel would seem stalled.
        options = Options(clock=self.site.clock, tools=self.site.tools, drain_secs=0)
        serving = serve(load_config(self.site.config_file), options, Redactor([]))
        self.app = (await self.running.enter_async_context(serving)).app
        self.gateway = gateway_for("telegram", self.app)

    async def say(self, text, address=OWNERS, sender=None, quote=None):
        event, in_group = str(next(self._events)), sender is not None
        await self.gateway.receive(
            Received(address, sender or address.chat, "Someone", event, text, in_group, quote)
        )
        return await self.quiet()

    async def make(self, when="every 1h", address=OWNERS, sender=None, **arguments):
        self.site.model.will(call("schedule", action="create", name="job", when=when, **arguments))
        await self.say("schedule it", address, sender)
        assert self.site.model.requests[-1].last.startswith("Scheduled job.")
        self.site.model.requests.clear()
        # Its start is rounded, so a jump of whole hours could land just before a run.
        self.site.clock.ahead += 1

    async def after(self, secs):
        """What is sent once the clock has moved."""
        self.site.clock.ahead += secs
        await asyncio.gather(
            self.app.jobs.by_name["schedules"](), self.app.jobs.by_name["schedules"]()
        )
        return await self.quiet()

    async def quiet(self):
        def idle(db):
            return not (turns.count_open(db) or outbox.count_waiting(db) or store.to_check(db))

        # Twice, since the tick that counts an outcome may have something to say.
        for _ in range(2):
            await eventually(lambda: self.app.db.write(idle))
            await self.app.jobs.by_name["schedules"]()
        sent, self._seen = self.telegram.sent[self._seen :], len(self.telegram.sent)
        return [(Address("telegram", str(one["chat_id"])), one["text"]) for one in sent]

    async def jobs(self):
        return await self.app.operations.call(OWNER, "schedules.list", {"everyone": True}, print)

    async def job(self):
        (job,) = await self.jobs()
        return job
