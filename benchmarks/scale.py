"""How aidaemon holds up with many skills, messages, facts and conversations."""

import argparse
import asyncio
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from pathlib import Path

from rig import (
    TOKEN,
    Mock,
    free_port,
    memory_mb,
    mock_model,
    process,
    question,
    timed_ms,
    until,
    write_config,
    write_skills,
)

from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.memory import store as facts
from aidaemon.store import turns
from aidaemon.store.migrate import migrate

PROGRAM = (Path(sys.executable).with_name("aidaemon"), "--config", "config.toml")
LEXICAL = '[skills]\nembeddings = "off"\n'


@dataclass
class Daemon:
    mock: Mock
    port: int
    pid: int
    start_ms: float = 0

    async def status(self, text: str, conversation: str) -> int:
        async with self.mock.http.post(
            f"http://127.0.0.1:{self.port}/api/messages",
            json={"conversation": conversation, "text": text},
            headers={"Authorization": f"Bearer {TOKEN}"},
        ) as response:
            answered = (await response.json()).get("reply") == "ok"
            return response.status if answered or response.status != 200 else 0

    async def say(self, text: str, conversation: str = "main") -> bool:
        return await self.status(text, conversation) == 200


@asynccontextmanager
async def running(
    home: Path, mock: Mock, extra: str = "", model: str = "mock"
) -> AsyncIterator[Daemon]:
    port, started = free_port(), time.perf_counter()
    write_config(home, mock, port, LEXICAL + extra, model)
    with process([*PROGRAM, "run"], home) as pid:
        daemon = Daemon(mock, port, pid)
        await until(lambda: daemon.say(question(0), "first"))
        daemon.start_ms = (time.perf_counter() - started) * 1000
        yield daemon


def fill(home: Path, turn_count: int = 0, fact_count: int = 0) -> None:
    """Through the store's own functions. All the turns are in the conversation that is timed."""
    with closing(sqlite3.connect(home / "state/aidaemon.db", isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        migrate(db)
        db.execute("BEGIN")
        for number in range(turn_count):
            message = Incoming(Address("http", "main"), OWNER, question(number))
            turn = turns.add(db, message, "chat", time.time())
            turns.settle(db, replace(turn, status="done", reply="ok"), time.time())
        for number in range(fact_count):
            value = (
                f"Route {number} is {number % 97} kilometres" if number % 10 == 0 else "Unrelated"
            )
            facts.put(db, OWNER, f"topic {number % 20}", f"note {number}", value, time.time())
        db.execute("COMMIT")


async def overhead(mock: Mock, scratch: Path) -> None:
    base = 0.0
    for title, skills, turn_count, fact_count in [
        ("50 skills", 50, 0, 0),
        ("10,000 skills", 10_000, 0, 0),
        ("100,000 stored messages", 50, 100_000, 0),
        ("10,000 facts", 50, 0, 10_000),
    ]:
        home = scratch / title
        write_skills(home / "state/skills", skills)
        fill(home, turn_count, fact_count)
        async with running(home, mock) as daemon:
            cold_ms = daemon.start_ms
        async with running(home, mock) as daemon:
            await asyncio.sleep(2)
            times = [await timed_ms(daemon.say(question(number))) for number in range(100)]
            median, base = statistics.median(times), base or statistics.median(times)
            print(
                f"{title}: {median:.1f} ms a message ({median / base:.2f} times), "
                f"{memory_mb(daemon.pid):.0f} MB, first reply {cold_ms:.0f} ms after the first "
                f"start and {daemon.start_ms:.0f} ms after a later one"
            )


async def crowd(mock: Mock, scratch: Path) -> None:
    for extra in ("", "[turns]\nmax_queued = 500"):
        home = Path(tempfile.mkdtemp(dir=scratch))
        write_skills(home / "state/skills", 50)
        async with running(home, mock, extra, "slow") as daemon:
            asking = asyncio.gather(*(daemon.status(question(n), str(n)) for n in range(1000)))
            started, statuses = time.perf_counter(), Counter(await asking)
            print(
                f"1,000 conversations at once, a 2 s model{extra and ', a queue of 500'}: "
                f"{statuses[200]} answered and {statuses[503]} refused in "
                f"{time.perf_counter() - started:.1f} s, {memory_mb(daemon.pid):.0f} MB"
            )


async def commands(mock: Mock, scratch: Path) -> None:
    home = scratch / "commands"
    write_skills(home / "state/skills", 50)

    def median_ms(*arguments: str) -> float:
        times = []
        for _ in range(11):
            started, env = time.perf_counter(), {"HOME": str(home), "PATH": os.environ["PATH"]}
            subprocess.run(
                [*PROGRAM, *arguments], cwd=home, env=env, check=True, capture_output=True
            )
            times.append((time.perf_counter() - started) * 1000)
        return statistics.median(times)

    async with running(home, mock):
        print(f"skills list, through the daemon: {median_ms('skills', 'list'):.0f} ms")
    print(f"skills list, alone: {median_ms('skills', 'list'):.0f} ms")
    print(f"--help: {median_ms('--help'):.0f} ms")


async def endurance(mock: Mock, scratch: Path) -> None:
    home = scratch / "endurance"
    write_skills(home / "state/skills", 50)
    async with running(home, mock) as daemon:

        async def converse(name: int) -> None:
            for number in range(250):
                await timed_ms(daemon.say(question(number), str(name)))

        for thousands in range(5, 55, 5):
            await asyncio.gather(*map(converse, range(20)))
            await mock.sizes()
            stored = (home / "state/aidaemon.db").stat().st_size / 2**20
            print(
                f"{thousands},000 turns: {memory_mb(daemon.pid):.0f} MB, database {stored:.0f} MB"
            )


async def main() -> None:
    parts = {part.__name__: part for part in (overhead, crowd, commands, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default all")
    chosen = parser.parse_args().parts or list(parts)
    with tempfile.TemporaryDirectory() as scratch:
        async with mock_model(Path(scratch)) as mock:
            for name in chosen:
                await parts[name](mock, Path(scratch))


if __name__ == "__main__":
    asyncio.run(main())
