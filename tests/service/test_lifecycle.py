import asyncio
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from aidaemon.cli.notifier import Notifier
from aidaemon.core.secrets import Redactor
from aidaemon.engine.vitals import STALLED_SECS, Vitals
from aidaemon.store import lock
from tests.fakes.model import Gate
from tests.harness import eventually


async def test_start_reloads_and_stop(site, model, notices, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", notices.address)
    monkeypatch.setenv("WATCHDOG_USEC", "120000000")
    await site.spawn()
    await notices.until("READY=1")
    await notices.until("WATCHDOG=1")

    async def reload():
        site.process.send_signal(signal.SIGHUP)
        await notices.until("RELOADING=1")

        def ready():
            assert lock.holder(site.state).pid in (site.process.pid, None)
            return "READY=1" in notices.lines

        await eventually(ready)
        site.url = lock.holder(site.state).endpoint.url
        return await site.call("GET", "/api/status")

    async def refused(old, new):
        good = site.config_file.read_text()
        site.config_file.write_text(good.replace(old, new))
        status = await reload()
        site.config_file.write_text(good)
        assert status["skills"] == {}
        assert await site.reply("still there?") == "ok"
        assert "the old config is in use" in status["problems"][0]
        return status["problems"][0]

    site.configure("[skills]\nenabled = false\nstray = 1")
    assert (await reload())["skills"] == {}
    assert "unknown key skills.stray" in site.log.read_text()
    assert "skills.enabled is wrong" in await refused("= false", '= "maybe"')
    assert "takes a restart" in await refused('"state"', '"other"')
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "can't listen" in await refused("port = 0", f"port = {taken.getsockname()[1]}")
    assert (await reload())["problems"] == []

    gate = Gate("Finished.")
    model.will(gate)
    asking = asyncio.create_task(site.reply("a slow one"))
    await gate.reached.wait()
    site.process.terminate()
    await notices.until("STOPPING=1")
    gate.open()
    assert (await asking, await site.process.wait()) == ("Finished.", 0)


async def test_the_watchdog_goes_hungry_while_a_channel_is_stalled(daemon, notices):
    stalled = daemon.app.monitor.stalled
    vitals = daemon.app.vitals["telegram"] = Vitals("telegram", daemon.clock, Redactor())
    vitals.alive()
    notifier = Notifier(notices.address, watchdog_secs=0.1)
    watch = asyncio.create_task(notifier.keep_watch(stalled, lambda: stalled() or "Fine"))
    await notices.until("WATCHDOG=1")
    daemon.clock.ahead += STALLED_SECS + 1
    await notices.until("STATUS=Nothing comes in on telegram")
    vitals.alive()
    assert await notices.until("STATUS=Fine") == ["STATUS=Fine"]
    await notices.until("WATCHDOG=1")
    watch.cancel()


def test_another_process_s_watchdog_is_not_ours(monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "1000000")
    monkeypatch.setenv("WATCHDOG_PID", "0")
    assert Notifier.from_environment() == Notifier("", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a signal name a thread")
async def test_a_signal_that_another_thread_takes_is_not_lost(site):
    await site.spawn()
    await site.say("hello")
    threads = sorted(int(one.name) for one in Path(f"/proc/{site.process.pid}/task").iterdir())
    os.kill(next(one for one in threads if one != site.process.pid), signal.SIGTERM)
    await eventually(lambda: site.process.returncode == 0)
