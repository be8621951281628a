"""Sends chunks, and keeps each chat's cooldown."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aidaemon.channels.cooldowns import Cooldowns
from aidaemon.channels.slack import files, rendering
from aidaemon.channels.slack.api import Api, Json, Rejected
from aidaemon.channels.slack.markup import without_pings
from aidaemon.channels.slack.reading import Parents
from aidaemon.core.channels import ChannelRefused, Chunk, RetryLater, Shut
from aidaemon.core.clock import Clock
from aidaemon.core.errors import NotFound
from aidaemon.core.turns import Address

# Errors that are about the place, and not about the message.
_SHUT = (
    *("channel_not_found", "not_in_channel", "is_archived", "restricted_action"),
    *("thread_not_found", "cannot_reply_to_message"),
)


class Sender:
    def __init__(self, api: Api, parents: Parents, clock: Clock) -> None:
        self._api = api
        self._parents = parents
        self._cooldowns = Cooldowns(clock, "Slack has asked us to slow down.")

    async def send(self, address: Address, chunk: Chunk) -> str | None:
        try:
            async with self.paced(address.chat) as channel:
                send = self._file if "file" in chunk else self._text
                return await send(channel, address.thread or None, chunk)
        except ChannelRefused as error:
            raise RetryLater(str(error)) from None
        except Rejected as error:
            if error.error.startswith(_SHUT):
                raise Shut(str(error)) from None
            if error.error == "missing_scope":
                # The owner can add it, and then the reply should still be there.
                raise RetryLater(str(error)) from None
            raise

    @asynccontextmanager
    async def paced(self, chat: str) -> AsyncIterator[str]:
        """All that is written to a chat is written in here. Gives Slack's id for the chat."""
        with self._cooldowns.observed(chat):
            yield await self._api.channel_of(chat)

    async def post(self, channel: str, thread: str | None, content: Json) -> str:
        posted = await self._api.call(
            "chat.postMessage",
            channel=channel,
            thread_ts=thread,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        # Where a thread's parent is deleted, Slack posts to the whole channel without a word.
        strayed = thread and "message" in posted and "thread_ts" not in posted["message"]
        if strayed and not channel.startswith("D"):
            with suppress(Rejected, RetryLater):
                await self._api.call("chat.delete", channel=channel, ts=posted["ts"])
            raise Rejected("chat.postMessage", "thread_not_found")
        return str(posted["ts"])

    async def _text(self, channel: str, thread: str | None, chunk: Chunk) -> str:
        try:
            ts = await self.post(channel, thread, rendering.rich(chunk))
        except Rejected as error:
            if error.error.startswith(_SHUT):
                raise
            # Slack has many names for blocks that it dislikes, and another cause will just recur.
            ts = await self.post(channel, thread, rendering.plain(chunk))
        if not thread:
            self._parents.note(channel, ts, "", chunk["text"])
        return f"{channel}:{ts}"

    async def _file(self, channel: str, thread: str | None, chunk: Chunk) -> None:
        try:
            await files.upload(self._api, chunk["file"], chunk["name"], channel, thread)
        except (NotFound, Rejected) as error:
            note = without_pings(f"I couldn't send {chunk['name']}. {error}")
            await self._text(channel, thread, {"text": note})
