"""The files that a job works among: which of them it may pass a stranger's text from, or to."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path

from aidaemon.core.folder import Folder
from aidaemon.core.marks import inherited
from aidaemon.operations.scripts.call import Call
from aidaemon.projects.paths import Paths
from aidaemon.sandbox.job import Job

_MAX_FILES = 50_000
_NOT_READ = (".git", ".venv", "__pycache__", "node_modules")
# File times lag behind the clock.
_TICK_NS = 10_000_000


@asynccontextmanager
async def following_marks(call: Call, job: Job) -> AsyncIterator[list[str]]:
    """Gives the marks of what it can read. What it writes gets those, and any that are added."""
    context, repository = call.context, job.repository
    if context.files is None:
        yield []
        return
    own = [context.workspace.root, *filter(None, [job.home])]
    marks = [*(await context.files.under(*own)).values()]
    before = await context.files.under(repository.root) if repository else {}
    if repository and before:
        # In a repository one such file among thousands is usual, so only those named count.
        named = {repository.root / path for path in Paths(repository.root).existing(call.command)}
        marks += [mark for path, mark in before.items() if named & {path, *path.parents}]
    started = time.time_ns() - _TICK_NS
    try:
        yield marks
    finally:
        # Also when it is stopped half-way.
        mark = inherited([*marks, *context.untrusted_sources])
        if mark or before:
            written = await asyncio.to_thread(list, _written(job, own[0], started))
            new = {path: inherited([mark, before.get(path, "")]) for path in written}
            await context.files.put(new)


def _written(job: Job, workspace: Path, since: int) -> Iterator[Path]:
    # Programs keep their own caches and settings in a HOME's hidden folders.
    folders = {job.workspace: _NOT_READ, workspace: _NOT_READ, job.home: (".",)}
    for root, skipped in folders.items():
        if root:
            files = islice(Folder(root, "").files(skipped), _MAX_FILES)
            yield from (root / name for name, info in files if info.st_ctime_ns >= since)
