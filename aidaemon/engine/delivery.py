"""Sends what is in the outbox, in order for each address, until it has arrived.

A message is stored whole, and rendered only when it is next, so no transaction waits for that.
"""

import asyncio
import logging
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import (
    SEND_ID,
    Channel,
    Outgoing,
    Platform,
    Prefixed,
    RetryLater,
    Shut,
    Undeliverable,
)
from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address, Turn
from aidaemon.engine.access import TERMINAL
from aidaemon.engine.jobs import Jobs
from aidaemon.engine.letters import Letters
from aidaemon.engine.prefixes import with_prefix
from aidaemon.store import approvals, conversations, outbox, private_chats, turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_BACKOFF = Backoff(1, 30)
_TRIES_AFTER_A_BUG = 6
_LOOK_SECS = 1
_FORWARDED = "I can no longer write where you asked, so here is the reply."
_KEPT = (
    "I have a reply for a topic that is closed or gone, and I can't write to whoever asked. "
    "If that is you, send me a private message to get it."
)


class Delivery:
    def __init__(
        self,
        db: Database,
        clock: Clock,
        redactor: Redactor,
        letters: Letters,
        jobs: Jobs,
        platforms: Mapping[str, Channel],
    ) -> None:
        self._db = db
        self._clock = clock
        self._redactor = redactor
        self._letters = letters
        self._access = letters.access
        self._channels = dict(platforms)
        self._workers = jobs.workers("Delivery to", self._send_next)
        self._jobs = jobs
        self._closing = asyncio.Event()
        # The names of the chat commands.
        self.commands: Container[str] = ()

    def add_channel(self, channel: Channel) -> None:
        self._channels[channel.name] = channel

    def prefix_on(self, channel: str) -> str:
        found = self._channels.get(channel)
        return found.command_prefix if isinstance(found, Prefixed) else "/"

    async def post(self, address: Address, outgoing: Outgoing) -> None:
        await self._db.write(self.enqueue, address, outgoing)

    def enqueue(self, db: Connection, address: Address, outgoing: Outgoing) -> None:
        """As part of the caller's transaction. With no daemon running, it waits for one."""
        if address.channel in self._channels or self._access.is_written_to(address):
            if "/" in outgoing.text and (prefix := self.prefix_on(address.channel)) != "/":
                turn = turns.get(db, outgoing.turn_id or "")
                text = with_prefix(outgoing.text, prefix, self.commands, turn)
                outgoing = replace(outgoing, text=text)
            now = self._clock()
            conversation_id = conversations.ensure(db, address, now)
            outbox.add(db, conversation_id, outgoing, now)
            if not outgoing.approval:
                approvals.overtake(db, conversation_id, outgoing.turn_id)
            self._db.after_commit(lambda: self.wake(address))

    def tell(self, db: Connection, person: str | None, outgoing: Outgoing) -> None:
        """In their private chat, if they have one. None stands for an owner."""
        access = self._access
        if to := access.private_address(db, person) if person else access.owner_addresses(db)[0]:
            self.enqueue(db, to, outgoing)

    async def found_private_chat(self, channel: str, user: str, chat: str) -> None:
        address = Address(channel, chat)
        account = f"{channel}:{user}"
        known = await self._db.read_kept(["private_chats"], private_chats.address_of, account)
        if address != known:
            await self._db.write(private_chats.put, user, address, self._clock())
            self.wake(address)

    async def heard_from(self, address: Address) -> None:
        """Someone can write there, so what was shut out may now get in."""
        if await self._db.read(outbox.has_held, address):
            await self._db.write(outbox.release, address)
            self.wake(address)

    def wake(self, address: Address) -> None:
        if address.channel in self._channels:
            self._workers.wake(address)

    def why_waiting(self, address: Address, error: str | None) -> str:
        """`error` is that of the latest try, if one was made."""
        name, channel = address.channel, self._channels.get(address.channel)
        if channel is None:
            return f"The channel {name} is not set up. `aidaemon init` connects it."
        if channel.is_reachable(address):
            return f"It will be tried again, after this: {error}" if error else "It is being sent."
        if name == TERMINAL.channel:
            return "It is shown when that conversation is next open in `aidaemon chat`."
        return f"It is sent once {name} is connected again."

    def take_up_soon(self) -> None:
        """All that waits: at start, and when a channel is back."""
        self._jobs.start("deliveries", self._take_up)

    async def _take_up(self) -> None:
        for address in await self._db.read(outbox.addresses):
            self.wake(address)

    async def close(self, grace_secs: float) -> None:
        self._closing.set()
        await self._workers.close(grace_secs)

    async def _send_next(self, address: Address) -> bool:
        channel = self._channels[address.channel]
        if not channel.is_reachable(address):
            return False
        queued = await self._db.read(outbox.first, address)
        if queued is None:
            return False
        if (wait := queued.wait_at(self._clock())) > 0:
            with suppress(TimeoutError):
                # In short naps, since the clock may be set meanwhile.
                await asyncio.wait_for(self._closing.wait(), min(wait, _LOOK_SECS))
            return True
        try:
            if (user := private_chats.user_behind(address)) and isinstance(channel, Platform):
                chat = Address(channel.name, await channel.private_chat(user))
                await self._db.insist(private_chats.put, user, chat, self._clock())
                self.wake(chat)
                return True
            chunk = queued.content
            if isinstance(chunk, Outgoing):
                parts = await asyncio.to_thread(channel.split, chunk)
                # Most are a single chunk, which needs no commit of its own.
                if len(parts) != 1 or isinstance(chunk := parts[0], Outgoing) or SEND_ID in chunk:
                    await self._db.insist(outbox.expand, queued.id, parts)
                    return True
            sent_as = await channel.send(address, chunk)
        except RetryLater as error:
            wait = _BACKOFF.after(queued.attempts + 1) if error.seconds is None else error.seconds
            reason = self._redactor.anything(str(error))
            log.warning("A reply on %s waits %.0f s: %s", channel.name, wait, reason)
            await self._db.insist(outbox.postpone, queued.id, reason, self._clock(), wait)
        except Exception as error:  # A chunk that can't be sent must not block those behind it.
            bug = not isinstance(error, Undeliverable)
            log.error("A reply on %s can't be delivered: %s", channel.name, error, exc_info=bug)
            reason = self._redactor.anything(str(error))
            if bug and queued.attempts < _TRIES_AFTER_A_BUG:
                wait = _BACKOFF.after(queued.attempts + 1)
                await self._db.insist(outbox.postpone, queued.id, reason, self._clock(), wait)
            else:
                shut = isinstance(error, Shut)
                await self._db.insist(self._give_up, queued, address, reason, shut)
        else:
            await self._db.insist(outbox.remove, queued.id, channel.name, sent_as)
        return True

    def _give_up(
        self, db: Connection, queued: outbox.Queued, at: Address, reason: str, shut: bool
    ) -> None:
        if shut:
            outbox.hold(db, queued, at, reason)
        else:
            outbox.give_up(db, queued.id, reason)
        if turn := turns.get(db, queued.turn_id or ""):
            # A question finds another owner by itself.
            if shut and not turn.approval:
                self._divert(db, turn, at)
            for letter in self._letters.after_failure(db, turn, at):
                self.enqueue(db, *letter)

    def _divert(self, db: Connection, turn: Turn, shut: Address) -> None:
        """The reply goes only to whoever asked, so that it never gets a wider audience."""
        asked_at = turn.message.address
        private = private_chats.address_of(db, turn.message.actor.account)
        if private.channel != asked_at.channel or private == asked_at:
            return
        if shut == asked_at:
            self.enqueue(db, private, Outgoing(_FORWARDED, turn.id))
            outbox.forward(db, turn.id, shut, conversations.ensure(db, private, self._clock()))
        elif shut == private and asked_at.thread and asked_at.chat != private.chat:
            self.enqueue(db, Address(asked_at.channel, asked_at.chat), Outgoing(_KEPT))
