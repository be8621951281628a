"""The encrypted line from the bot's device to each other device, over which room keys travel.

Keys are read from the database for each use, and written back before anything that depends on
them leaves the process. So a kill or a failed write leaves nothing ahead of what is stored.
"""

import asyncio
import hashlib
import json
import logging
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vodozemac import Account, AnyOlmMessage, Curve25519PublicKey, Session

from aidaemon.channels.matrix import identity
from aidaemon.channels.matrix.api import MALFORMED, Api, BadToken, Json, NoSuchApi, inner, path
from aidaemon.channels.matrix.identity import Me, canonical, decoded, encoded, is_signed
from aidaemon.channels.matrix.shelf import Shelf
from aidaemon.core.channels import ChannelRefused, Port, RetryLater, Undeliverable
from aidaemon.core.clock import Clock

log = logging.getLogger(__name__)

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
# The library stores nothing without a key. One kept beside the data would protect nothing.
PICKLE_KEY = bytes(32)
_ONE_TIME = "signed_curve25519"
_ONE_TIME_STOCK = 50
# Each start adds one, and a key may still be on its way over any of the earlier ones.
_SESSIONS_KEPT = 100
# More than one sync brings.
_DIGESTS_KEPT = 500
_MENDING_SECS = 3600
_FEDERATION_MILLIS = 10_000


@dataclass(frozen=True)
class Device:
    user: str
    id: str
    curve: str
    ed: str


@dataclass
class _Line:
    """What is stored about one other device."""

    # The one to write with comes first.
    sessions: list[Session]
    # Digests of its latest messages. None opens twice, so a repeat would look like a fault.
    seen: list[str]


