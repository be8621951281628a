"""A chat platform on which a private chat is a room, whose id says nothing of who is in it."""

import asyncio
import itertools
from collections import defaultdict

from aidaemon.config.schema import PlatformSettings
from aidaemon.config.values import NO_SECRET, Secret, Url
from aidaemon.core.channels import ChannelRefused, Received
from aidaemon.core.turns import Address

OLGA, MAX = "@olga:example.org", "@max:example.org"
TOKEN = "rooms-token-0123456789"


class RoomsSettings(PlatformSettings):
    user_id_pattern = r"@\w+:[\w.]+"
    user_ids_hint = "Ids, such as @olga:example.org"
    questions = (("access_token", "Access token"),)

    access_token: Secret = NO_SECRET
    api_url: Url = "https://rooms.example"

    def platform(self, clock):
        FakeRooms.current.token = self.access_token.get_secret_value()
        return FakeRooms.current


class FakeRooms:
    name = "rooms"
    current = None

    def __init__(self):
        # Each user's private room, and what the bot has said in each room.
        self.rooms = {}
        self.said = defaultdict(list)
        # By user: what the next tries to open their room raise.
        self.faults = defaultdict(list)
        self.violations = []
        self._ids = itertools.count(1)
        self._running = asyncio.Event()

    def toml(self, owners=(OLGA,), members=(MAX,)):
        return (
            f'[rooms]\naccess_token = "{TOKEN}"\n'
            f"owner_ids = {list(owners)}\nallowed_user_ids = {[*owners, *members]}\n"
        )

    # What people do and see.

    async def say(self, user, text):
        await self._running.wait()
        address = Address(self.name, self._room_of(user))
        await self._port.receive(Received(address, user, user, str(next(self._ids)), text))

    async def replace_room(self, user):
        old = self.rooms.pop(user)
        await self._port.moved(old, self._room_of(user))

    def told(self, user, words):
        return any(words in text for text in self.said[self.rooms.get(user)])

    # The contract.

    async def run(self, port):
        self._port = port
        port.alive()
        self._running.set()
        try:
            await asyncio.Future()
        finally:
            self._running.clear()

    async def check(self):
        if self.token != TOKEN:
            raise ChannelRefused(f"Rooms rejects the token {self.token}.")
        return "@bot:example.org"

    async def private_chat(self, user_id):
        if self.faults[user_id]:
            raise self.faults[user_id].pop(0)
        return self._room_of(user_id)

    def is_reachable(self, address):
        return True

    def split(self, outgoing):
        return [{"text": outgoing.text}]

    async def send(self, address, chunk):
        self._expect_room(address)
        self.said[address.chat].append(chunk["text"])

    def show(self, turn, event):
        self._expect_room(turn.message.address)

    async def download(self, source, max_bytes):
        raise ChannelRefused("Rooms has no files.")

    def _room_of(self, user):
        return self.rooms.setdefault(user, f"!{next(self._ids)}:example.org")

    def _expect_room(self, address):
        if address.chat not in self.rooms.values():
            self.violations.append(f"There is no room {address.chat}")
