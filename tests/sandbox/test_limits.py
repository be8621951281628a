import asyncio
import os
import secrets
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.harness import eventually

# Leaves a child in a session of its own, with the first argument as its mark.
ESCAPE = """
    setsid sh -c 'echo "$HOME" > home; mv home up; sleep 60; :' "$1" &
    until [ -e up ]; do sleep 0.01; done
"""
FORKS = """
    import os, time
    for number in range(1, 31):
        if os.fork() == 0:
            time.sleep(60)
        print(number, flush=True)
    time.sleep(60)
"""


@pytest.fixture
def mark():
    return secrets.token_hex(8)


@pytest.mark.parametrize(
    ("argv", "code"),
    [(["sh", "-c", "exit 3"], 3), (["sh", "-c", "kill $$"], 143), (["no-such-program"], 127)],
)
async def test_exit_codes(box, argv, code):
    outcome = await box.run(*argv)
    assert (outcome.exit_code, outcome.stopped) == (code, "")


async def test_time(box, mark, running):
    box.configure(timeout_secs=0.4)
    outcome = await box.sh(ESCAPE + "trap '' TERM; sleep 60", mark)
    assert "time limit of 0.4 s" in outcome.stopped
    assert (outcome.exit_code, running(mark)) == (137, [])


async def test_memory_is_summed_over_the_job(box):
    box.configure(memory_mb=64)
    outcome = await box.python("import os, time; os.fork(); x = b'x' * 40_000_000; time.sleep(60)")
    assert "memory limit of 64 MB" in outcome.stopped


async def test_shared_memory_is_counted_once(box):
    box.configure(memory_mb=64)
    outcome = await box.python("import os, time; x = b'x' * 40_000_000; os.fork(); time.sleep(.2)")
    assert (outcome.exit_code, outcome.stopped) == (0, "")


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
async def test_node_starts_under_tight_limits(box):
    box.configure(memory_mb=64, max_processes=4)
    code = "console.log(require('child_process').execSync('echo hi').toString().trim())"
    assert (await box.run("node", "-e", code, programs=["node"])).stdout == "hi\n"


async def test_processes(box):
    box.configure(max_processes=5)
    outcome = await box.python(FORKS)
    assert "limit of 5 processes" in outcome.stopped
    assert outcome.stdout.split() == ["1", "2", "3", "4"]


async def test_processes_that_have_ended_do_not_count(box):
    box.configure(max_processes=5)
    outcome = await box.sh("for n in $(seq 30); do echo x | cat | cat; done")
    assert (outcome.stdout, outcome.stopped) == ("x\n" * 30, "")


async def test_threads(box):
    box.configure(max_processes=4)
    code = """
        import threading, time
        for _ in range(220):
            threading.Thread(target=time.sleep, args=[60]).start()
    """
    assert "threads" in (await box.python(code)).stopped


async def test_file_size(box):
    box.configure(max_file_mb=1)
    outcome = await box.python("open('big', 'wb').write(bytes(3_000_000))")
    assert "file size limit of 1 MB" in outcome.stopped
    assert (box.workspace / "big").stat().st_size == 1024 * 1024


async def test_the_same_limits_hold_with_no_sandbox(unconfined, mark, running):
    unconfined.configure(max_processes=5, max_file_mb=1)
    assert "processes" in (await unconfined.python(FORKS, mark)).stopped
    assert "file size" in (await unconfined.python("open('f', 'wb').write(bytes(2**21))")).stopped
    assert (await unconfined.sh(ESCAPE, mark)).exit_code == 0
    assert running(mark) == []


async def test_long_output_keeps_its_head_and_tail(box):
    code = """
        import os
        print("start" + "é" * 100_000 + "end", end="")
        os.write(2, b"\\xff" * 9000)
    """
    outcome = await box.python(code)
    gap = "\n[… 76,008 characters cut …]\n"
    assert outcome.stdout == f"start{'é' * 11_995}{gap}{'é' * 11_997}end"
    assert (outcome.stderr.count("\ufffd"), outcome.stopped) == (6000, "")


async def test_a_flood_is_ended(box):
    outcome = await box.run("yes")
    assert "output limit" in outcome.stopped
    assert len(outcome.stdout) < 24_100


async def test_children_end_with_the_job(box, mark, running):
    assert (await box.sh(ESCAPE, mark)).exit_code == 0
    assert running(mark) == []


async def test_cancelling_ends_everything(box, mark, running):
    job = asyncio.create_task(box.sh(ESCAPE + "sleep 60", mark))
    await eventually((box.workspace / "up").exists)
    job.cancel()
    with pytest.raises(asyncio.CancelledError):
        await job
    assert running(mark) == []
    assert not Path((box.workspace / "up").read_text().strip()).exists()


async def test_a_killed_daemon_leaves_nothing(box, mark, running):
    code = """if True:
        import asyncio, pathlib, sys
        from aidaemon.config.schema import SandboxSettings
        from aidaemon.sandbox.runner import Job, Sandbox
        sandbox = Sandbox(SandboxSettings(backend=sys.argv[1]), [])
        asyncio.run(sandbox.run(Job(sys.argv[3:], pathlib.Path(sys.argv[2]))))
    """
    argv = [box.backend, box.workspace, "sh", "-c", ESCAPE + "sleep 600", "sh", mark]
    daemon = await asyncio.create_subprocess_exec(sys.executable, "-c", code, *argv)
    await eventually((box.workspace / "up").exists)
    daemon.kill()
    await daemon.wait()
    scratch = Path((box.workspace / "up").read_text().strip()).parent
    await eventually(lambda: not scratch.exists())
    assert running(mark) == []


async def test_a_killed_warden_leaves_nothing(box, mark, running):
    job = asyncio.create_task(box.sh(ESCAPE + "sleep 600", mark))
    await eventually((box.workspace / "up").exists)
    ours = f"PPid:\t{os.getpid()}\n"
    [warden] = [p for p in running("sandbox.warden") if ours in status(p)]
    os.kill(warden, signal.SIGKILL)
    assert (await job).exit_code == 137
    assert running(mark) == []
    assert not Path((box.workspace / "up").read_text().strip()).exists()


def status(pid):
    try:
        return Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return ""
