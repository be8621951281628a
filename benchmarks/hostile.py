"""Times the owner's replies while one member does their worst, with the daemon's memory capped.

Exits with 1 on a miss. docs/performance.md has the method.
"""

import argparse
import asyncio
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import aiohttp
from rig import TOKEN, free_port, print_table, process, until

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.fakes.telegram import MEMBER, FakeTelegram  # noqa: E402

CHAT_TOKEN = "member-token-0123456789abcdef"
TARGET = 2
SCRIPTS = {
    "quick.py": "print('worked')",
    "spin.py": "while True: pass",
    "fill.py": "import uuid\nwhile True: open(uuid.uuid4().hex, 'wb').write(bytes(10**7))",
    "nest.py": "import os\nfor _ in range(1100): os.mkdir('d'); os.chdir('d')",
}
# What the owner sends, and what the reply must hold.
OWNERS = {
    "chat": ("How many kilometres are there in 12 nautical miles?", "ok"),
    "script": ("RUN quick.py", "worked"),
    "page": ("FETCH {pages}/small", "A short page."),
}


@dataclass
class Member:
    http: aiohttp.ClientSession
    url: str
    pages: str
    telegram: FakeTelegram
    # How their requests ended, which shows that the load was real.
    seen: Counter[str] = field(default_factory=Counter)

    async def post(self, body: bytes) -> None:
        headers = {"Authorization": f"Bearer {CHAT_TOKEN}"}
        self.seen["sent"] += 1
        url = f"{self.url}/v1/chat/completions"
        async with self.http.post(url, data=body, headers=headers) as response:
            await response.read()
        self.seen[f"HTTP {response.status}"] += 1
        if response.status == 503:
            await asyncio.sleep(5)

    async def ask(self, text: str) -> None:
        """Through /v1, under a new name each time."""
        body = {"user": uuid.uuid4().hex, "messages": [{"role": "user", "content": text}]}
        await self.post(json.dumps(body, ensure_ascii=False).encode())

    async def say(self, text: str) -> None:
        """On Telegram, always in the same conversation."""
        self.seen["sent"] += 1
        before = len(self.telegram.sent)
        self.telegram.say(text, MEMBER)
        while len(self.telegram.sent) == before:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        self.seen["answered"] += 1


@dataclass(frozen=True)
class Case:
    act: Callable[[Member], Awaitable[None]]
    # How many of it the member keeps going.
    at_once: int
    owner: str = "chat"


MARKS = "a" + "\u0301\u0323" * 120_000
LISTS = cycle([b'{"messages":[%b[]]}' % (b"[]," * count) for count in (10_000_000, 6_000_000)])
CASES = {
    "marks": Case(lambda member: member.ask(MARKS), 8),
    "queue": Case(lambda member: member.ask("Tell me about tides."), 6000),
    "sandbox": Case(lambda member: member.ask("RUN spin.py"), 16, "script"),
    "parsers": Case(lambda member: member.ask(f"FETCH {member.pages}/huge"), 8, "page"),
    "json": Case(lambda member: member.post(next(LISTS)), 4),
    "model-body": Case(lambda member: member.ask("ENDLESS"), 4),
    "formatted": Case(lambda member: member.say("FORMAT"), 1),
    "disk": Case(lambda member: member.say("RUN fill.py"), 1, "script"),
    "folders": Case(lambda member: member.say("RUN nest.py"), 1, "script"),
}


def owners_replies(port: int, text: str, expected: str, seconds: float) -> list[float]:
    """Their times in ms, infinite for a wrong one. It runs in a process of its own."""
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        connection, started = HTTPConnection("127.0.0.1", port, timeout=60), time.perf_counter()
        body = json.dumps({"conversation": uuid.uuid4().hex, "text": text})
        try:
            connection.request("POST", "/api/messages", body, {"Authorization": f"Bearer {TOKEN}"})
            right = expected in json.load(connection.getresponse()).get("reply", "")
        except OSError:
            right = False
        times.append((time.perf_counter() - started) * 1000 if right else float("inf"))
        connection.close()
        time.sleep(0.05)
    return times


