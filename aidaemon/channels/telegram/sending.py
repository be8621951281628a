"""Turns a reply into chunks, and sends each in the best form that Telegram takes."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aidaemon.channels.telegram.client import Client
from aidaemon.channels.telegram.failures import Rejected
from aidaemon.channels.telegram.parsing import message_name
from aidaemon.channels.telegram.rendering import plain, render
from aidaemon.core.channels import Chunk, Outgoing, Shut
from aidaemon.core.turns import Address, Upload

_PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp")
_MAX_PHOTO_BYTES = 10_000_000


def split(outgoing: Outgoing) -> list[Chunk]:
    chunks = render(outgoing.text)
    if outgoing.buttons:
        chunks = chunks or render("Choose:")
        keys = [{"text": key.label, "callback_data": key.command} for key in outgoing.buttons]
        rows = [keys[at : at + 3] for at in range(0, len(keys), 3)]
        chunks[-1]["markup"] = {"inline_keyboard": rows}
    for file in outgoing.files:
        photo = file.media_type in _PHOTO_TYPES and file.size <= _MAX_PHOTO_BYTES
        chunks.append({"path": file.path, "name": file.filename, "photo": photo})
    return chunks


async def send(client: Client, address: Address, chunk: Chunk) -> str:
    try:
        return await (_send_file if "path" in chunk else _send_text)(client, address, chunk)
    except Shut:
        # Outside a deleted topic, only a private chat has the same audience.
        if not (address.thread and is_private(address)):
            raise
        return await send(client, replace(address, thread=""), chunk)


def is_private(address: Address) -> bool:
    return not address.chat.startswith("-")


async def _send_text(client: Client, address: Address, chunk: Chunk) -> str:
    text, entities, markup = chunk["text"], chunk["entities"], chunk.get("markup")
    if entities:
        with suppress(Rejected):
            return await _say(client, address, text, entities=entities, reply_markup=markup)
    return await _say(client, address, plain(chunk), reply_markup=markup)


async def _send_file(client: Client, address: Address, chunk: Chunk) -> str:
    name = chunk["name"]
    try:
        upload = Upload(name, await asyncio.to_thread(Path(chunk["path"]).read_bytes))
    except FileNotFoundError:
        gone = f"{name} was deleted before it could be sent. Ask for it again."
        return await _say(client, address, gone)
    if chunk["photo"]:
        # One that is too long or too narrow for a photo can still go as a document.
        with suppress(Rejected):
            return await _post(client, address, "sendPhoto", photo=upload)
    try:
        return await _post(client, address, "sendDocument", document=upload)
    except Rejected as error:
        return await _say(client, address, f"{name} could not be sent. {error}")


async def _say(client: Client, address: Address, text: str, **fields: object) -> str:
    # Besides the clutter, a preview has Telegram fetch an address that a model wrote.
    unfurl = {"is_disabled": True}
    return await _post(
        client, address, "sendMessage", text=text, link_preview_options=unfurl, **fields
    )


async def _post(client: Client, address: Address, method: str, **fields: object) -> str:
    return message_name(await client.to_chat(address, method, **fields))
