"""Decides whether a message is meant for the bot, and puts it in the daemon's terms."""

import asyncio
import re
from contextlib import suppress

from aidaemon.channels.slack.api import Api, Identity, Json
from aidaemon.channels.slack.markup import mentioned, readable
from aidaemon.core.channels import Port, Received
from aidaemon.core.errors import AidaemonError
from aidaemon.core.turns import Address, Attachment, Quote

CHANNEL = "slack"

# Slack wants its acknowledgement in three seconds, and storing comes after these look-ups.
_LOOK_UP_SECS = 0.7
_MAX_NAMES = 10
_MAX_PARENTS = 500
_SPOKEN = (None, "file_share", "thread_broadcast", "me_message")


class Parents(dict[tuple[str, str], tuple[str, str]]):
    """The latest messages under which a thread might start: by channel and ts, who said what."""

    def note(self, channel: str, ts: str, user: str, text: str) -> None:
        """`user` is empty for the bot's own."""
        self[channel, ts] = (user, text)
        if len(self) > _MAX_PARENTS:
            del self[next(iter(self))]


class Reader:
    def __init__(self, api: Api, port: Port, me: Identity, parents: Parents) -> None:
        self._api = api
        self._port = port
        self._me = me
        self._parents = parents
        self._names: dict[str, str] = {}

    async def message(self, channel: str, event: Json) -> Received | None:
        user, ts, text = event.get("user"), event["ts"], event.get("text") or ""
        if not user or user in (self._me.user, "USLACKBOT") or event.get("bot_id"):
            return None
        # An edit that keeps its mention comes as a mention again.
        if event.get("subtype") not in _SPOKEN or ("edited" in event and "event_ts" in event):
            return None
        address = _address(channel, user, event)
        is_reply = event.get("thread_ts", ts) != ts
        known = is_reply and await self._port.knows(address)
        if not is_reply:
            self._parents.note(channel, ts, user, readable(text, self._names))
        if not _is_direct(channel) and self._me.user not in mentioned(text):
            ours = known or (is_reply and event.get("parent_user_id") == self._me.user)
            if not ours or text.startswith("<@"):
                return None
        text = re.sub(rf"^\s*<@{self._me.user}(\|[^>]*)?>[\s:,]*|<@{self._me.user}>\s*$", "", text)
        await self._learn([user, *mentioned(text)])
        quote = _shared(event)
        if is_reply and not (known or quote):
            quote = await self._parent(channel, address.thread, user)
        return Received(
            address,
            user,
            self._names[user],
            f"{self._me.team}:{channel}:{ts}",
            readable(text, self._names),
            in_group=not _is_direct(channel),
            quote=quote,
            files=tuple(map(_attachment, event.get("files", ()))),
            sent_at=float(ts),
        )

    async def press(self, payload: Json) -> Received:
        user, channel = payload["user"]["id"], payload["channel"]["id"]
        action, message = payload["actions"][0], payload["message"]
        await self._learn([user])
        return Received(
            _address(channel, user, message),
            user,
            self._names[user],
            f"{self._me.team}:{channel}:{action['action_ts']}:{message['ts']}",
            action["value"],
            in_group=not _is_direct(channel),
        )

    async def _parent(self, channel: str, ts: str, sender: str) -> Quote | None:
        if (channel, ts) not in self._parents:
            found = await self._look_up("conversations.replies", channel=channel, ts=ts, limit=1)
            parent = (found.get("messages") or [{}])[0]
            user = parent.get("user") or parent.get("username") or "an app"
            # Beside our own blocks, `text` is only the start.
            ours = user == self._me.user and _words(parent.get("blocks"))
            text = ours or readable(parent.get("text", ""), self._names)
            self._parents.note(channel, ts, "" if user == self._me.user else user, text)
        author, text = self._parents[channel, ts]
        if not text:
            return None
        if not author:
            return Quote(text, "the assistant")
        await self._learn([author])
        return Quote(text, self._names[author], by_stranger=author != sender)

    async def _learn(self, users: list[str]) -> None:
        async def learn(user: str) -> None:
            found = (await self._look_up("users.info", user=user)).get("user", {})
            name = found.get("profile", {}).get("display_name") or found.get("real_name")
            self._names[user] = name or user

        await asyncio.gather(*map(learn, set(users[:_MAX_NAMES]) - set(self._names)))

    async def _look_up(self, method: str, **arguments: object) -> Json:
        with suppress(AidaemonError, TimeoutError):
            return await asyncio.wait_for(self._api.call(method, **arguments), _LOOK_UP_SECS)
        return {}


def _is_direct(channel: str) -> bool:
    return channel.startswith("D")


def _address(channel: str, user: str, message: Json) -> Address:
    ts = message["ts"]
    thread: str = message.get("thread_ts") or ts
    if _is_direct(channel):
        # A message that has since got replies names itself as the thread.
        return Address(CHANNEL, user, "" if thread == ts else thread)
    return Address(CHANNEL, channel, thread)


def _attachment(file: Json) -> Attachment:
    voice = file.get("subtype") == "slack_audio"
    return Attachment(file.get("name") or "file", file.get("mimetype", ""), file["id"], voice)


def _shared(event: Json) -> Quote | None:
    for shared in event.get("attachments", ()):
        if shared.get("is_share") and shared.get("text"):
            author = shared.get("author_name", "someone")
            return Quote(readable(shared["text"], {}), author, by_stranger=True)
    return None


def _words(node: object) -> str:
    """The text in blocks, which Slack gives back as a tree of rich text."""
    if isinstance(node, list):
        return "".join(map(_words, node))
    if not isinstance(node, dict) or node.get("type") == "actions":
        return ""
    if isinstance(leaf := node.get("text") or node.get("url"), str):
        return leaf
    return _words([leaf, node.get("elements"), node.get("rows")]).rstrip("\n") + "\n"
