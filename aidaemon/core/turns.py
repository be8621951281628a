"""A turn is one message and everything done to answer it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from aidaemon.core.messages import Message
from aidaemon.core.people import Actor, Grant
from aidaemon.core.trace import Trace

MAX_MESSAGE_CHARS = 250_000
MAX_UPLOAD_BYTES = 50_000_000
MAX_UPLOADS = 20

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
class Upload:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Attachment:
    """A file that came with a message, by its name in the workspace."""

    name: str
    media_type: str


def with_files(text: str, files: Sequence[Attachment]) -> str:
    """The message as the model reads it."""
    names = ", ".join(file.name for file in files)
    return f"{text}\n\n[Attached, now in the workspace: {names}]".lstrip() if files else text


@dataclass(frozen=True)
class Incoming:
    address: Address
    actor: Actor
    text: str
    event_id: str | None = None
    # Set by clients that keep the conversation themselves; it replaces the stored history.
    history: tuple[Message, ...] | None = None
    # The sender can't be reached once the request ends: no approvals, and no resuming.
    one_shot: bool = False
    files: tuple[Attachment, ...] = ()

    @property
    def full_text(self) -> str:
        return with_files(self.text, self.files)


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
            "artifacts": [artifact.public() for artifact in self.trace.artifacts],
            "approval": self.approval
            and {key: value for key, value in asdict(self.approval).items() if value is not None},
        }
