"""The contract between the daemon and a channel. Channels only carry."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from aidaemon.core.backoff import Temporary
from aidaemon.core.errors import AidaemonError
from aidaemon.core.events import LiveEvent
from aidaemon.core.trace import Artifact
from aidaemon.core.turns import Address, Approval, Attachment, Part, Quote, Turn

Chunk = dict[str, Any]
"""One send, in the channel's own form. It is stored as JSON until it is delivered."""
SEND_ID = "send_id"
"""A chunk with this key is stored before its first send, so a repeat after a crash has the same
value. It is for platforms that take each id only once."""


@dataclass(frozen=True)
class Button:
    """Pressing it is the same as sending its chat command, which is at most 64 bytes."""

    label: str
    command: str


@dataclass(frozen=True)
class Outgoing:
    # Markdown.
    text: str
    turn_id: str | None = None
    approval: Approval | None = None
    files: tuple[Artifact, ...] = ()
    buttons: tuple[Button, ...] = ()
    failed: bool = False
    # The id of a turn whose reply is to follow this one.
    resumed: str | None = None


class RetryLater(AidaemonError, Temporary):
    """The platform is down or busy. Without `seconds`, the caller backs off by itself."""


class Undeliverable(AidaemonError):
    """The chunk can never arrive."""


class Shut(Undeliverable):
    """Nothing can arrive at that address, as when its topic is deleted or the bot is blocked."""


class ChannelRefused(AidaemonError):
    """The platform rejects our credentials or set-up, which only the owner can mend."""


class ChannelLimited(AidaemonError):
    """From `check`: it works, but would do more if the owner changed its set-up."""


class Channel(Protocol):
    name: str

    def is_reachable(self, address: Address) -> bool:
        """If not, its chunks rest until the channel wakes delivery."""

    def split(self, outgoing: Outgoing) -> Sequence[Chunk | Outgoing]:
        """Called in a thread. Shorter messages may stand for a long one; each is split in turn."""

    async def send(self, address: Address, chunk: Chunk) -> str | None:
        """Raises RetryLater or Undeliverable. May give the message's name, for `Port.reacted`."""


@dataclass(frozen=True)
class Received:
    """A message, or a button's command, that is meant for the bot."""

    address: Address
    sender_id: str
    sender_name: str
    # Unique within the address, even if the bot's token is changed for another bot's.
    event_id: str
    text: str
    # If not, only the sender can read the chat, and it is where they are written to from now on.
    in_group: bool = False
    quote: Quote | None = None
    # Each with the `source` that `download` takes.
    files: tuple[Attachment, ...] = ()
    # When it was sent, where a platform may hand over again what was acknowledged long ago.
    sent_at: float | None = None
    # The `event_id` of the message that this is an edit of. It has an `event_id` of its own, and
    # the whole new text. The daemon passes over an edit that changes nothing.
    edits: str = ""
    # Where one action, such as a long paste, may come as several messages.
    part: Part | None = None
    # It doesn't call the bot, so it counts only as the rest, or an edit, of one that did.
    overheard: bool = False


class Port(Protocol):
    """What a platform may ask of the daemon."""

    @property
    def menu(self) -> Mapping[str, str]:
        """The chat commands, by name, with their help."""

    async def receive(self, received: Received) -> bool:
        """Acknowledge the event only once this has returned; it is safe to repeat.

        Whoever is refused is told why by the daemon. Returns whether it was taken and, for a
        button, worked. Raises StorageError when the event must be left for redelivery.
        """

    async def reacted(self, message: str, sender_id: str, good: bool | None) -> None:
        """A thumb was put on a message that `send` named or, with None, taken off it."""

    async def admits(self, sender_id: str) -> bool:
        """Whether they are let in, for what comes before any message, such as an invitation."""

    async def knocked(self, sender_id: str) -> None:
        """A stranger who can't be written to wants in. `aidaemon pair` will list them."""

    async def knows(self, address: Address) -> bool:
        """Whether there is a conversation there."""

    async def taken(self, address: Address, event_ids: Sequence[str]) -> set[str]:
        """Those of the events that are in the conversation there already."""

    async def moved(self, old_chat: str, new_chat: str) -> None:
        """A chat has a new id. What waits to be sent there follows it."""

    async def recall(self, key: str) -> str | None: ...

    async def keep(self, key: str, value: str) -> None:
        """Durable, and private to the platform."""

    async def forget(self, key: str) -> None: ...

    def alive(self) -> None:
        """Call at least once a minute, and only on proof that messages can come in."""

    def trouble(self, reason: str) -> None:
        """Why they can't at the moment, and what the owner could do about it."""


@runtime_checkable
class Prefixed(Protocol):
    """A channel whose apps keep `/` for themselves. Replies name commands with its prefix."""

    command_prefix: str


Recall = Callable[[str], Awaitable[str | None]]


@runtime_checkable
class KeepsKeys(Protocol):
    """A platform whose credentials are of no use without what it has stored through its port."""

    async def lost_keys(self, recall: Recall) -> str:
        """The cause and the fix, if that is gone. Raises as `check` does."""


@runtime_checkable
class Platform(Channel, Protocol):
    """A chat service. Making one is cheap: its client library is imported on first use."""

    async def run(self, port: Port) -> None:
        """Receive until cancelled. If it raises or stalls, it is run again with fresh clients."""

    async def private_chat(self, user_id: str) -> str:
        """Find or open a chat that only this user can read. Raises as `send` does.

        Asked when there is something to deliver to someone who has not written in private. The
        answer is kept: if another chat must take its place, say so with `Port.moved`.
        """

    def show(self, turn: Turn, event: LiveEvent) -> None:
        """Typing and previews. Returns at once, and is free to do nothing."""

    async def download(self, source: str, max_bytes: int) -> bytes:
        """Raises RetryLater, or an AidaemonError that can be shown to the sender."""

    async def check(self) -> str:
        """Try the credentials without taking any message. Says who the bot is."""
