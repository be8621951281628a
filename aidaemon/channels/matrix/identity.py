"""Who the bot is: its user, its device, and the signatures that say so."""

import base64
import json
import os
from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from aidaemon.channels.matrix.api import MALFORMED, Api, Json, NoSuchApi, Rejected, inner, path
from aidaemon.core.channels import ChannelRefused, Port

NEW_LOGIN = (
    "Put the token of a new login in matrix.access_token. To get one: curl "
    "HOMESERVER/_matrix/client/v3/login -d "
    """'{"type":"m.login.password","identifier":{"type":"m.id.user","user":"BOT"},"""
    """"password":"PASSWORD"}'"""
)
LOST_KEYS = (
    "The encryption keys of this token's device are not in the database, so the daemon will refuse "
    f"the token. Restore a backup that has them, or log in again. {NEW_LOGIN}"
)
FOREIGN_DEVICE = (
    "The token belongs to a device whose encryption keys are elsewhere, as when it is copied from "
    f"Element, or the state folder was lost. Encrypted messages could not be read. {NEW_LOGIN}"
)


@dataclass(frozen=True)
class Me:
    user: str
    device: str

    @property
    def account_note(self) -> str:
        """Under which the device's private keys are kept."""
        return f"{self.user}/{self.device}/account"


async def identify(api: Api) -> Me:
    try:
        me = await api.get("account/whoami")
    except NoSuchApi:
        raise ChannelRefused(
            "No homeserver answers at matrix.homeserver. Use the address that your client shows "
            "in its settings, which may differ from the name in your Matrix id."
        ) from None
    if not me.get("device_id"):
        raise ChannelRefused(f"The token has no device, which encryption needs. {NEW_LOGIN}")
    return Me(me["user_id"], me["device_id"])


async def published(api: Api, me: Me) -> tuple[Json, Json]:
    """The device's keys and the account's master key, as the server has them."""
    keys = await api.post("keys/query", {"device_keys": {me.user: []}})
    return inner(keys, "device_keys", me.user, me.device), inner(keys, "master_keys", me.user)


async def mark(api: Api, me: Me, name: str, keys: Json) -> None:
    """Notes on the server that we made these public keys, since `check` has no database."""
    await api.put(_mark_at(me, name), keys["keys"])


async def is_marked(api: Api, me: Me, name: str, keys: Json) -> bool:
    with suppress(Rejected):
        return bool(await api.get(_mark_at(me, name)) == keys.get("keys"))
    return False


def _mark_at(me: Me, name: str) -> str:
    return path("user/{}/account_data/aidaemon.keys.{}", me.user, name)


async def cross_sign(api: Api, me: Me, port: Port) -> Json:
    """Has the account vouch for the device, since clients may ignore one that it doesn't.

    Gives the device's keys with their signatures. An identity that another client made is left.
    """
    device, master = await published(api, me)
    note = f"{me.user}/cross-signing"
    if not (seeds := await port.recall(note)):
        await port.keep(note, seeds := os.urandom(64).hex())
    root, signer = (
        Ed25519PrivateKey.from_private_bytes(bytes.fromhex(half))
        for half in (seeds[:64], seeds[64:])
    )

    def public(key: Ed25519PrivateKey) -> str:
        return encoded(key.public_key().public_bytes_raw())

    def described(key: Ed25519PrivateKey, usage: str) -> Json:
        keys = {f"ed25519:{public(key)}": public(key)}
        return {"user_id": me.user, "usage": [usage], "keys": keys}

    def signed(what: Json, key: Ed25519PrivateKey) -> Json:
        return with_signature(what, me.user, public(key), encoded(key.sign(canonical(what))))

    ours = described(root, "master")
    if not master:
        await mark(api, me, "master", ours)
        signing = signed(described(signer, "self_signing"), root)
        await api.post(
            "keys/device_signing/upload", {"master_key": ours, "self_signing_key": signing}
        )
    elif master["keys"] != ours["keys"]:
        return device
    if not is_signed(device, me.user, public(signer), public(signer)):
        device = signed(device, signer)
        await api.post("keys/signatures/upload", {me.user: {me.device: device}})
    return device


def canonical(value: Json) -> bytes:
    """What a signature covers."""
    covered = {key: one for key, one in value.items() if key not in ("signatures", "unsigned")}
    return json.dumps(covered, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def with_signature(value: Json, user: str, key_id: str, signature: str) -> Json:
    signatures = inner(value, "signatures", user) | {f"ed25519:{key_id}": signature}
    return value | {"signatures": {user: signatures}}


def is_signed(value: Json, user: str, key_id: str, key: str) -> bool:
    try:
        signature = decoded(value["signatures"][user][f"ed25519:{key_id}"])
        Ed25519PublicKey.from_public_bytes(decoded(key)).verify(signature, canonical(value))
    except (InvalidSignature, *MALFORMED):
        return False
    return True


def encoded(data: bytes, alphabet: bytes = b"+/") -> str:
    return base64.b64encode(data, alphabet).decode().rstrip("=")


def decoded(text: str) -> bytes:
    """From either alphabet."""
    return base64.urlsafe_b64decode(text + "==")
