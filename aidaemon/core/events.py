"""What happens during a turn, as it happens."""

from dataclasses import dataclass

from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.tools import Question, ToolResult
from aidaemon.core.trace import Cut, Ending, ModelCall
from aidaemon.core.turns import Turn


@dataclass(frozen=True)
class Started:
    """Work on the turn has begun."""


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class Retrying:
    """A model call is made again; the text streamed from the failed one is void."""

    reason: str
    # For those who watch: the end of what they were shown, which they are to take back.
    void: str = ""


@dataclass(frozen=True)
class ModelReplied:
    message: Message
    call: ModelCall
    # Something that the user should be told beside the answer.
    warning: str = ""
    # The provider would answer only without the earlier turns.
    dropped_history: bool = False
    # Set if it repeats a stranger's text from an earlier turn.
    mark: str = ""
    cut: Cut | None = None


@dataclass(frozen=True)
class ToolStarted:
    call: ToolCall
    # See `Tool.runs_turns`.
    runs_turns: bool = False


@dataclass(frozen=True)
class ToolProgress:
    """How a slow call is getting on. It replaces the line before; an empty one takes that away."""

    line: str


@dataclass(frozen=True)
class ToolFinished:
    call: ToolCall
    result: ToolResult
    ms: float = 0

    @property
    def message(self) -> Message:
        return Message(
            "tool",
            self.result.text,
            tool_call_id=self.call.id,
            untrusted=self.result.untrusted,
            image_files=(self.result.image_file,) if self.result.image_file else (),
        )


@dataclass(frozen=True)
class ApprovalNeeded:
    call: ToolCall
    question: Question


class ChildAsks(Exception):
    """Raised by a tool that runs turns, when one of them can't go on without an approval."""

    def __init__(self, needed: ApprovalNeeded) -> None:
        self.needed = needed


@dataclass(frozen=True)
class Finished:
    text: str
    ending: Ending = "answered"


@dataclass(frozen=True)
class Settled:
    """The turn is stored as done, failed or waiting for approval."""

    turn: Turn


ModelEvent = TextDelta | Retrying | ModelReplied
LoopEvent = ModelEvent | ToolStarted | ToolFinished | ApprovalNeeded | Finished
LiveEvent = Started | TextDelta | Retrying | ToolStarted | ToolProgress | Settled
