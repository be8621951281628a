"""The record of what a turn did and why. It is stored as JSON, so new fields need defaults."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from aidaemon.core.assignments import Signals
from aidaemon.core.messages import Message

Cause = Literal[
    "named", "pinned", "always", "trigger", "search", "follow-up", "loaded", "scope", "step"
]
Outcome = Literal["active", "offered", "rejected", "dropped"]
Ending = Literal["answered", "failed", "refused", "stopped", "cancelled", "limit", "joined"]
# Why a model's answer is not whole: it reached the limit on its length, or the provider stopped it.
Cut = Literal["length", "content_filter"]
# How the call went that confirms skills.
Confirmed = Literal["none", "answered", "timeout", "failed", "unreadable"]
ToolOutcome = Literal["ok", "error", "denied", "unknown"]


def stored_key(skill_id: str, project: str) -> str:
    """What a skill's revisions, settings and uses are kept under, apart from its namesakes'."""
    return f"{project}/{skill_id}" if project else skill_id


@dataclass(frozen=True)
class SkillChoice:
    id: str
    name: str
    version: str
    revision: int
    source: str
    cause: Cause
    outcome: Outcome
    reason: str
    score: float | None = None
    # Set for a project's own skill, which may share its id with another.
    project: str = ""


@dataclass(frozen=True)
class ModelCall:
    purpose: str
    provider: str
    model: str
    prompt_tokens: int
    completion_tokens: int
    ms: float
    estimated: bool = False
    # Those of the prompt's that the server had cached.
    cached_tokens: int = 0


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: str
    outcome: ToolOutcome
    ms: float


@dataclass(frozen=True)
class Artifact:
    """A file made for the user."""

    filename: str
    url: str
    media_type: str
    size: int
    path: str

    def public(self) -> dict[str, str | int]:
        return {key: value for key, value in asdict(self).items() if key != "path"}


@dataclass(frozen=True)
class Asides:
    """What the model got beside a message. Later requests repeat it exactly, so caches hit."""

    notes: tuple[str, ...] = ()
    # The paths of copies of its images.
    images: tuple[str, ...] = ()

    def beside(self, said: Message) -> Message:
        notes = "\n".join(f"[{note}]" for note in self.notes)
        content = f"{said.content}\n\n{notes}" if notes else said.content
        return replace(said, content=content, bare=said.content, image_files=self.images)


@dataclass(frozen=True)
class Recalled:
    """Something said earlier, which went beside a message."""

    at: float
    who: str
    text: str


@dataclass
class Trace:
    skills: list[SkillChoice] = field(default_factory=list)
    confirmation: Confirmed = "none"
    facts: int = 0
    recalled: list[Recalled] = field(default_factory=list)
    asides: Asides | None = None
    model_calls: list[ModelCall] = field(default_factory=list)
    tool_calls: list[ToolUse] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Those of the notes that the user is told with the reply.
    warnings: list[str] = field(default_factory=list)
    routing_ms: float | None = None
    total_ms: float = 0
    ending: Ending | None = None
    cut: Cut | None = None
    # The code of the error that ended it.
    error: str = ""
    # The id of the turn that this command let go on, or that this message joined.
    resumed: str | None = None
    # How many of the model's texts were sent ahead, with requests for approval.
    told: int = 0
    # Retention has left only the ending.
    dropped: bool = False
    # Set in a project, and for any agent but the default.
    work: Signals | None = None
    # The project's files that tools read, wrote or named.
    touched: list[str] = field(default_factory=list)
    # The ids of active skills that left the prompt during the turn, for closer matches.
    displaced: list[str] = field(default_factory=list)
    # From strangers' text that this turn took in, or that its reply repeats.
    mark: str = ""
    # What the model said beside the marker, in a turn that had nothing to report.
    unsent: str = ""

    @property
    def active_skills(self) -> list[SkillChoice]:
        return [skill for skill in self.skills if skill.outcome == "active"]

    @property
    def guessed_skills(self) -> list[SkillChoice]:
        return [skill for skill in self.active_skills if skill.cause in ("trigger", "search")]

    @property
    def tokens(self) -> int:
        return sum(call.prompt_tokens + call.completion_tokens for call in self.model_calls)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        self.note(text)
        if text not in self.warnings:
            self.warnings.append(text)
