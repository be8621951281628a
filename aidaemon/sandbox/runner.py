"""Picks a back end and runs jobs in it."""

import asyncio
import errno
import logging
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.core.errors import AidaemonError
from aidaemon.core.repository import Repository
from aidaemon.core.shares import Places
from aidaemon.sandbox import fallback, gate
from aidaemon.sandbox.guard import Placeholders
from aidaemon.sandbox.job import MB, Job, Outcome
from aidaemon.sandbox.plan import LEFT_BEHIND
from aidaemon.sandbox.supervision import FLOOD_BYTES, run_warden

if TYPE_CHECKING:
    from aidaemon.config.schema import SandboxSettings

log = logging.getLogger(__name__)

MAX_JOBS = 8
PROBE_SECS = 20
TURN_OFF = 'set sandbox.backend = "none" to run programs with no protection'
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT)


class _Absent(AidaemonError):
    """No back end was named, and none works."""

    def __init__(self, message: str) -> None:
        super().__init__(
            f"{message} As it is, an owner is asked before each script or command, which then "
            "runs unconfined. Members, watches and tests can run none."
        )


class _Hindered(AidaemonError):
    """A probe ran out of time or resources, which says nothing of its back end."""


class Sandbox:
    def __init__(self, settings: "SandboxSettings", private: Sequence[Path]) -> None:
        self._settings = settings
        self._private = tuple(private)
        self._backend = "none" if settings.backend == "none" else ""
        self._probing = asyncio.Lock()
        self._places = Places(MAX_JOBS)
        self._placeholders = Placeholders()
        self._held_a_link = False
        # Why it is Landlock and not bubblewrap, if that was nobody's choice.
        self.fallback = ""
        self._absence = ""
        self._guessed = False

    async def backend(self) -> str:
        """A failure is not remembered, so installing bubblewrap needs no restart."""
        async with self._probing:
            self._backend = self._backend or await self._choose()
        return self._backend

    async def is_absent(self) -> bool:
        """Not if a back end was named: then its failure refuses the job."""
        if self._settings.backend != "auto":
            return False
        try:
            await self.backend()
        except _Absent as error:
            self._absence = str(error)
            return True
        return False

    async def seems_absent(self) -> bool:
        """For each model call, so it probes at most once, and not where the kernel has Landlock."""
        if not (self._backend or self._guessed):
            self._guessed = True
            if not _has_landlock():
                with suppress(AidaemonError):
                    await self.is_absent()
        return bool(self.problems())

    def problems(self) -> list[str]:
        """For `status`, which probes nothing: as the last job found it."""
        return [self._absence] if self._absence and not self._backend else []

    async def weakness(self, repository: Repository) -> str:
        """Why a job in it could change what is read-only, and the fix. Empty if it could not."""
        backend = await self.backend()
        if backend == "bubblewrap":
            loose = repository.link_weakness and not await self._holds_links()
            return repository.link_weakness if loose else repository.weakness
        fix = 'Install bubblewrap (apt install bubblewrap), and set sandbox.backend = "auto".'
        if backend == "landlock":
            return f"Landlock can't protect part of a folder. {fix}"
        return f"The sandbox is off. {fix}"

    async def run(self, job: Job) -> Outcome:
        backend = "none" if job.on_host or job.unconfined else await self.backend()
        guarded = job.guarded if backend == "bubblewrap" else None
        if guarded and guarded.links and not await self._holds_links():
            job = replace(job, repository=replace(guarded, links=()))
        async with nullcontext() if job.background else self._places.taken():
            with self._placeholders.held(guarded) if guarded else nullcontext():
                return await self._run(job, backend)

    async def _run(self, job: Job, backend: str) -> Outcome:
        from aidaemon.sandbox.planning import plan_for

        settings = self._settings.model_copy(update=job.limits)
        port = gate.PROXY_PORT
        if job.gate and job.network and backend == "landlock":
            port = gate.listen_on_host(job.gate)
        plan = partial(plan_for, job, backend, settings, self._private, port)
        with gate.receiving(job.gate, job.on_porter) as courier:
            outcome, limit = await run_warden(plan, settings.timeout_secs, courier, job)
        if limit in ("", LEFT_BEHIND):
            return replace(outcome, left_behind=bool(limit))
        return replace(outcome, stopped=_explain(limit, settings, job), timed_out=limit == "time")

    async def _holds_links(self) -> bool:
        """It takes Linux 5.12, and a user namespace for a program other than bubblewrap."""
        with suppress(_Hindered):
            self._held_a_link = self._held_a_link or not await self._probe("bubblewrap", link=True)
        return self._held_a_link

    async def _choose(self) -> str:
        wanted = self._settings.backend
        failure = _Absent if wanted == "auto" else AidaemonError
        if sys.platform != "linux":
            raise failure(f"The sandbox needs Linux. Run aidaemon there, or {TURN_OFF}.")
        causes: list[str] = []
        hindered = False
        for backend in ("bubblewrap", "landlock") if wanted == "auto" else (wanted,):
            try:
                cause = await self._probe(backend)
            except _Hindered as error:
                cause, hindered = str(error), True
            if not cause:
                if causes:
                    self.fallback = fallback.explain(causes[0].removeprefix("bubblewrap: "))
                    log.warning("%s", self.fallback)
                return backend
            causes.append(f"{backend}: {cause}")
        if hindered:
            raise AidaemonError(
                f"The sandbox could not be tried ({'; '.join(causes)}). Try again once the "
                "machine has time, memory and disk to spare."
            )
        fix = (
            "Install bubblewrap (apt install bubblewrap) and allow it user namespaces, "
            "or use Linux 5.13 or newer with Landlock on"
            if wanted == "auto"
            else 'Set sandbox.backend = "auto"'
        )
        raise failure(f"No sandbox works here ({'; '.join(causes)}). {fix}, or {TURN_OFF}.")

    async def _probe(self, backend: str, link: bool = False) -> str:
        """Why a real job fails in it; empty if it doesn't."""
        try:
            with tempfile.TemporaryDirectory(prefix="aidaemon-probe-") as folder:
                job = Job(["/bin/sh", "-c", ":"], Path(folder), limits={"timeout_secs": PROBE_SECS})
                if link:
                    (held := job.workspace / "link").symlink_to(".")
                    job = replace(job, repository=Repository(job.workspace, "", links=(held,)))
                outcome = await self._run(job, backend)
        except (AidaemonError, OSError) as error:
            if getattr(error.__cause__ or error, "errno", None) in _SHORTAGES:
                raise _Hindered(str(error)) from error
            return str(error)
        if outcome.exit_code == 0:
            return ""
        if outcome.stopped or outcome.exit_code == 128 + signal.SIGKILL:
            raise _Hindered(outcome.stopped or "it was killed")
        return outcome.stderr.strip().rpartition("\n")[2] or f"exit code {outcome.exit_code}"


