import asyncio
import errno

import pytest

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox


@pytest.fixture
def broken_bubblewrap(tmp_path, write, monkeypatch):
    write(tmp_path / "bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
@pytest.mark.parametrize("restricted", ["0", "1"])
async def test_falls_back_to_landlock_and_says_why(
    backend, broken_bubblewrap, restricted, tmp_path, monkeypatch, caplog
):
    (switch := tmp_path / "apparmor").write_text(f"{restricted}\n")
    monkeypatch.setattr("aidaemon.sandbox.fallback._APPARMOR_SWITCH", switch)
    sandbox, chosen = Sandbox(SandboxSettings(), []), Sandbox(SandboxSettings(backend=backend), [])
    assert await sandbox.backend() == await chosen.backend() == "landlock"
    assert (caplog.messages, chosen.fallback) == ([sandbox.fallback], "")
    assert "(no namespaces)" in sandbox.fallback
    assert ("bwrap-userns-restrict" in sandbox.fallback) == (restricted == "1")


async def test_refuses_when_neither_works(broken_bubblewrap, monkeypatch, home):
    def absent():
        raise OSError(errno.ENOSYS, "")

    monkeypatch.setattr("aidaemon.sandbox.kernel.landlock_version", absent)
    monkeypatch.setattr("sys.platform", "linux")
    with pytest.raises(AidaemonError, match=r"no namespaces.*lacks it.*apt install bubblewrap"):
        await Sandbox(SandboxSettings(), []).run(Job(["touch", "ran"], home))
    assert not (home / "ran").exists()


async def test_refuses_on_other_systems_unless_turned_off(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(AidaemonError, match="needs Linux"):
        await Sandbox(SandboxSettings(), []).backend()
    assert await Sandbox(SandboxSettings(backend="none"), []).backend() == "none"


async def test_jobs_wait_for_a_free_place(unconfined, monkeypatch):
    monkeypatch.setattr("aidaemon.sandbox.runner.MAX_JOBS", 1)
    unconfined.configure()
    jobs = (unconfined.sh("mkdir only && sleep 0.05 && rmdir only") for _ in range(3))
    assert [outcome.exit_code for outcome in await asyncio.gather(*jobs)] == [0, 0, 0]
