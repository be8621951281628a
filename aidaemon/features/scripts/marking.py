"""Passes marks from the files that a job names to its output, and on to what it writes."""

import asyncio
import fnmatch
import os
import re
import shlex
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from aidaemon.core.errors import StorageError
from aidaemon.core.folder import Folder
from aidaemon.core.marks import inherited
from aidaemon.features.scripts.call import Call
from aidaemon.sandbox.job import Job

_MAX_FILES, _MAX_DEPTH, _MAX_WORDS, _MAX_CHARS = 5000, 4, 500, 20_000
_NOT_READ = (".", "__pycache__", "node_modules")
_WORD = re.compile(r"[\w./@+~${}-]+")
_VARIABLE = re.compile(r"^(~|\$\{?[A-Z_]+\}?)/")
# File times lag behind the clock.
_TICK_NS = 10_000_000
_MARKING_SECS = 30


@dataclass
class JobMarks:
    # Of the files that it names.
    read: str = ""
    # Its own, if it had the network.
    fetched: str = ""
    # Of the background jobs whose servers it reached, and of what reached its own.
    met: set[str] = field(default_factory=set)


@asynccontextmanager
async def following_marks(call: Call, job: Job) -> AsyncIterator[JobMarks]:
    context, files = call.context, call.context.files
    if files is None:
        yield JobMarks()
        return
    roots = {context.workspace.root, *filter(None, [job.home])}
    roots |= {job.repository.root} if job.repository else set()
    before = await files.under(*roots)
    named = await asyncio.to_thread(_Named, call.command, roots, job)
    read = await asyncio.to_thread(lambda: inherited(before[p] for p in before if p in named))
    marks, since, one_at_a_time = JobMarks(read), time.time_ns() - _TICK_NS, asyncio.Lock()

    def written(fetched: str) -> Iterator[tuple[Path, str]]:
        given = inherited([read, *context.untrusted_sources])
        found = _files(roots) if given or fetched else ()
        for path in {*before, *named.paths, *found}:
            mark = inherited([fetched, before.get(path, ""), given if path in named else ""])
            if mark and _is_written(path, since):
                own = call.place.skill and job.home in path.parents
                yield path, call.skill_mark if own else mark

    async def catch_up() -> None:
        nonlocal since
        async with one_at_a_time:
            now, fetched = time.time_ns() - _TICK_NS, inherited([marks.fetched, *marks.met])
            await files.put(await asyncio.to_thread(dict, written(fetched)))
            since = now

    async def keep_up() -> None:
        """So that a crash leaves few of its files unmarked."""
        while True:
            await asyncio.sleep(_MARKING_SECS)
            with suppress(StorageError):
                await catch_up()

    keeping_up = asyncio.create_task(keep_up()) if call.background else None
    try:
        # Its files can be read long before it ends.
        with files.being_written(roots, catch_up) if call.background else nullcontext():
            yield marks
    finally:
        if keeping_up:
            keeping_up.cancel()
        # Also when it is stopped half-way.
        await catch_up()


class _Named:
    """The files that a command names: outright, by a pattern, or by the path of their folder."""

    def __init__(self, command: str, roots: set[Path], job: Job) -> None:
        text, quoted = command[:_MAX_CHARS], []
        with suppress(ValueError):
            quoted = shlex.split(text)
        self.paths: set[Path] = set()
        self._folders: set[Path] = set()
        patterns = []
        for word in islice(dict.fromkeys([*quoted, *_WORD.findall(text)]), _MAX_WORDS):
            for root in roots if word.startswith(("~", "$", "/")) else roots - {job.home}:
                path = Path(os.path.normpath(root / _VARIABLE.sub("", word)))
                # In a repository one marked file among thousands is usual.
                whole = job.repository and path == job.repository.root
                if path.is_relative_to(root) and not whole:
                    self.paths.add(path)
                    self._folders |= {path} if {".", "/"} & {*word} else set()
                    patterns += [fnmatch.translate(str(path))] if "*" in word else []
        self._patterns = [*map(re.compile, patterns)]

    def __contains__(self, path: Path) -> bool:
        return (
            path in self.paths
            or not self._folders.isdisjoint(path.parents)
            or any(pattern.match(str(path)) for pattern in self._patterns)
        )


def _files(roots: set[Path]) -> Iterator[Path]:
    for root in roots:
        files = Folder(root, "").files(_NOT_READ, _MAX_DEPTH)
        yield from (root / name for name, _ in islice(files, _MAX_FILES))


def _is_written(path: Path, since: int) -> bool:
    with suppress(OSError, ValueError):
        return path.lstat().st_ctime_ns >= since and not path.is_dir()
    return False
