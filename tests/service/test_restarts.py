"""What a start that fails tells systemd and the journal."""

import errno
import logging
import os
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from aidaemon.cli.restarts import supervised
from aidaemon.core.errors import AidaemonError
from aidaemon.core.journal import tell


@pytest.fixture
def unit(notices, tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", notices.address)
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    monkeypatch.setattr(logging.root, "handlers", [])


def journal_is(file, monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", f"{file.stat().st_dev}:{file.stat().st_ino}")


def test_lines_have_priorities_only_in_the_journal(tmp_path, monkeypatch):
    with (log := tmp_path / "log").open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        journal_is(tmp_path, monkeypatch)
        tell(logging.ERROR, "plain")
        journal_is(log, monkeypatch)
        tell(logging.ERROR, "one\n<0>two\0three")
        for level in (logging.WARNING, logging.INFO, logging.DEBUG):
            tell(level, "x")
    lines = ["plain", "<3>one", "<3><0>two", "<3>three", "<4>x", "<6>x", "<7>x"]
    assert log.read_text().split() == lines


@pytest.mark.parametrize("fault", ["config", "newer", "damaged", "folder"])
async def test_a_failure_that_lasts_is_not_restarted(site, unit, notices, fault):
    site.state.mkdir()
    database = site.state / "aidaemon.db"
    if fault == "config":
        site.configure("[turns]\nmax_steps = 0")
    elif fault == "newer":
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA user_version = 9999")
    elif fault == "damaged":
        database.write_text("This is no database. " * 100)
    else:
        (site.state / "daemon.lock").mkdir()
    result = await site.cli("run")
    assert result.code == os.EX_CONFIG
    assert (await notices.until("STATUS="))[-1].removeprefix("STATUS=Failed: ") in result.err


async def test_other_failures_wait_longer_each_time(unit, notices, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)

    async def start(error=None):
        monkeypatch.setenv("NOTIFY_SOCKET", notices.address)
        try:
            with supervised():
                if error:
                    raise error from OSError(errno.EADDRINUSE, "in use")
        except SystemExit as stop:
            await notices.until("STATUS=Failed")
            return stop.code
        return 0

    assert [await start(AidaemonError("The port is taken.")) for _ in range(9)] == [1] * 9
    assert waits == [5, 15, 35, 75, 155, 295, 295]
    await notices.until("EXTEND_TIMEOUT_USEC=475000000")
    assert await start() == 0
    waits.clear()
    assert [await start(AidaemonError("Again.")) for _ in range(2)] == [1, 1]
    # One that ran for a while starts the count afresh.
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 61)
    assert (await start(), waits) == (0, [])


async def test_a_bug_s_traceback_is_an_error_and_stays_out_of_the_status(
    unit, notices, tmp_path, monkeypatch
):
    with (log := tmp_path / "log").open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        journal_is(log, monkeypatch)
        with pytest.raises(SystemExit, match="1"), supervised():
            raise KeyError("private")
    lines = log.read_text().splitlines()
    assert {line[:3] for line in lines} == {"<3>"}
    assert lines[-1] == "<3>KeyError: 'private'"
    assert await notices.until("STATUS=") == [
        "STATUS=Failed: KeyError, which is a bug. See the log."
    ]
