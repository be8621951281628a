"""A CLI command's way to the operations, whether or not the daemon is running."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, ParamSpec, Protocol, TypeVar

import typer

from aidaemon.core.backoff import Temporary
from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import Actor

if TYPE_CHECKING:
    from aidaemon.config.load import Config

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate[Any, Actor, P], Awaitable[T]]

SkillName = Annotated[str, typer.Argument(help="The skill's name, folder name or id.")]
Project = Annotated[str, typer.Option(help="A project from the config.")]
ProjectOrHere = Annotated[
    str | None, typer.Option("--project", help="Default: the project that you are standing in.")
]
Agent = Annotated[str, typer.Option(help="The agent that answers.")]
Kind = Annotated[str, typer.Option(help="feature, change, fix, refactor, test or docs.")]
Paths = Annotated[
    list[str] | None, typer.Option("--path", help="A file that it is about; repeatable.")
]


class Unreachable(AidaemonError, Temporary):
    """The daemon went away, and may or may not have taken the request."""


class Session(Protocol):
    project: str

    @property
    def config(self) -> "Config": ...

    @property
    def is_served(self) -> bool:
        """Whether a daemon is running that will outlast this command."""

    def call(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As the owner, as in `call(Memory.facts, "dog")`."""

    def lasting(self) -> "Session":
        """For a command that only reads, runs for hours and can ask nobody."""

    def daemon(self) -> AbstractContextManager[object]:
        """For operations that run turns: if there is no daemon, one lasts as long as the block."""


def session(context: typer.Context, project: str | None = "") -> Session:
    """Its calls are made in that project. None stands for the one that the user is standing in."""
    current: Session = context.obj
    if project is None:
        here, known = Path.cwd(), current.config.settings.projects
        roots = {settings.path.resolve(): name for name, settings in known.items()}
        project = next((roots[folder] for folder in (here, *here.parents) if folder in roots), "")
    current.project = project or current.project
    return current
