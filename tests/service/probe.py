"""Prints each sandbox that works here, and whether its job is traced."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox

CODE = "print('TracerPid:\\t0' not in open('/proc/self/status').read())"

for backend in ("bubblewrap", "landlock"):
    with suppress(AidaemonError), tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(SandboxSettings(backend=backend), [])
        outcome = asyncio.run(sandbox.run(Job(["python", "-c", CODE], Path(folder))))
        print(backend, outcome.exit_code, outcome.stdout.strip())