def _has_landlock() -> bool:
    if sys.platform != "linux":
        return False
    from aidaemon.sandbox import kernel

    try:
        return kernel.landlock_version() > 0
    except OSError:
        return False


def _explain(limit: str, settings: "SandboxSettings", job: Job) -> str:
    key = "" if "timeout_secs" in job.limits else " (sandbox.timeout_secs)"
    folder = f"allowance of {settings.max_folder_mb} MB"
    free = "Until files are deleted, a job can only read and delete. `/disk` shows what is stored"
    reached = {
        "workspace": f"workspace's {folder} (sandbox.max_folder_mb). {free}",
        "home": f"{folder} for HOME (sandbox.max_folder_mb). {free}",
        "tmp": f"{folder} for temporary files (sandbox.max_folder_mb)",
        "packages": f"{folder} for an install",
        "member": f"allowance for all of one member's files (sandbox.max_member_mb). {free}",
        "reserve": f"last of the disk's free space, which is kept for the database. {free}",
        "time": f"time limit of {settings.timeout_secs:g} s{key}",
        "memory": f"memory limit of {settings.memory_mb} MB (sandbox.memory_mb)",
        "processes": f"limit of {settings.max_processes} processes (sandbox.max_processes)",
        "threads": "limit on threads, which grows with sandbox.max_processes",
        "file": f"file size limit of {settings.max_file_mb} MB (sandbox.max_file_mb)",
        "output": f"output limit of {FLOOD_BYTES // MB} MB; write to a file instead",
    }
    return f"Stopped at the {reached[limit]}."
