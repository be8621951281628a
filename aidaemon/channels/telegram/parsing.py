"""Reads the Bot API's messages and button presses, and picks those meant for the bot."""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from aidaemon.core.channels import Received
from aidaemon.core.turns import Address, Attachment, Quote

Json = dict[str, Any]

NAME = "telegram"
UNREADABLE = "unreadable"
"""The source of something that is no file of ours. Its sender is told so."""

_COMMAND = re.compile(r"/(\w[\w-]*)(?:@(\w+))?(?=\s|$)")
_OTHER_KINDS = (
    *("sticker", "animation", "video_note", "venue", "location", "contact", "poll", "dice"),
    *("story", "game", "checklist", "paid_media", "rich_message"),
)


@dataclass(frozen=True)
class Me:
    id: int
    username: str


def read_message(parts: list[Json], me: Me) -> Received | None:
    """`parts` is one message, or all those of an album."""
    message = parts[0]
    sender, chat = message.get("from"), message["chat"]
    # A channel or an anonymous admin is nobody whom an allowlist could name.
    if not sender or sender["is_bot"] or "sender_chat" in message:
        return None
    text = "\n\n".join(filter(None, map(_words, parts)))
    files = [file for part in parts for file in _files(part)]
    if not (text or files):
        return None
    replied = _replied_to(message)
    quote: Quote | None
    if origin := message.get("forward_origin"):
        # Forwarded words are not the sender's, so they can't be a command or a mention.
        quote, text = _quote(text, origin, sender, me), ""
    else:
        quote = _quoted(message, replied, me)
        # "What is this?" in reply to a photo is about that photo.
        files += [file for file in _files(replied) if file.source != UNREADABLE and not file.voice]
    text, called = _addressed(text, me)
    in_group = chat["type"] != "private"
    if called is None:
        called = replied.get("from", {}).get("id") == me.id
    if in_group and not called:
        return None
    # Not the update's id, which may start again after a quiet week. The chat is part of it,
    # since a group's messages are numbered anew when it becomes a supergroup.
    event_id = f"{me.id}:{chat['id']}:{message['message_id']}"
    who = str(sender["id"]), _name(sender)
    return Received(_address(message), *who, event_id, text, in_group, quote, tuple(files))


def read_press(query: Json, me: Me) -> Received | None:
    message, sender, data = query.get("message"), query["from"], query.get("data", "")
    if not (message and data.startswith("/")):
        return None
    who, in_group = (str(sender["id"]), _name(sender)), message["chat"]["type"] != "private"
    return Received(_address(message), *who, f"{me.id}:press:{query['id']}", data, in_group)


def read_thumb(change: Json) -> tuple[str, str, bool | None] | None:
    """The arguments of `Port.reacted`, if someone known changed their thumb."""
    old, new = (
        next((r["emoji"] == "👍" for r in change[key] if r.get("emoji") in ("👍", "👎")), None)
        for key in ("old_reaction", "new_reaction")
    )
    changed = old != new and "user" in change
    return (message_name(change), str(change["user"]["id"]), new) if changed else None


def is_private(address: Address) -> bool:
    return not address.chat.startswith("-")


def message_name(message: Json) -> str:
    return f"{message['chat']['id']}:{message['message_id']}"


def read_move(message: Json) -> tuple[str, str] | None:
    """The old and new ids of a group that became a supergroup. Both get the news."""
    here = message["chat"]["id"]
    old, new = message.get("migrate_from_chat_id", here), message.get("migrate_to_chat_id", here)
    return None if old == new else (str(old), str(new))


def _address(message: Json) -> Address:
    # A chain of replies has a thread id too, even in General, but nothing can be sent to it.
    thread = message["message_thread_id"] if message.get("is_topic_message") else ""
    return Address(NAME, str(message["chat"]["id"]), str(thread))


def _addressed(text: str, me: Me) -> tuple[str, bool | None]:
    """The text without the bot's name, and whether it is for this bot, if it says."""
    mention = rf"(?<![\w@/])@{re.escape(me.username)}\b"
    text, mentions = re.subn(rf"(?i)^{mention}[,:]?\s*|{mention} ?", "", text)
    command = _COMMAND.match(text)
    if not command:
        return text, True if mentions else None
    if command[2] and command[2].lower() != me.username.lower():
        return text, False
    # Telegram's apps send /start when a chat is first opened.
    return "/help" if command[1] == "start" else f"/{command[1]}{text[command.end() :]}", True


def _words(message: Json) -> str:
    """With the addresses that are hidden behind its links."""
    text = message.get("text") or message.get("caption", "")
    entities = message.get("entities") or message.get("caption_entities", ())
    return "\n".join([text, *(entity["url"] for entity in entities if "url" in entity)])


def _files(message: Json) -> Iterator[Attachment]:
    # These come first, since an animation is also given as a document.
    if other := next((kind for kind in _OTHER_KINDS if kind in message), None):
        yield Attachment(f"The {other.replace('_', ' ')}", source=UNREADABLE)
    elif sizes := message.get("photo"):
        largest = max(sizes, key=lambda size: size["width"] * size["height"])
        yield Attachment(f"photo-{message['message_id']}.jpg", "image/jpeg", largest["file_id"])
    elif kind := next((k for k in ("voice", "document", "audio", "video") if k in message), None):
        file = message[kind]
        media_type = file.get("mime_type", "")
        suffix = mimetypes.guess_extension(media_type) or ""
        if kind == "voice" and suffix not in (".mp3", ".m4a"):
            suffix = ".ogg"
        name = file.get("file_name") or f"{kind}-{message['message_id']}{suffix}"
        yield Attachment(name, media_type, file["file_id"], voice=kind == "voice")


def _replied_to(message: Json) -> Json:
    replied: Json = message.get("reply_to_message", {})
    # Every other message in a topic counts as a reply to the one that opened it.
    return {} if "forum_topic_created" in replied else replied


def _quoted(message: Json, replied: Json, me: Me) -> Quote | None:
    if replied:
        author = replied.get("sender_chat") or replied.get("from", {})
        origin = replied.get("forward_origin") or {"sender_user": author}
    elif not (origin := message.get("external_reply", {}).get("origin")):
        return None
    text = message.get("quote", {}).get("text") or _words(replied)
    return _quote(text, origin, message["from"], me)


def _quote(text: str, origin: Json, sender: Json, me: Me) -> Quote:
    author = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat", {})
    name = origin.get("sender_user_name") or _name(author)
    return Quote(text or "(no text)", name, author.get("id") not in (sender["id"], me.id))


def _name(who: Json) -> str:
    full = " ".join(filter(None, [who.get("first_name"), who.get("last_name")]))
    return full or who.get("title") or "someone"
