"""Measures how long a warm job takes, from the model's call to its result, in a real daemon.

Usage: python -m benchmarks.sandbox [--runs N]

Each job starts a Python that does nothing.
"""

import argparse
import asyncio
import statistics
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from tests.fakes.model import FakeModel, call
from tests.harness import Site

CONFIG = """[skills]\nscripts = "allow"\npersonal = false\nconfirm = false
[skills.env.online]\nAPI_KEY = "a-key-for-the-benchmark"\n[sandbox]\nbackend = "{}"\n"""
JOBS = {
    "script": call("read_execute_skill_file", skill_id="offline", file_path="a.py"),
    "script, network and secret": call(
        "read_execute_skill_file", skill_id="online", file_path="a.py"
    ),
    "command": call("terminal", command="python -c pass"),
}


async def start(stack: AsyncExitStack, backend: str) -> Site:
    model = await stack.enter_async_context(FakeModel())
    site = Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), model)
    stack.push_async_callback(site.close)
    site.configure(CONFIG.format(backend))
    site.write_skill("offline", files={"a.py": ""})
    site.write_skill("online", files={"a.py": ""}, header="metadata:\n  aidaemon/network: true")
    await site.spawn()
    return site


async def measure(runs: int) -> dict[tuple[str, str], list[float]]:
    times: dict[tuple[str, str], list[float]] = {}
    async with AsyncExitStack() as stack:
        sites = {backend: await start(stack, backend) for backend in ("bubblewrap", "landlock")}
        # In turns, so that other load on the machine falls on all alike. The first is cold.
        for run in range(runs + 1):
            for backend, site in sites.items():
                for name, step in JOBS.items():
                    site.model.will(step)
                    turn = await site.turn(await site.say("go", f"{name} {run}"))
                    (use,) = turn["trace"]["tool_calls"]
                    assert use["outcome"] == "ok", site.model.requests[-1].last
                    times.setdefault((backend, name), []).extend([use["ms"]] if run else [])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    print(f"{'ms':40}{'median':>8}{'p95':>8}")
    for key, samples in asyncio.run(measure(parser.parse_args().runs)).items():
        p95 = statistics.quantiles(samples, n=20)[-1]
        print(f"{', '.join(key):40}{statistics.median(samples):8.1f}{p95:8.1f}")


if __name__ == "__main__":
    main()
