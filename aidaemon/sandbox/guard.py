"""Keeps parts of a writable repository read-only or hidden. Only bubblewrap can."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.repository import Repository
from aidaemon.sandbox.plan import JobPlan

# The copy keeps the index's time, by which git knows which files it has to read again.
_REINDEX = """(
    export GIT_INDEX_FILE="$0.new"; cp -p "$0.real" "$0.new"; cd {top} &&
    git --literal-pathspecs ls-files -z -- {hidden} |
        git -c core.splitIndex=false update-index -z --assume-unchanged --stdin
    cp -p "$0.new" "$0"
) >/dev/null 2>&1; exec "$@"
"""


def mounts(repository: Repository) -> list[str]:
    """Options for bubblewrap, to follow those that make the repository writable."""
    read_only = _read_only(repository)
    hidden = [path for path in repository.hidden if path.exists()]
    options = {path: ["--ro-bind", path, path] for path in read_only}
    for path in hidden:
        masked = ["--tmpfs", path, "--remount-ro", path]
        options[path] = masked if path.is_dir() else ["--ro-bind", os.devnull, path]
    # A mount point can't be renamed, so no folder above can be moved away and made anew.
    for above in {above for path in (*options, *repository.links) for above in path.parents}:
        if repository.root in above.parents and not any(map(above.is_relative_to, read_only)):
            options.setdefault(above, ["--bind", above, above])
    return [str(word) for path in sorted(options, key=lambda p: p.parts) for word in options[path]]


def hide_from_git(plan: JobPlan, repository: Repository) -> list[str]:
    """Git would report hidden files as deleted, so the job's index says that they are unchanged.

    Git writes that inside the sandbox, since it runs filters. Returns options for bubblewrap.
    """
    options = []
    for number, (top, index) in enumerate(repository.indexes):
        copy = f"{plan.scratch}/index-{number}"
        plan.files[copy] = b""
        options += ["--ro-bind", str(index), f"{copy}.real", "--bind", copy, str(index)]
        hidden = [str(path.relative_to(top)) for path in repository.hidden if top in path.parents]
        script = _REINDEX.format(top=shlex.quote(str(top)), hidden=shlex.join(hidden))
        plan.argv = ["/bin/sh", "-c", script, copy, *plan.argv]
    return options


class Placeholders:
    """Only what exists can be mounted, so an empty stand-in holds the place of what doesn't."""

    def __init__(self) -> None:
        self._made: list[Path] = []
        self._jobs = 0

    @contextmanager
    def held(self, repository: Repository) -> Iterator[None]:
        self._jobs += 1
        try:
            for path in _read_only(repository):
                # Git would list an empty AGENTS.md as a new file, but not an empty folder.
                self._make(path, as_file=path.suffix not in ("", ".md") or "config" in path.name)
            yield
        finally:
            self._jobs -= 1
            # Not sooner: removing one would undo its mount in a job that is still running.
            while self._made and not self._jobs:
                _remove_if_empty(self._made.pop())

    def _make(self, path: Path, as_file: bool = False) -> None:
        if os.path.lexists(path):
            return
        self._make(path.parent)
        try:
            (path.touch if as_file else path.mkdir)()
        except OSError as error:
            raise AidaemonError(
                f"{path} can't be kept read-only, since it can't be made: {error.strerror}. "
                "Create it, or let the daemon write to the project."
            ) from None
        self._made.append(path)


def _read_only(repository: Repository) -> list[Path]:
    return [*repository.read_only, *repository.skill_documents]


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        elif not path.stat().st_size:
            path.unlink()