@asynccontextmanager
async def daemon(home: Path, options: argparse.Namespace) -> AsyncIterator[tuple[int, int, Member]]:
    """Gives its pid and port, and the member."""
    port, model_port, kit = free_port(), free_port(), home / "state" / "skills" / "kit"
    kit.mkdir(parents=True)
    for name, text in {"SKILL.md": "---\nname: kit\ndescription: Kit\n---\nKit", **SCRIPTS}.items():
        (kit / name).write_text(text)
    connector, patience = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    async with (
        FakeTelegram() as telegram,
        aiohttp.ClientSession(connector=connector, timeout=patience) as http,
    ):
        model = f"127.0.0.1:{model_port}"
        (home / "config.toml").write_text(
            f'[daemon]\nstate_dir = "state"\n[network]\nallow_hosts = ["{model}"]\n'
            f'[http]\nport = {port}\ntoken = "{TOKEN}"\nchat_token = "{CHAT_TOKEN}"\n'
            f'[provider]\nbase_url = "http://{model}/v1"\nmodels.primary = "mock"\n'
            "[memory]\nquiet_minutes = 1440\n"
            f'[skills]\nscripts = "allow"\nembeddings = "off"\n{telegram.toml()}'
        )
        member = Member(http, f"http://127.0.0.1:{port}", f"http://{model}/pages", telegram)
        mock = [ROOT / "benchmarks" / "hostile_model.py", model_port, options.model_ms]
        capped = ["prlimit", f"--data={options.cap_mb * 2**20}", sys.executable, "-m", "aidaemon"]
        run = [*capped, "--config", home / "config.toml", "run"]
        with (
            process([sys.executable, *mock], home),
            process(run, home, {"PYTHONPATH": str(ROOT)}) as pid,
        ):
            for url in (f"{member.pages}/small", f"{member.url}/health"):
                await until(lambda url=url: http.head(url), 60)  # type: ignore[misc]
            yield pid, port, member


async def measure(name: str, home: Path, options: argparse.Namespace) -> list[object]:
    case, loop = CASES[name], asyncio.get_running_loop()

    async def keep_at_it(number: int) -> None:
        await asyncio.sleep(number / 1000)
        while True:
            try:
                await case.act(member)
            except aiohttp.ClientError:
                member.seen["cut off"] += 1
                await asyncio.sleep(1)

    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        async with daemon(home, options) as (pid, port, member):
            text, expected = OWNERS[case.owner]
            owner = (pool, owners_replies, port, text.format(pages=member.pages), expected)
            await loop.run_in_executor(*owner, 3)  # The first replies pay for imports.
            idle = await loop.run_in_executor(*owner, options.seconds / 2)
            load = [asyncio.create_task(keep_at_it(number)) for number in range(case.at_once)]
            loaded = await loop.run_in_executor(*owner, options.seconds)
            peak = peak_mb(pid)
            for task in load:
                task.cancel()
            await asyncio.wait(load)
    fitted = peak > 0 and not re.search("MemoryError|start new thread", (home / "log").read_text())
    ratios = (median(loaded) / median(idle), max(loaded) / max(idle))
    met = fitted and max(idle) < float("inf") and max(ratios) <= TARGET
    return [
        *(name, case.owner),
        *(f"{median(times):,.0f} / {max(times):,.0f}" for times in (idle, loaded)),
        "{:.2f} / {:.2f}".format(*ratios),
        peak if fitted else "over the cap",
        ", ".join(f"{count} {what}" for what, count in member.seen.items()),
        "met" if met else "MISSED",
    ]


def peak_mb(pid: int) -> int:
    """0 if it has died."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) // 1024 if found else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--seconds", type=float, default=20, help="of load, for each case")
    parser.add_argument("--model-ms", type=float, default=200, help="what a model call takes")
    parser.add_argument("--cap-mb", type=int, default=512)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows = []
    for name in options.case or CASES:
        print(f"{name}...", file=sys.stderr)
        folder = tempfile.mkdtemp(prefix="aidaemon-hostile-")
        try:
            rows.append(asyncio.run(measure(name, Path(folder), options)))
        finally:
            # shutil can't remove folders nested so deep.
            subprocess.run(["rm", "-rf", folder], check=True)
    times = [f"{what}, median / worst" for what in ("Idle ms", "Under load ms", "Ratio")]
    print_table(["Member", "Owner", *times, "Peak MB", "Member's requests", "Target"], rows)
    return int(any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
