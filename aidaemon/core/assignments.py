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
