"""Where a turn works, as which agent, and on what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assignment:
    """What the sender chose for one message. The conversation and the words give the rest."""

    project: str = ""
    agent: str = ""
    kind: str = ""
    paths: tuple[str, ...] = ()
    # Completes "The kind is fix, because ...", if it wasn't simply named.
    kind_reason: str = ""
    # The names of exactly the skills to use. With None, routing picks.
    skills: tuple[str, ...] | None = None
    # The ids of those that the turns before it in the same job had.
    used: tuple[str, ...] = ()


@dataclass(frozen=True)
class Signals:
    """What skills were picked by, and the documents that went with them."""

    project: str
    agent: str
    kind: str
    # Completes "The kind is fix, because ...".
    kind_reason: str
    stacks: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    standards: tuple[str, ...] = ()
    knowledge: tuple[str, ...] = ()
    # Standards and knowledge for which there was no room.
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class WorkflowStep:
    name: str
    agent: str
    prompt: str
    # None leaves the choice to routing.
    skills: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Plan:
    """A task that has been checked, and is ready to start."""

    text: str
    project: str
    workflow: str
    kind: str
    kind_reason: str
    paths: tuple[str, ...]
    steps: tuple[WorkflowStep, ...]
    # What is wrong in the project, but doesn't stop this task.
    warnings: tuple[str, ...] = ()
