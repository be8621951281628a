"""What a large library costs, through the real daemon and with a model that answers at once.

Usage: python benchmarks/routing_scale.py DATA WORK [--skills 10000] [--library real]
       [--embeddings off]

The libraries and their vectors are made once, and stay in WORK.
"""

import argparse
import asyncio
import os
import re
import shutil
import sqlite3
import statistics
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import rig
from routing_sets import install, rows, skill_files
from yarl import URL

from aidaemon.app import open_app
from aidaemon.core.secrets import Redactor
from aidaemon.engine.app import Options
from aidaemon.settings import load_config

NAME = re.compile(rb"^name:.*$", re.MULTILINE)
PROGRAM = (sys.executable, "-m", "aidaemon", "--config", "config.toml")
HEADERS = {"Authorization": f"Bearer {rig.TOKEN}"}
CHANGES = 7


def copies(data: Path) -> Iterator[tuple[str, bytes]]:
    originals = list(skill_files(data, "realskills"))
    for number in count(1):
        for name, content in originals:
            copy = f"{name}-{number}"
            yield copy, NAME.sub(f"name: {copy}".encode(), content, count=1)


@dataclass
class Daemon:
    mock: rig.Mock
    home: Path
    url: str
    pid: int

    async def say(self, text: str) -> list[str]:
        """Gives the skills that were active."""
        async with self.mock.http.post(
            f"{self.url}/api/messages",
            json={"conversation": str(time.time_ns()), "text": text},
            headers=HEADERS,
            raise_for_status=True,
        ) as response:
            turn = await response.json()
        assert turn["reply"] == "ok", turn
        return [skill["name"] for skill in turn["skills"]]

    async def answers(self) -> bool:
        with suppress(TimeoutError):
            await self.say(rig.question(0))
            return True
        return False

    async def searches_fully(self) -> bool:
        await asyncio.sleep(0.5)
        async with self.mock.http.get(f"{self.url}/api/status", headers=HEADERS) as response:
            search = (await response.json())["search"]
        assert "fails" not in search, search
        return not re.search("while|not started", search)

    async def command(self, *arguments: str) -> str:
        env = {**environment(), "HOME": str(self.home), "PATH": os.environ["PATH"]}
        child = await asyncio.create_subprocess_exec(
            *PROGRAM, *arguments, cwd=self.home, env=env, stdout=PIPE, stderr=DEVNULL
        )
        printed, _ = await child.communicate()
        assert child.returncode == 0, arguments
        return printed.decode()

    async def page_seconds(self, page: str) -> float:
        """Of its second visit, since the first loads the console."""
        link = URL(re.findall(r"http://\S+", await self.command("console"))[0])
        async with self.mock.http.post(
            link.with_fragment(None), json={"code": link.fragment}, headers={"Origin": self.url}
        ) as response:
            url = self.url + (await response.json())["then"].removesuffix("chat") + page
            cookies = {name: cookie.value for name, cookie in response.cookies.items()}
        for _ in range(2):
            started = time.perf_counter()
            async with self.mock.http.get(url, cookies=cookies, allow_redirects=False) as response:
                assert response.status == 200 and await response.read()
        return time.perf_counter() - started

    def cpu(self) -> float:
        """Seconds so far, which other work on the machine doesn't inflate. Not its children's."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @asynccontextmanager
    async def stalls(self) -> AsyncIterator[list[float]]:
        """How long `/health` takes meanwhile, in ms, which shows when the event loop is held up."""
        waits = [0.0]

        async def probe() -> None:
            while True:
                started = time.perf_counter()
                async with self.mock.http.get(f"{self.url}/health"):
                    waits.append(1000 * (time.perf_counter() - started))
                await asyncio.sleep(0.02)

        probing = asyncio.create_task(probe())
        try:
            yield waits
        finally:
            probing.cancel()


def environment() -> dict[str, str]:
    return {name: os.environ.get(name, "") for name in ("CACHE_DIRECTORY", "PYTHONPATH")}


def configure(home: Path, mock: rig.Mock, library: Path, embeddings: str) -> int:
    """Without confirmation, so that routing's time holds no call to the model."""
    home.mkdir(exist_ok=True)
    skills = f'[skills]\ndir = "{library}"\nconfirm = false\nembeddings = "{embeddings}"'
    rig.write_config(home, mock, port := rig.free_port(), skills)
    return port


@asynccontextmanager
async def running(
    label: str, home: Path, mock: rig.Mock, library: Path, embeddings: str
) -> AsyncIterator[Daemon]:
    port, started = configure(home, mock, library, embeddings), time.perf_counter()
    with rig.process([*PROGRAM, "run"], home, environment()) as pid:
        daemon = Daemon(mock, home, f"http://127.0.0.1:{port}", pid)
        await rig.until(daemon.answers, 3600)
        print(f"  {label}: {time.perf_counter() - started:.1f} s ({daemon.cpu():.1f} s of CPU)")
        yield daemon


def spread(values: list[float]) -> str:
    p95 = statistics.quantiles(values, n=20)[-1]
    return f"median {statistics.median(values):.1f} ms, p95 {p95:.1f} ms"


