"""What the speed and scale benchmarks share: processes, made-up skills, and measuring."""

import asyncio
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import accumulate
from pathlib import Path

import aiohttp

TOKEN = "benchmark-token-0123456789abcdef"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def process(argv: Sequence[object], home: Path, env: Mapping[str, str] = {}) -> Iterator[int]:
    """Gives its pid. It and its children end with the block."""
    base = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
    with (home / "log").open("ab") as log:
        child = subprocess.Popen(
            list(map(str, argv)),
            cwd=home,
            env=base | dict(env),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield child.pid
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def memory_mb(pid: int) -> float:
    """Resident, for the process and all that it started."""
    own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    return own / 2**20 + sum(map(memory_mb, children))


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cpu_secs(pid: int) -> float:
    """Of all its threads."""
    return time.clock_gettime(~pid << 3 | 2)


async def until(attempt: Callable[[], Awaitable[object]], seconds: float = 300) -> None:
    async with asyncio.timeout(seconds):
        while True:
            with suppress(aiohttp.ClientError):
                if await attempt():
                    return
            await asyncio.sleep(0.01)


async def timed_ms(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    if not await work:
        raise RuntimeError("A message was not answered.")
    return (time.perf_counter() - started) * 1000


class Mock:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.http = http
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"

    async def sizes(self) -> list[int]:
        async with self.http.get(f"http://127.0.0.1:{self.port}/sizes") as response:
            return list(await response.json())


@asynccontextmanager
async def mock_model(home: Path) -> AsyncIterator[Mock]:
    connector, patience = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=900)
    async with aiohttp.ClientSession(connector=connector, timeout=patience) as http:
        mock = Mock(http)
        with process([sys.executable, Path(__file__).with_name("mock_model.py"), mock.port], home):

            async def up() -> bool:
                return await mock.sizes() == []

            await until(up)
            yield mock


def write_skills(folder: Path, count: int) -> None:
    """Made-up words with a natural spread, in descriptions of 200 to 300 characters."""
    chance = random.Random(1)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "or")]
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count):
        said = chance.choices(words, cum_weights=weights, k=460)
        name = f"{said[0]}-{number}"
        description = f"Use when working on {' '.join(said[:60])}"[: chance.randint(200, 300)]
        (folder / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: {description}\n---\n{' '.join(said[60:])}\n"
        (folder / name / "SKILL.md").write_text(text)


def write_config(home: Path, mock: Mock, port: int, extra: str = "", model: str = "mock") -> None:
    """`extra` starts within [provider]."""
    (home / "config.toml").write_text(
        f'[daemon]\nstate_dir = "state"\n[http]\nport = {port}\ntoken = "{TOKEN}"\n'
        # Messages are queued for noticing as usual, but no run lasts until they are read.
        "[memory]\nquiet_minutes = 1440\nprovider_embeddings = true\n"
        f'[provider]\nbase_url = "{mock.url}"\nmodels.primary = "{model}"\n{extra}\n'
    )


def question(number: int) -> str:
    """Not small talk, so that it is searched for, and about nothing that a skill covers."""
    return f"How many kilometres are there in {number + 2} nautical miles?"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]] = ()) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print_row(*row)


def print_row(*row: object) -> None:
    cells = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row)
    print(f"| {' | '.join(cells)} |", flush=True)