class Olm:
    def __init__(self, api: Api, me: Me, port: Port, shelf: Shelf, clock: Clock) -> None:
        self._shelf = shelf
        self._api = api
        self._me = me
        self._port = port
        self._clock = clock
        self._lock = asyncio.Lock()
        self._own_keys: Json = {}
        # A stored session may have come from a backup, and be behind what the other side has
        # seen. So each device gets a new one before it is first written to.
        self._renewed: set[Device] = set()
        self._mended_at: dict[Device, float] = {}

    @property
    def curve(self) -> str:
        return str(self._own_keys["keys"][f"curve25519:{self._me.device}"])

    async def start(self) -> None:
        api, me = self._api, self._me
        there, _ = await identity.published(api, me)
        account = await self._account()
        keys = {
            f"curve25519:{me.device}": account.curve25519_key.to_base64(),
            f"ed25519:{me.device}": account.ed25519_key.to_base64(),
        }
        if there and there.get("keys") != keys:
            raise ChannelRefused(identity.FOREIGN_DEVICE)
        device = {"user_id": me.user, "device_id": me.device, "algorithms": [OLM, MEGOLM]}
        own = self._signed(account, device | {"keys": keys})
        if not there:
            await self._keep_account(account)
            await identity.mark(api, me, me.device, own)
            # First, so that nobody finds the device and then has no key to reach it with.
            await self._restock_one_time_keys({})
            await api.post("keys/upload", {"device_keys": own})
        try:
            own = await identity.cross_sign(api, me, self._port)
        except (BadToken, NoSuchApi, Undeliverable) as error:
            log.warning("Matrix: the bot's device could not be cross-signed. %s", error)
        self._own_keys = {key: value for key, value in own.items() if key != "unsigned"}

    async def restock(self, batch: Json) -> None:
        """Makes up for the keys that a sync says have been used."""
        # First, since the library can only mark both kinds as published at once.
        if (unused := batch.get("device_unused_fallback_key_types")) is not None:
            await self._restock_fallback_key(is_spent=_ONE_TIME not in unused)
        await self._restock_one_time_keys(inner(batch, "device_one_time_keys_count"))

    async def _restock_fallback_key(self, is_spent: bool) -> None:
        """The server hands it out when the one-time keys are gone."""
        async with self._lock:
            account: Any = await self._account()  # The library's types leave out fallback keys.
            # Only the last two are held, so one that is not yet published is never replaced.
            if is_spent and not account.fallback_key:
                account.generate_fallback_key()
                await self._keep_account(account)
        if named := self._named(account, account.fallback_key.values(), fallback=True):
            await self._api.post("keys/upload", {"fallback_keys": named})
            async with self._lock:
                account = await self._account()
                account.mark_keys_as_published()
                await self._keep_account(account)

    async def _restock_one_time_keys(self, counts: Json) -> None:
        if (missing := _ONE_TIME_STOCK - counts.get(_ONE_TIME, 0)) <= 0:
            return
        async with self._lock:
            account = await self._account()
            account.generate_one_time_keys(missing)
            named = self._named(account, account.one_time_keys.values())
            account.mark_keys_as_published()
            await self._keep_account(account)
        await self._api.post("keys/upload", {"one_time_keys": named})

    def _named(self, account: Account, keys: Iterable[Curve25519PublicKey], **more: bool) -> Json:
        """After themselves, since the library's count starts again from a backup's."""
        return {
            f"{_ONE_TIME}:{decoded(key)[:9].hex()}": self._signed(account, {"key": key, **more})
            for key in (one.to_base64() for one in keys)
        }

    async def devices(self, users: Iterable[str], needed: bool = False) -> set[Device]:
        """Asked each time, so that no list goes stale. `needed` ones must be found or retried."""
        wanted: Json = {user: [] for user in users}
        query = {"device_keys": wanted, "timeout": _FEDERATION_MILLIS}
        answer = await self._api.post("keys/query", query)

        def checked() -> set[Device]:
            return {
                device
                for user in wanted
                for name, keys in inner(answer, "device_keys", user).items()
                if (device := _device(user, keys)) and device.id == name
            }

        found = await asyncio.to_thread(checked)
        if needed and not found and answer.get("failures"):
            raise RetryLater("The recipient's homeserver can't be reached for their keys.")
        return found

    async def send(self, devices: Collection[Device], kind: str, content: Json) -> set[Device]:
        """Gives those that could be reached."""
        await self._renew([device for device in devices if not await self._is_ready(device)])
        messages: dict[str, Json] = {}
        reached = set()
        for device in devices:
            payload = {
                "type": kind,
                "content": content,
                "sender": self._me.user,
                "sender_device": self._me.device,
                "sender_device_keys": self._own_keys,
                "keys": {"ed25519": self._ed},
                "recipient": device.user,
                "recipient_keys": {"ed25519": device.ed},
            }
            async with self._lock:
                if not (line := await self._line(device.curve)).sessions:
                    continue
                number, body = line.sessions[0].encrypt(json.dumps(payload).encode()).to_parts()
                await self._keep_line(device.curve, line)
            messages.setdefault(device.user, {})[device.id] = {
                "algorithm": OLM,
                "sender_key": self.curve,
                "ciphertext": {device.curve: {"type": number, "body": encoded(body)}},
            }
            reached.add(device)
        if messages:
            await self.send_plain("m.room.encrypted", messages)
        return reached

    async def send_plain(self, kind: str, messages: Json) -> None:
        where = path("sendToDevice/{}/{}", kind, uuid.uuid4().hex)
        await self._api.put(where, {"messages": messages})

    async def receive(self, event: Json, take: Callable[[Device, Json], Awaitable[None]]) -> None:
        """`take` stores what came before the session moves on, after which it can't be read."""
        sender, curve = event["sender"], event["content"]["sender_key"]
        part = event["content"]["ciphertext"][self.curve]
        message = AnyOlmMessage.from_parts(part["type"], decoded(part["body"]))
        digest = hashlib.sha256(part["body"].encode()).hexdigest()[:16]
        if digest in (await self._line(curve)).seen:
            return
        listed = next((one for one in await self.devices([sender]) if one.curve == curve), None)
        async with self._lock:
            account, line = await self._account(), await self._line(curve)
            if opened := _open(account, line.sessions, curve, message):
                session, payload = opened[0], json.loads(opened[1])
                # A device that has signed out since is no longer listed.
                device = listed or _device(sender, inner(payload, "sender_device_keys"))
                if not (device and device.curve == curve and self._is_for_us(payload, device)):
                    raise ValueError("It is not from the device that it names.")
                await take(device, payload)
                others = [one for one in line.sessions if one is not session]
                await self._keep_line(curve, _Line([session, *others], [digest, *line.seen]))
                await self._keep_account(account)
                if not line.sessions:
                    await self._shelf.add(sender, self._line_note(curve))
        if listed and not opened:
            await self._mend(listed)

    @property
    def _ed(self) -> str:
        return str(self._own_keys["keys"][f"ed25519:{self._me.device}"])

    def _is_for_us(self, payload: Json, sender: Device) -> bool:
        return bool(
            (payload["sender"], payload["keys"]["ed25519"]) == (sender.user, sender.ed)
            and payload["recipient"] == self._me.user
            and payload["recipient_keys"]["ed25519"] == self._ed
        )

    async def _mend(self, device: Device) -> None:
        """The device uses a session that we lack. Any message on a new one makes it change."""
        if self._clock() - self._mended_at.get(device, -_MENDING_SECS * 2) > _MENDING_SECS:
            self._renewed.discard(device)
            await self.send([device], "m.dummy", {})
            self._mended_at[device] = self._clock()

    async def _is_ready(self, device: Device) -> bool:
        # Its sessions may have lost their place on the shelf.
        return device in self._renewed and bool((await self._line(device.curve)).sessions)

    async def _renew(self, devices: list[Device]) -> None:
        if not devices:
            return
        wanted: dict[str, Json] = {}
        for device in devices:
            wanted.setdefault(device.user, {})[device.id] = _ONE_TIME
        query = {"one_time_keys": wanted, "timeout": _FEDERATION_MILLIS}
        claimed = await self._api.post("keys/claim", query)
        for device in devices:
            for key in inner(claimed, "one_time_keys", device.user, device.id).values():
                if is_signed(key, device.user, device.id, device.ed):
                    with suppress(*MALFORMED):
                        await self._begin_session(device, key["key"])

    async def _begin_session(self, device: Device, one_time_key: str) -> None:
        keys = map(Curve25519PublicKey.from_base64, (device.curve, one_time_key))
        async with self._lock:
            session = (await self._account()).create_outbound_session(*keys)
            line = await self._line(device.curve)
            await self._keep_line(device.curve, _Line([session, *line.sessions], line.seen))
            if not line.sessions:
                await self._shelf.add(device.user, self._line_note(device.curve))
        self._renewed.add(device)

    def _signed(self, account: Account, value: Json) -> Json:
        signature = account.sign(canonical(value)).to_base64()
        return identity.with_signature(value, self._me.user, self._me.device, signature)

    async def _account(self) -> Account:
        stored = await self._port.recall(self._me.account_note)
        return Account.from_pickle(stored, PICKLE_KEY) if stored else Account()

    async def _keep_account(self, account: Account) -> None:
        await self._port.keep(self._me.account_note, account.pickle(PICKLE_KEY))

    def _line_note(self, curve: str) -> str:
        return f"{self._me.user}/{self._me.device}/olm/{curve}"

    async def _line(self, curve: str) -> _Line:
        stored = await self._port.recall(self._line_note(curve))
        pickles, seen = json.loads(stored) if stored else ([], [])
        return _Line([Session.from_pickle(one, PICKLE_KEY) for one in pickles], seen)

    async def _keep_line(self, curve: str, line: _Line) -> None:
        pickles = [session.pickle(PICKLE_KEY) for session in line.sessions[:_SESSIONS_KEPT]]
        stored = json.dumps([pickles, line.seen[:_DIGESTS_KEPT]])
        await self._port.keep(self._line_note(curve), stored)


def _device(user: str, keys: Json) -> Device | None:
    with suppress(*MALFORMED):
        name = keys["device_id"]
        curve, ed = keys["keys"][f"curve25519:{name}"], keys["keys"][f"ed25519:{name}"]
        if keys["user_id"] == user and isinstance(curve, str) and is_signed(keys, user, name, ed):
            return Device(user, name, curve, ed)
    return None


def _open(
    account: Account, sessions: list[Session], curve: str, message: AnyOlmMessage
) -> tuple[Session, bytes] | None:
    for session in sessions:
        with suppress(ValueError):
            return session, session.decrypt(message)
    if first := message.to_pre_key():
        with suppress(ValueError):
            return account.create_inbound_session(Curve25519PublicKey.from_base64(curve), first)
    return None
