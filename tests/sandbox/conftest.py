import asyncio
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox


class Box:
    """A sandbox, with the folders that the daemon would give it."""

    def __init__(self, backend, root):
        self.backend = backend
        self.state = root / "state"
        self.workspace = self.state / "workspaces" / "a chat"
        self.private = [self.state]
        self.state.mkdir()
        self.configure()

    def configure(self, **limits):
        self.sandbox = Sandbox(SandboxSettings(backend=self.backend, **limits), self.private)

    async def run(self, *argv, **options):
        return await self.sandbox.run(Job([*map(str, argv)], self.workspace, **options))

    async def sh(self, script, *arguments, **options):
        return await self.run("sh", "-c", script, "sh", *arguments, **options)

    async def python(self, code, *arguments, **options):
        return await self.run("python", "-c", textwrap.dedent(code), *arguments, **options)


@pytest.fixture(scope="session", params=["bubblewrap", "landlock"])
def backend(request):
    try:
        return asyncio.run(Sandbox(SandboxSettings(backend=request.param), []).backend())
    except AidaemonError as error:
        pytest.skip(str(error))


@pytest.fixture
def box(backend, tmp_path):
    return Box(backend, tmp_path)


@pytest.fixture
def unconfined(tmp_path):
    return Box("none", tmp_path)


@pytest.fixture
def write():
    def write(path, text="secret", mode=0o644):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    return write


@pytest.fixture
def running():
    def running(word):
        """The processes that have this word in their arguments."""
        found = []
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if word.encode() in file.read_bytes():
                    found.append(int(file.parent.name))
        return found

    return running
