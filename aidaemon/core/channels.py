"""The contract between delivery and a channel."""

from dataclasses import dataclass
from typing import Any, Protocol

from aidaemon.core.trace import Artifact
from aidaemon.core.turns import Address, Approval

Chunk = dict[str, Any]
"""One send, in the channel's own form. It is stored as JSON until it is delivered."""


@dataclass(frozen=True)
class Outgoing:
    text: str
    turn_id: str | None = None
    approval: Approval | None = None
    files: tuple[Artifact, ...] = ()
    failed: bool = False
    # The id of a turn whose reply is to follow this one.
    resumed: str | None = None


class RetryLater(Exception):
    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Channel(Protocol):
    name: str

    def is_reachable(self, address: Address) -> bool:
        """If not, its chunks rest until the channel wakes delivery."""

    def split(self, outgoing: Outgoing) -> list[Chunk]: ...

    async def send(self, address: Address, chunk: Chunk) -> None:
        """Raises RetryLater when the chunk has not arrived."""
