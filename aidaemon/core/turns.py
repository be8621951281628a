"""A turn is one message and everything done to answer it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from aidaemon.core.messages import Message
from aidaemon.core.people import Actor, Grant
from aidaemon.core.trace import Trace

MAX_MESSAGE_CHARS = 250_000

Status = Literal["open", "waiting", "done", "failed"]
Decision = Literal["once", "always", "no"]
Kind = Literal["chat", "command", "urgent"]
"""Only chat turns are history. Urgent ones are commands that skip the queue."""


@dataclass(frozen=True)
class Address:
    """Where a conversation takes place."""

    channel: str
    chat: str
    thread: str = ""


@dataclass(frozen=True)
class Incoming:
    address: Address
    actor: Actor
    text: str
    event_id: str | None = None
    # Set by clients that keep the conversation themselves; it replaces the stored history.
    history: tuple[Message, ...] | None = None
    can_approve: bool = True


@dataclass(frozen=True)
class Approval:
    id: str
    summary: str
    # What "always" would allow, if that is on offer.
    always: str | None = None

    @classmethod
    def of(cls, approval_id: str, summary: str, grant: Grant | None) -> "Approval":
        return cls(approval_id, summary, grant.label if grant and not grant.implied else None)


@dataclass(frozen=True)
class Turn:
    seq: int
    id: str
    conversation_id: int
    message: Incoming
    received_at: float
    kind: Kind = "chat"
    status: Status = "open"
    reply: str = ""
    trace: Trace = field(default_factory=Trace)
    approval: Approval | None = None
    attempts: int = 0
    started_call: str | None = None

    def public(self) -> dict[str, Any]:
        """The turn as the HTTP API gives it."""
        return {
            "turn_id": self.id,
            "status": "waiting" if self.status == "open" else self.status,
            "reply": self.reply,
            "skills": [
                {"id": s.id, "name": s.name, "version": s.version, "reason": s.reason}
                for s in self.trace.active_skills
            ],
            "approval": self.approval
            and {key: value for key, value in asdict(self.approval).items() if value is not None},
        }
