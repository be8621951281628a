"""Commands in the foreground that need more time, or try to leave something running."""

import pytest


@pytest.mark.parametrize("name", ["timeout_secs", "timeout"])
async def test_a_command_gets_the_time_that_it_asks_for(site, worker, name):
    await site.start("[sandbox]\ntimeout_secs = 0.2")
    assert await worker.sh("sleep 0.5; echo built", **{name: 60}) == "built\n[exit code 0]"


@pytest.mark.slow
async def test_it_outlasts_the_limit_of_its_turn(site, worker):
    await site.start("[turns]\ntimeout_secs = 4")
    assert await worker.sh("sleep 6; echo built", timeout_secs=60) == "built\n[exit code 0]"


async def test_one_that_runs_out_of_time_is_told_the_most_and_of_the_background(site, worker):
    await site.start("[sandbox]\ntimeout_secs = 0.2\nmax_timeout_secs = 0.4")
    for more, limit in (({}, "0.2 s (sandbox.timeout_secs)."), ({"timeout_secs": 999}, "0.4 s.")):
        result = await worker.sh("sleep 600", **more)
        assert f"time limit of {limit}" in result
        assert "to at most 0.4" in result and "background=true" in result
    assert "Wrong arguments: timeout_secs" in await worker.sh("true", timeout_secs="3 minutes")


async def test_one_that_leaves_a_process_behind_is_told(site, worker, backend, sleeper):
    await site.start(backend)
    for command in (f"{sleeper.command} &", f"nohup setsid {sleeper.command} >log 2>&1 & echo up"):
        result = await worker.sh(command)
        assert "was killed" in result and "background=true" in result
        assert not sleeper.is_alive()
    for command in ("true & wait", "echo 'a & b' | cat && true", "(true; true) | sort"):
        assert "was killed" not in await worker.sh(command)
