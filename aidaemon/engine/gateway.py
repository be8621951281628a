"""The daemon's side of a chat platform: checks who writes, and hands them to the inbox."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing, Received
from aidaemon.core.errors import Busy, Forbidden, InvalidInput, NotFound
from aidaemon.core.text import one_line, well_formed
from aidaemon.core.turns import Address, Incoming, Quote
from aidaemon.engine.access import Access
from aidaemon.engine.attachments import VOICE_NOTE
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.feedback import Feedback
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.pieces import belongs
from aidaemon.engine.vitals import Vitals
from aidaemon.store import conversations, moving, notes, outbox, private_chats, restore, turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gateway:
    channel: str
    vitals: Vitals
    menu: Mapping[str, str]
    db: Database
    access: Access
    inbox: Inbox
    delivery: Delivery
    feedback: Feedback
    state_dir: Path

    async def receive(self, received: Received) -> bool:
        db, address = self.db, received.address
        account = f"{self.channel}:{received.sender_id}"
        group = f"{self.channel}:{address.chat}" if received.in_group else None
        name = one_line(well_formed(received.sender_name), 80)
        actor = await db.read(self.access.actor, account, group)
        if actor is None:
            # In a group they may be a bystander, who wasn't talking to the bot at all.
            if not (received.in_group or received.overheard):
                await db.write(self._turn_away, address, account, name)
            return False
        message = Incoming(
            address,
            actor,
            received.text,
            received.event_id,
            files=tuple(replace(file, name=well_formed(file.name)) for file in received.files),
            speaker=name if received.in_group else "",
            quote=_quote_in(received),
            edits=received.edits,
            part=received.part,
        )
        if received.overheard and not await db.read(belongs, message):
            return False
        if not received.in_group:
            await self.delivery.found_private_chat(self.channel, received.sender_id, address.chat)
        await self.delivery.heard_from(address)
        if received.sent_at and received.sent_at < await db.read(restore.last_at):
            await db.write(self._pass_over, message)
            return False
        try:
            turn = await self.inbox.accept(message)
        except (InvalidInput, Busy) as error:
            await self.delivery.post(address, Outgoing(str(error), failed=True))
            return False
        if turn.kind == "urgent":
            settled = await db.read(turns.get, turn.id)
            return settled is not None and settled.status != "failed"
        return True

    async def reacted(self, message: str, sender_id: str, good: bool | None) -> None:
        turn_id = await self.db.read(outbox.turn_behind, self.channel, message)
        turn = await self.db.read(turns.get, turn_id or "")
        if turn is None:
            return
        account, group = f"{self.channel}:{sender_id}", turn.message.actor.group
        actor = await self.db.read(self.access.actor, account, group)
        # A reaction asks for no reply, so one that doesn't count is passed over in silence.
        with suppress(Forbidden, NotFound):
            if actor and await self.feedback.answer_meant(actor, 0, turn.id):
                await self.feedback.rate(turn, good)

    async def admits(self, sender_id: str) -> bool:
        account = f"{self.channel}:{sender_id}"
        return await self.db.read(self.access.actor, account, None) is not None

    async def knocked(self, sender_id: str) -> None:
        await self.db.write(self._knock, f"{self.channel}:{sender_id}", sender_id)

    async def knows(self, address: Address) -> bool:
        return await self.db.read(conversations.has_turns, address)

    async def taken(self, address: Address, event_ids: Sequence[str]) -> set[str]:
        return await self.db.read(conversations.events_among, address, event_ids)

    async def moved(self, old_chat: str, new_chat: str) -> None:
        await asyncio.to_thread(moving.move_homes, self.state_dir, self.channel, old_chat, new_chat)
        moves = await self.db.write(moving.move, self.channel, old_chat, new_chat)
        self.feedback.examples.changed(f"group:{self.channel}:{new_chat}")
        for old, new in moves:
            await asyncio.to_thread(moving.move_files, self.state_dir, old, new)
            await self.inbox.resume(new)
            self.delivery.wake(new)

    async def recall(self, key: str) -> str | None:
        return await recalled(self.db, self.channel, key)

    async def keep(self, key: str, value: str) -> None:
        await self.db.write(notes.put, f"{self.channel}/{key}", value)

    async def forget(self, key: str) -> None:
        await self.db.write(notes.delete, f"{self.channel}/{key}")

    def alive(self) -> None:
        if self.vitals.state != "up":
            self.delivery.take_up_soon()
        self.vitals.alive()
        self.inbox.gathering.caught_up(self.channel)

    def trouble(self, reason: str) -> None:
        self.vitals.trouble(reason)

    def _pass_over(self, db: Connection, message: Incoming) -> None:
        """It is older than a restore, so it may have been answered after the backup."""
        private = private_chats.address_of(db, message.actor.account)
        if not turns.find_repeat(db, message) and restore.first_telling(db, message.actor.account):
            text = (
                "I was restored from a backup, and won't act on what you wrote between the backup "
                "and the restore. If any of that got no answer, send it again."
            )
            self.delivery.enqueue(db, private, Outgoing(text))

    def _knock(self, db: Connection, account: str, name: str) -> str | None:
        if code := self.access.knock(db, account, name):
            log.warning("%s asks to be let in. To agree, run: aidaemon pair %s", account, code)
        return code

    def _turn_away(self, db: Connection, address: Address, account: str, name: str) -> None:
        if code := self._knock(db, account, name):
            text = f"I am private. To be let in, ask my owner to run `aidaemon pair {code}`."
            self.delivery.enqueue(db, address, Outgoing(text))


async def recalled(db: Database, channel: str, key: str) -> str | None:
    return await db.read(notes.get, f"{channel}/{key}")


def _quote_in(received: Received) -> Quote | None:
    quote = received.quote
    spoken = [VOICE_NOTE for file in received.files if file.quoted and file.voice]
    return quote and replace(quote, text="\n".join(filter(None, [quote.text, *spoken])))
