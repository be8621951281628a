"""Gives a script the packages that it declares, in a cached environment."""

import asyncio
import hashlib
import os
import re
import secrets
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.dependencies import normalised
from aidaemon.sandbox.plan import Plan
from aidaemon.sandbox.supervision import MB, supervise

INSTALL_SECS = 900
MAX_INSTALLS = 2


class Environments:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(MAX_INSTALLS)

    async def python_for(self, dependencies: Sequence[str]) -> Path:
        wanted = normalised(dependencies)
        key = "\n".join([sys.version, sys.base_prefix, *wanted])
        root = self._folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        python = root / "bin" / "python"
        async with self._locks[root]:
            if not await asyncio.to_thread(python.exists):
                async with self._slots:
                    await self._install(wanted, root)
        return python

    async def _install(self, wanted: list[str], root: Path) -> None:
        outcome, limit = await supervise(partial(self._plan, wanted, root), INSTALL_SECS)
        if outcome.exit_code or limit:
            cause = f"pip reached its {limit} limit." if limit else _cause(outcome.stderr)
            raise AidaemonError(
                f"Cannot install {', '.join(wanted)}: {cause}\nCheck the names and versions, "
                "that each has a wheel for this machine, and that pip reaches its index."
            )

    def _plan(self, wanted: list[str], root: Path) -> Plan:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AidaemonError(
                f"Cannot make {self._folder}: {error.strerror}. Check its permissions."
            ) from error
        self._sweep(root)
        scratch = self._folder / f".draft-{secrets.token_hex(8)}"
        installer = Path(__file__).with_name("installer.py")
        return Plan(
            argv=[sys.executable, "-P", str(installer), str(scratch / "venv"), str(root), *wanted],
            env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)},
            cwd=str(scratch),
            scratch=str(scratch),
            folders=[],
            links={},
            memory_bytes=8192 * MB,
            processes=16,
            file_bytes=8192 * MB,
        )

    def _sweep(self, root: Path) -> None:
        """Removes drafts left by a power cut, and an environment whose Python is gone."""
        for draft in self._folder.glob(".draft-*"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - 2 * INSTALL_SECS:
                    shutil.rmtree(draft)
        if root.exists() and not (root / "bin" / "python").exists():
            shutil.rmtree(root, ignore_errors=True)


def _cause(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    retries = [line for line in lines if line.startswith("WARNING: Retrying")]
    errors = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
    text = "\n".join(line[:500] for line in [*retries[-1:], *(errors[-3:] or lines[-3:])])
    # The address of an index may hold a password.
    return re.sub(r"(?<=://)[^/\s]*@", "", text) or "pip gave no reason."
