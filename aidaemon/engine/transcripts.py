"""Reading what was said: an owner's own conversations and the groups', never another person's."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.errors import Forbidden, NotFound
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor
from aidaemon.core.turns import MAX_UPLOAD_BYTES, Address, Branch, Turn
from aidaemon.engine.artifacts import Artifacts
from aidaemon.store import approvals, conversations, transcripts, turns
from aidaemon.store.database import Database
from aidaemon.store.transcripts import Filter as Filter
from aidaemon.store.transcripts import Post, Thread
from aidaemon.store.workspaces import workspace_of


@dataclass(frozen=True)
class Transcript:
    # Oldest first.
    entries: list[Turn | Post]
    has_earlier: bool


@dataclass(frozen=True)
class Transcripts:
    db: Database
    clock: Clock
    artifacts: Artifacts
    state_dir: Path

    async def threads(self, actor: Actor, limit: int, channel: str = "") -> list[Thread]:
        return await self.db.read(transcripts.threads, _scope(actor), channel, limit)

    async def read(self, actor: Actor, address: Address, limit: int) -> Transcript:
        found = await self.db.read(transcripts.latest_in, _scope(actor), address, limit + 1)
        shown, has_earlier = found[-limit:], len(found) > limit
        since = shown[0].received_at if has_earlier else 0
        posts = await self.db.read(transcripts.posts, address, since, limit)
        return Transcript(sorted([*shown, *posts], key=_time_of), has_earlier)

    async def search(self, actor: Actor, wanted: Filter, limit: int) -> list[Turn]:
        return await self.db.read(transcripts.matching, _scope(actor), wanted, limit)

    async def channels(self) -> list[str]:
        return await self.db.read(transcripts.channels)

    async def turn(self, actor: Actor, turn_id: str) -> Turn:
        turn = await self.db.read(turns.get, turn_id)
        if turn and actor.may_read(turn.message.actor.scope):
            return turn
        raise NotFound("There is no such turn in your own conversations, or in a group's.")

    async def answers_a_person_at(self, address: Address, outgoing: Outgoing) -> bool:
        turn = await self.db.read(turns.get, outgoing.turn_id or "")
        return bool(turn and turn.message.address == address and not turn.message.origin.unattended)

    async def post(self, address: Address, outgoing: Outgoing, asks: bool) -> None:
        """Keeps it for the console. With `asks`, its question now waits there."""

        def store(db: Connection) -> None:
            transcripts.add_post(db, address, outgoing, self.clock())
            if asks and outgoing.approval:
                approvals.asked_in(
                    db, outgoing.approval.id, conversations.ensure(db, address, self.clock())
                )

        await self.db.write(store)

    async def steps(self, turn: Turn) -> list[Message]:
        return await self.db.read(turns.steps, turn.seq)

    async def branches(self, turn: Turn) -> list[Branch]:
        return await self.db.read(turns.branches, turn.id)

    async def attachment(self, turn: Turn, name: str) -> bytes:
        if all(file.name != name for file in turn.message.files):
            raise NotFound("The message came with no such file.")
        workspace = workspace_of(self.state_dir, turn.message.address)
        return await asyncio.to_thread(workspace.read, name, MAX_UPLOAD_BYTES)

    async def artifact(self, actor: Actor, place: str) -> bytes:
        """`place` is the end of its path, which can't be guessed."""
        actor.require_owner("fetch a file without its signed link")
        return await asyncio.to_thread(lambda: self.artifacts.find(place).read_bytes())


def _scope(actor: Actor) -> str:
    if not actor.is_owner_in_private:
        raise Forbidden("Only an owner can read past conversations, and only in private.")
    return actor.scope


def _time_of(entry: Turn | Post) -> float:
    return entry.at if isinstance(entry, Post) else entry.received_at
