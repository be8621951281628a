"""Who can read a room, and which room an address stands for.

A private chat goes by its person's id, never by a room's, and is given a room only at the moment
of sending. A group goes by its room's id. So when a third person comes into a private room,
nothing has to be moved in time: no private history, reply or reminder was ever addressed to it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from aidaemon.channels.matrix.api import Api, Json, inner, path, string
from aidaemon.channels.matrix.olm import MEGOLM
from aidaemon.core.channels import Port, Shut, Undeliverable
from aidaemon.core.turns import Address

NAME = "matrix"
STATE_KINDS = tuple(
    f"m.room.{kind}"
    for kind in ("member", "create", "encryption", "history_visibility", "join_rules", "tombstone")
)


@dataclass(frozen=True)
class Room:
    id: str
    # The content of each state event that matters: by user for members, and otherwise by type.
    members: dict[str, Json] = field(default_factory=dict)
    state: dict[str, Json] = field(default_factory=dict)

    def after(self, events: Iterable[Json]) -> "Room":
        changes = [one for one in events if one["type"] in STATE_KINDS and "state_key" in one]
        room = Room(self.id, dict(self.members), dict(self.state)) if changes else self
        for event in changes:
            if event["type"] == "m.room.member":
                room.members[event["state_key"]] = inner(event, "content")
            elif event["state_key"] == "":
                room.state[event["type"]] = inner(event, "content")
        return room

    def before(self, event: Json) -> "Room":
        return self.after([event | {"content": inner(event, "unsigned", "prev_content")}])

    def partner_of(self, me: str) -> str | None:
        """The one person who can read it besides the bot, if it is private."""
        present = self._with("join", "invite")
        rule = inner(self.state, "m.room.join_rules").get("join_rule", "invite")
        closed = rule in ("invite", "knock") and self._visibility != "world_readable"
        return (present - {me}).pop() if closed and len(present) == 2 and me in present else None

    def name_of(self, user: str) -> str:
        return string(inner(self.members, user), "displayname") or user

    @property
    def readers(self) -> set[str]:
        return self._with("join") if self._visibility == "joined" else self._with("join", "invite")

    @property
    def is_encrypted(self) -> bool:
        return "m.room.encryption" in self.state

    @property
    def predecessor(self) -> str:
        return string(inner(self.state, "m.room.create", "predecessor"), "room_id")

    @property
    def successor(self) -> str:
        return string(inner(self.state, "m.room.tombstone"), "replacement_room")

    @property
    def _visibility(self) -> str:
        return string(inner(self.state, "m.room.history_visibility"), "history_visibility")

    def _with(self, *kinds: str) -> set[str]:
        return {user for user, member in self.members.items() if member.get("membership") in kinds}


def is_private(address: Address) -> bool:
    return address.chat.startswith("@")


class Rooms:
    def __init__(
        self, api: Api, me: str, port: Port, can_decrypt: Callable[[str], Awaitable[bool]]
    ) -> None:
        self._api = api
        self._me = me
        self._port = port
        self._can_decrypt = can_decrypt
        self._known: dict[str, Room] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(self, room: str) -> Room:
        return self._known.get(room) or await self.fetch(room)

    async def fetch(self, room: str) -> Room:
        events = await self._api.get(path("rooms/{}/state", room))
        await self._note_encryption(room, events)
        fetched = Room(room).after(events)
        # Encryption can't be turned off, whatever the server says later.
        if await self.encrypted_since(room) is not None:
            fetched.state.setdefault("m.room.encryption", {})
        # One that is known already is kept up by `follow`, in the order of its events.
        self._known.setdefault(room, fetched)
        return fetched

    async def follow(self, room: str, events: list[Json]) -> Room:
        await self._note_encryption(room, events)
        self._known[room] = (await self.get(room)).after(events)
        return self._known[room]

    async def encrypted_since(self, room: str) -> int | None:
        """In the milliseconds of its events."""
        since = await self._port.recall(f"encrypted-since/{room}")
        return int(since) if since else None

    async def _note_encryption(self, room: str, events: list[Json]) -> None:
        for event in events:
            turns_on = (event["type"], event.get("state_key")) == ("m.room.encryption", "")
            if turns_on and await self.encrypted_since(room) is None:
                await self._port.keep(f"encrypted-since/{room}", str(event["origin_server_ts"]))

    def forget(self, room: str) -> None:
        self._known.pop(room, None)

    async def address(self, room: str, person: str | None, root: str) -> Address:
        """A person's further private rooms are threads of their chat, as are threads in any."""
        if person is None:
            return Address(NAME, room, root)
        async with self._locks[person]:
            home = await self._home(person)
            if home != room and not await self._if_private(home, person):
                await self._port.keep(self._home_note(person), home := room)
        return Address(NAME, person, "" if home == room and not root else f"{room} {root}".strip())

    async def place(self, address: Address) -> tuple[Room, str]:
        """The room to write in, as it is at this moment, and the root of the thread there."""
        if not is_private(address):
            return await self.fetch(address.chat), address.thread
        named, _, root = address.thread.partition(" ")
        if room := await self._if_private(named, address.chat):
            return room, root
        async with self._locks[address.chat]:
            home = await self._if_private(await self._home(address.chat), address.chat)
            if home is None:
                home = await self._find(address.chat) or await self._open(address.chat)
                await self._port.keep(self._home_note(address.chat), home.id)
        return home, ""

    async def likely_room(self, address: Address) -> str:
        """Without asking the server. Empty if there is none."""
        if not is_private(address):
            return address.chat
        room = self._known.get(address.thread.partition(" ")[0] or await self._home(address.chat))
        return room.id if room and room.partner_of(self._me) == address.chat else ""

    async def _home(self, person: str) -> str:
        return await self._port.recall(self._home_note(person)) or ""

    def _home_note(self, person: str) -> str:
        return f"{self._me}/home/{person}"

    async def _if_private(self, room_id: str, person: str) -> Room | None:
        with suppress(Undeliverable):
            room = await self.fetch(room_id) if room_id else None
            if room and room.partner_of(self._me) == person and not room.successor:
                return room
        return None

    async def _find(self, person: str) -> Room | None:
        for room_id in (await self._api.get("joined_rooms"))["joined_rooms"]:
            known = await self.get(room_id)
            # Not a group that the others have left, since they might come back and read it.
            likely = known.members.keys() == {self._me, person}
            if likely and (room := await self._if_private(room_id, person)):
                return room
        return None

    async def _open(self, person: str) -> Room:
        if not await self._port.admits(person):
            raise Shut(f"{person} is not let in, and has no private room with the bot.")
        # Whoever is invited later can't read back.
        state = {"m.room.history_visibility": {"history_visibility": "invited"}}
        if await self._can_decrypt(person):
            state["m.room.encryption"] = {"algorithm": MEGOLM}
        wish = {
            "preset": "trusted_private_chat",
            "is_direct": True,
            "invite": [person],
            "initial_state": [{"type": kind, "content": one} for kind, one in state.items()],
        }
        made = await self._api.post("createRoom", wish)
        if room := await self._if_private(made["room_id"], person):
            return room
        raise Shut(f"{person} could not be invited to a private room.")
