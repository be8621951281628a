import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from aidaemon.store import turns
from tests.features.scripts.places.conftest import Owner, backend, no_proxy, serve  # noqa: F401
from tests.harness import eventually


class Worker(Owner):
    async def sh(self, command, text="go", **more):
        return await self.use("terminal", text, command=command, **more)

    async def start(self, command, **more):
        return await self.sh(command, background=True, **more)

    async def job(self, action, **more):
        return await self.use("job", "go", action=action, **more)

    async def prints(self, job_id, text):
        async def printed():
            return text in (await self.stored(job_id))["log"]

        await eventually(printed)

    async def stored(self, job_id):
        return await self.site.operation("backgroundjobs.output", job_id=job_id)

    def release(self):
        """Lets each job go on that waits for a file called `go`."""
        for workspace in (self.site.state / "workspaces").glob("*"):
            (workspace / "go").touch()

    async def turns(self, kind="job"):
        return await self.site.app.db.read(turns.select, "t.origin = ? ORDER BY t.seq", (kind,))

    async def followed(self, count=1, kind="job"):
        """The turn that followed a job, once that many have been answered."""

        async def settled():
            return [turn for turn in await self.turns(kind) if turn.status != "open"][count - 1 :]

        return (await eventually(settled))[0]


@pytest.fixture
def worker(site):
    return Worker(site)


@pytest.fixture
def patient(monkeypatch):
    """So that a job which ends at once is seen to, however busy the machine is."""
    monkeypatch.setattr("aidaemon.features.jobs.keeper.FIRST_SECS", 60)


class Sleeper:
    """A command that never ends, and whose process can be found."""

    def __init__(self):
        self._secs = str(uuid.uuid4().int)[:9]
        self.command = f"sleep {self._secs}"

    def is_alive(self):
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if file.read_bytes() == f"sleep\0{self._secs}\0".encode():
                    return True
        return False


@pytest.fixture
def sleeper():
    return Sleeper()
