"""How fast routing is with a large library, made of numbered copies of the real skills.

Usage: python benchmarks/routing_scale.py DATA WORK [--skills 10000] [--embeddings off]
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from routing_sets import install, rows, running, skill_files

from aidaemon.core.people import OWNER
from aidaemon.daemon import Daemon
from aidaemon.engine.app import App
from aidaemon.features.steering.operations import Routing
from aidaemon.settings import load_config

NAME = re.compile(rb"^name:.*$", re.MULTILINE)


def copies(data: Path) -> Iterator[tuple[str, bytes]]:
    originals = list(skill_files(data, "realskills"))
    for number in count(1):
        for name, content in originals:
            copy = f"{name}-{number}"
            yield copy, NAME.sub(f"name: {copy}".encode(), content, count=1)


async def timed(app: App, text: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of this process's CPU, which other work doesn't inflate."""
    started, cpu = time.perf_counter(), time.process_time()
    await app.operations.offered(Routing).route(OWNER, text)
    return 1000 * (time.perf_counter() - started), 1000 * (time.process_time() - cpu)


async def hello_size(folder: Path) -> int:
    """Characters in the whole request, tools included, as a fake model server receives it."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.fakes.model import FakeModel

    async with FakeModel() as model:
        (config := folder / "hello.toml").write_text(
            f'[daemon]\nstate_dir = "state"\n[http]\nport = 0\n{model.toml()}'
            '[skills]\npersonal = false\nembeddings = "off"\n'
        )
        async with Daemon(load_config(config)) as daemon:
            await daemon.ask("hello", conversation=str(time.time_ns()))
        return model.requests[0].size


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--skills", type=int, default=10_000)
    parser.add_argument("--embeddings", default="auto", choices=("auto", "local", "off"))
    arguments = parser.parse_args()
    folder = arguments.work / f"scale-{arguments.skills}"
    install(folder, islice(copies(arguments.data), arguments.skills))
    texts = [row["text"] for row in rows(arguments.data, "realskills", "queries")[::3]]

    started = time.perf_counter()
    async with running(folder, arguments.embeddings) as app:
        await app.search.complete()
    print(f"Completing the index: {time.perf_counter() - started:.1f} s")

    started, cpu = time.perf_counter(), time.process_time()
    async with running(folder, arguments.embeddings) as app:
        await timed(app, texts[0])
        wall, cpu = time.perf_counter() - started, time.process_time() - cpu
        print(f"Warm start to the first routed message: {wall:.2f} s, {cpu:.2f} s of CPU")
        await app.search.complete()
        times = [await timed(app, text) for text in texts]
        for label, values in zip(
            ("Routing", "Of that, CPU"), zip(*times, strict=True), strict=True
        ):
            p95 = statistics.quantiles(values, n=20)[-1]
            print(f"{label}: median {statistics.median(values):.1f} ms, p95 {p95:.1f} ms")
        with (await app.library.catalog()).enabled[-1].path.open("a") as file:
            file.write("\nOne more line.\n")
        wall, cpu = await timed(app, texts[0])
        print(f"The first message after an edit: {wall:.0f} ms, {cpu:.0f} ms of CPU")
        print(f"Search is {app.search.describe()}. Load: {os.getloadavg()[0]:.1f}")
    print(f'The request for "hello": {await hello_size(folder):,} characters')


if __name__ == "__main__":
    asyncio.run(main())
