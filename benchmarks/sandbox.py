"""Measures what each sandbox back end adds to starting a program.

Usage: python benchmarks/sandbox.py [--runs N]
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox

BUDGET_MS = 50
ARGV = [sys.executable, "-c", "pass"]


async def bare() -> None:
    process = await asyncio.create_subprocess_exec(*ARGV, stdout=asyncio.subprocess.PIPE)
    await process.communicate()


async def confined(sandbox: Sandbox, workspace: Path) -> None:
    outcome = await sandbox.run(Job(ARGV, workspace))
    if outcome.exit_code:
        sys.exit(outcome.stderr)


async def measure(state: Path, runs: int) -> dict[str, list[float]]:
    ways: dict[str, Callable[[], Awaitable[None]]] = {"bare": bare}
    for backend in ("bubblewrap", "landlock", "none"):
        sandbox = Sandbox(SandboxSettings(backend=backend), [state])
        try:
            ways[await sandbox.backend()] = partial(confined, sandbox, state / "workspace")
        except AidaemonError as error:
            print(error)
    times: dict[str, list[float]] = {name: [] for name in ways}
    # In turns, so that other load on the machine falls on all alike.
    for _ in range(runs):
        for name, way in ways.items():
            start = time.perf_counter()
            await way()
            times[name].append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as state:
        times = asyncio.run(measure(Path(state), runs))
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    print(f"{'ms':12}{'median':>8}{'p95':>8}{'added':>8}")
    for name, median in medians.items():
        p95 = statistics.quantiles(times[name], n=20)[-1]
        print(f"{name:12}{median:8.1f}{p95:8.1f}{median - medians['bare']:8.1f}")
    if max(medians.values()) - medians["bare"] > BUDGET_MS:
        sys.exit(f"Over the budget of {BUDGET_MS} ms.")


if __name__ == "__main__":
    main()
