"""Matrix as the daemon sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aidaemon.channels.matrix import identity, media
from aidaemon.channels.matrix.api import MALFORMED, Api, BadToken, Json, Rejected
from aidaemon.channels.matrix.client import Client
from aidaemon.channels.matrix.megolm import NoKey
from aidaemon.channels.matrix.parsing import latest
from aidaemon.channels.matrix.presence import Typing
from aidaemon.channels.matrix.reading import UNREADABLE
from aidaemon.channels.matrix.rendering import BUTTONS, chunks_of
from aidaemon.channels.matrix.rooms import NAME, Room
from aidaemon.channels.matrix.settings import MatrixSettings
from aidaemon.channels.matrix.syncing import Syncer
from aidaemon.channels.splitting import in_parts
from aidaemon.core.channels import (
    SEND_ID,
    ChannelRefused,
    Chunk,
    Outgoing,
    Port,
    Recall,
    RetryLater,
    Undeliverable,
)
from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput, StorageError
from aidaemon.core.events import LiveEvent
from aidaemon.core.turns import Address, Turn

_REFUSED = f"The homeserver rejects the bot's token. {identity.NEW_LOGIN}"
_UNVOUCHED = (
    ". Another client set up this account's cross-signing, so the bot's device stays unverified, "
    "and apps that ignore such devices can't talk to it. An account that only the bot has used "
    "avoids that."
)


class Matrix:
    name = NAME
    command_prefix = "!"

    def __init__(self, settings: MatrixSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._api = Api(settings)
        self._client: Client | None = None
        self._typing: Typing | None = None

    async def run(self, port: Port) -> None:
        try:
            # It is kept from one run to the next, since a send may be using its keys.
            if self._client is None:
                client = Client(self._api, await self._identify(), port, self._clock)
                await client.olm.start()
                self._client, self._typing = client, Typing(client)
            await (await Syncer.resumed(self._client)).run()
        except BadToken:
            raise ChannelRefused(_REFUSED) from None
        finally:
            if self._typing:
                self._typing.stop()

    async def check(self) -> str:
        try:
            me = await self._identify()
            device, master = await identity.published(self._api, me)
            if device and not await identity.is_marked(self._api, me, me.device, device):
                raise ChannelRefused(identity.FOREIGN_DEVICE)
            ours = not master or await identity.is_marked(self._api, me, "master", master)
        except BadToken:
            raise ChannelRefused(_REFUSED) from None
        return me.user if ours else me.user + _UNVOUCHED

    async def lost_keys(self, recall: Recall) -> str:
        me = await self._identify()
        device, _ = await identity.published(self._api, me)
        ours = device and await identity.is_marked(self._api, me, me.device, device)
        return identity.LOST_KEYS if ours and not await recall(me.account_note) else ""

    def is_reachable(self, address: Address) -> bool:
        return self._client is not None

    def split(self, outgoing: Outgoing) -> Sequence[Chunk | Outgoing]:
        return in_parts(outgoing) or chunks_of(outgoing)

    async def send(self, address: Address, chunk: Chunk) -> str:
        try:
            return await self._send(address, chunk)
        except StorageError as error:  # Keys are stored before they are used.
            raise RetryLater(str(error)) from None

    async def _send(self, address: Address, chunk: Chunk) -> str:
        client, send_id = self._signed_in(), chunk[SEND_ID]
        room, root = await client.rooms.place(address)
        content = chunk["content"]
        if "path" in chunk:
            content = await self._uploaded(room, chunk)
            # That takes long enough for someone to have come in.
            was_encrypted, (room, root) = room.is_encrypted, await client.rooms.place(address)
            if room.is_encrypted != was_encrypted:
                raise RetryLater("The room changed while a file was being sent.", 0)
        if commands := chunk.get("buttons", {}):
            offer = {"chat": address.chat, "thread": address.thread, "commands": commands}
            content = content | {BUTTONS: offer}
        try:
            sent = await client.say(room, root, content, send_id)
        except Rejected:
            if not root:
                raise
            # The thread's root may be gone. The room has the same readers.
            sent = await client.say(room, "", content, send_id)
        for number, label in enumerate(commands):
            # Where the bot may not react, the commands can still be typed.
            with suppress(Undeliverable):
                await client.react(room.id, sent, label, f"{send_id}-{number}")
        return sent

    async def private_chat(self, user_id: str) -> str:
        return user_id

    def show(self, turn: Turn, event: LiveEvent) -> None:
        if self._typing:
            self._typing.show(turn, event)

    async def download(self, source: str, max_bytes: int) -> bytes:
        if source == UNREADABLE:
            raise InvalidInput("I can take text, images, files, locations and voice notes.")
        try:
            content = latest((await self._signed_in().event(*source.split(" ", 1)))["content"])
        except (NoKey, *MALFORMED):
            raise InvalidInput("It can't be decrypted. Send it again.") from None
        return await media.download(self._api, content, max_bytes)

    def _signed_in(self) -> Client:
        if self._client is None:
            raise RetryLater("The homeserver has not been reached yet.")
        return self._client

    async def _identify(self) -> identity.Me:
        me = await identity.identify(self._api)
        if me.user in self._settings.roles:
            raise ChannelRefused(
                f"The token is that of {me.user}, who is on the allowlist. The bot needs an "
                "account of its own."
            )
        return me

    async def _uploaded(self, room: Room, chunk: Chunk) -> Json:
        """The message for a file, or else one that says why there is none."""
        content: Json = chunk["content"]
        try:
            data = await asyncio.to_thread(Path(chunk["path"]).read_bytes)
            media_type = content["info"]["mimetype"]
            return content | await media.upload(self._api, data, media_type, room.is_encrypted)
        except FileNotFoundError:
            why = "was deleted before it could be sent. Ask for it again."
        except Undeliverable as error:
            why = f"could not be sent. {error}"
        return {"msgtype": "m.text", "body": f"{content['body']} {why}"}