async def messages(daemon: Daemon, texts: list[str]) -> None:
    replies, cpu = [], daemon.cpu()
    for text in texts:
        started = time.perf_counter()
        await daemon.say(text)
        replies.append(1000 * (time.perf_counter() - started))
    cpu = 1000 * (daemon.cpu() - cpu) / len(texts)
    with closing(sqlite3.connect(daemon.home / "state/aidaemon.db")) as db:
        query = "SELECT json_extract(trace, '$.routing_ms') FROM turns ORDER BY seq DESC LIMIT ?"
        routing = [ms for (ms,) in db.execute(query, (len(texts),))]
    print(f"  A reply: {spread(replies)} ({cpu:.1f} ms of CPU on average)")
    print(f"  Of that, routing: {spread(routing)}")


async def changes(daemon: Daemon, library: Path) -> None:
    """Each reply must show that the change was seen."""
    folder = await asyncio.to_thread(lambda: min(library.iterdir()))
    original = (file := folder / "SKILL.md").read_bytes()
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def write(text: bytes) -> None:
        folder.mkdir(exist_ok=True)
        file.write_bytes(text)

    def with_new_trigger() -> str:
        word = f"word{time.time_ns()}"
        write(NAME.sub(f"name: {folder.name}\ntriggers: [{word}]".encode(), original, count=1))
        return word

    async def after(change: str, trigger: str) -> list[str]:
        started, cpu = time.perf_counter(), daemon.cpu()
        active = await daemon.say(f"{rig.question(0)} {trigger}")
        times[change].append((1000 * (time.perf_counter() - started), 1000 * (daemon.cpu() - cpu)))
        return active

    try:
        for _ in range(CHANGES):
            assert folder.name in await after("an edit", word := with_new_trigger())
            shutil.rmtree(folder)
            assert folder.name not in await after("a removal", word)
            assert folder.name in await after("an addition", with_new_trigger())
    finally:
        write(original)
    for change, pairs in times.items():
        wall, cpu = zip(*pairs, strict=True)
        print(
            f"  First reply after {change}: median {statistics.median(wall):.0f} ms, "
            f"longest {max(wall):.0f} ms ({statistics.mean(cpu):.0f} ms of CPU on average)"
        )


async def measure(folder: Path, mock: rig.Mock, embeddings: str, texts: list[str]) -> None:
    library, cold, warm = folder / "state/skills", folder / "cold", folder / "warm"
    shutil.rmtree(cold, ignore_errors=True)
    async with running("First reply, all skills new", cold, mock, library, embeddings):
        pass
    if embeddings == "local" and folder.name.startswith("made-up"):
        return  # Made-up words have no meaning, and their vectors would take minutes.
    if not warm.exists():
        cold.rename(warm)
    shutil.rmtree(cold, ignore_errors=True)
    configure(warm, mock, library, embeddings)
    async with open_app(load_config(warm / "config.toml"), Options(), Redactor()) as app:
        await app.search.complete()
    async with running("First reply, a later start", warm, mock, library, embeddings) as daemon:
        async with daemon.stalls() as at_start:
            await rig.until(daemon.searches_fully)
            await asyncio.sleep(4)
        await messages(daemon, texts)
        print(f"  Memory, all processes: {rig.memory_mb(daemon.pid):.0f} MB")
        async with daemon.stalls() as changing:
            await changes(daemon, library)
        async with daemon.stalls() as listing:
            started = time.perf_counter()
            await daemon.command("skills", "list")
            print(f"  skills list: {time.perf_counter() - started:.1f} s")
            print(f"  The console's skills page: {await daemon.page_seconds('skills'):.2f} s")
        print(
            f"  Longest wait for /health: {max(at_start):.0f} ms after the start, "
            f"{max(changing):.0f} ms during changes, {max(listing):.0f} ms during listings"
        )
        await mock.sizes()
        await daemon.say("hello")
        print(f'  The request for "hello": {(await mock.sizes())[-1]:,} bytes')


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--skills", type=int, default=10_000)
    parser.add_argument("--library", choices=("real", "made-up"), help="default both")
    parser.add_argument("--embeddings", choices=("off", "local"), help="default both")
    arguments = parser.parse_args()
    (work := arguments.work.resolve()).mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("CACHE_DIRECTORY", str(work / "cache"))
    # So that no personal skills are found, here as in the daemons.
    os.environ["HOME"] = str(work)
    texts = [row["text"] for row in rows(arguments.data, "realskills", "queries")[::3]]
    async with rig.mock_model(work) as mock:
        for kind in [arguments.library] if arguments.library else ["real", "made-up"]:
            folder = work / f"{kind}-{arguments.skills}"
            if kind == "real":
                install(folder, islice(copies(arguments.data), arguments.skills))
            elif not folder.exists():
                rig.write_skills(folder / "state/skills", arguments.skills)
            for embeddings in [arguments.embeddings] if arguments.embeddings else ["off", "local"]:
                load = os.getloadavg()[0]
                print(
                    f"{arguments.skills:,} {kind} skills, embeddings {embeddings}, load {load:.1f}"
                )
                await measure(folder, mock, embeddings, texts)


if __name__ == "__main__":
    asyncio.run(main())
