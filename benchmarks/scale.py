"""How aidaemon holds up with a long past, many facts and many conversations at once.

WORK keeps the filled databases between runs. With a million turns they take 8 GB.
"""

import argparse
import asyncio
import shutil
import signal
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import connect

import past
from rig import (
    Mock,
    cpu_secs,
    memory_mb,
    mock_model,
    peak_mb,
    print_row,
    print_table,
    timed_ms,
)
from scale_rig import VECTORS, WORDS, Daemon, FakeTelegram, command, running, team_on, with_skills

from aidaemon.core.shares import allow_open_files

_DATABASE = "state/aidaemon.db"
_TEAM = 200
_TIMED = 60
_SAID = past.sentences(time.time_ns())


@dataclass
class Bench:
    mock: Mock
    work: Path
    scratch: Path
    turns: int
    crowds: list[int]

    def empty(self) -> Path:
        return with_skills(Path(tempfile.mkdtemp(dir=self.scratch)))

    def filled(self, name: str, turns: int, people: int = 1, facts: int = 0) -> Path:
        home = with_skills(self.work / name)
        return _made(home, lambda file: past.fill(file, turns, people, facts))

    def with_past(self, people: int, vectors_like: Path | None = None) -> Path:
        home = self.filled(f"{'team' if people > 1 else 'one'}-{self.turns}", self.turns, people)
        if not vectors_like:
            return home
        copy = with_skills(home.with_name(f"{home.name}-vectors"))
        _made(copy, lambda file: shutil.copy(home / _DATABASE, file))
        past.add_vectors(copy / _DATABASE, vectors_like / _DATABASE)
        return copy


def _made(home: Path, make: Callable[[Path], object]) -> Path:
    if not (home / _DATABASE).exists():
        (filling := home / "state/filling.db").unlink(missing_ok=True)
        make(filling)
        filling.rename(home / _DATABASE)
    return home


def _stored_mb(home: Path) -> float:
    with closing(connect(home / _DATABASE)) as db:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return float(db.execute(size).fetchone()[0] / 2**20)


async def _medians(daemon: Daemon, works: Iterable[Awaitable[object]]) -> list[float]:
    """Of the time, and of the daemon's CPU time, in ms."""
    times = []
    for work in works:
        used = cpu_secs(daemon.pid)
        times.append((await timed_ms(work), (cpu_secs(daemon.pid) - used) * 1000))
    return list(map(statistics.median, zip(*times, strict=True)))


async def _settled(daemon: Daemon) -> None:
    """Waits out the jobs that run at a start."""
    before = 0.0
    while (now := cpu_secs(daemon.pid)) > before + 0.02:
        before = now
        await asyncio.sleep(0.4)


async def _from_member(telegram: FakeTelegram, number: int) -> bool:
    before = len(telegram.sent)
    telegram.say(next(_SAID), sender=past.FIRST_MEMBER + number)
    while len(telegram.sent) == before:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    return bool(telegram.sent[-1]["text"] == "ok")


async def _overhead(bench: Bench, home: Path, search: str, people: int) -> list[list[object]]:
    """For a team, each member's first message and then their next."""
    async with (
        FakeTelegram() as telegram,
        running(home, bench.mock, search + team_on(telegram, people) * (people > 1)) as daemon,
    ):
        await _settled(daemon)
        rounds = [(daemon.say(next(_SAID)) for _ in range(_TIMED))]
        if people > 1:
            rounds = [(_from_member(telegram, n) for n in range(_TIMED // 2)) for _ in range(2)]
        times = [await _medians(daemon, works) for works in rounds]
        await _settled(daemon)
        sizes = round(memory_mb(daemon.pid)), f"{_stored_mb(home):,.0f}"
        return [[*one, daemon.start_secs, *sizes] for one in times]


async def overhead(bench: Bench) -> None:
    async def measure(title: str, home: Path, search: str, people: int = 1) -> None:
        *first, later = await _overhead(bench, home, search, people)
        print_row(title + ", with vectors" * (search == VECTORS), *later)
        if first and home.parent == bench.work:
            print_row("A member's first message", *first[0][:2], "", "", "")

    print_table(["With", "A message, ms", "CPU, ms", "First reply, s", "MB", "Database, MB"])
    for search in (WORDS, VECTORS):
        await measure("No past", empty := bench.empty(), search)
        like = empty if search == VECTORS else None
        if not like:
            await measure("10,000 facts", bench.filled("facts", 0, facts=10_000), search)
        await measure(f"{bench.turns:,} turns of one person", bench.with_past(1, like), search)
        await measure("No past, on Telegram", bench.empty(), search, _TEAM)
        title = f"{bench.turns:,} turns of {_TEAM} people"
        await measure(title, bench.with_past(_TEAM, like), search, _TEAM)


async def _beside_chat(daemon: Daemon, work: Awaitable[object]) -> list[float]:
    """How long it takes, and the longest waits meanwhile: for the event loop, and for a reply."""
    began, task = time.perf_counter(), asyncio.ensure_future(work)

    async def longest(ask: Callable[[], Awaitable[object]], pause: float) -> float:
        times = [await timed_ms(ask())]
        while not (await asyncio.wait([task], timeout=pause))[0]:
            times.append(await timed_ms(ask()))
        return max(times) / 1000

    waits = asyncio.gather(
        longest(lambda: daemon.get("/health"), 0.05), longest(lambda: daemon.say("Thanks!"), 0.5)
    )
    await task
    return [time.perf_counter() - began, *await waits]


async def pages(bench: Bench) -> None:
    columns = []
    for home in (bench.empty(), bench.with_past(1), bench.with_past(_TEAM)):
        async with running(home, bench.mock) as daemon:
            await _settled(daemon)
            console, cookie = await daemon.sign_in()
            asked: dict[str, Callable[[], Awaitable[object]]] = {
                "search_history": lambda: daemon.call("recall.search", query=next(_SAID)),
                **{path: partial(daemon.get, path) for path in ("/api/status", "/metrics")},
            }
            for page in ("", "chat", "turns", "turns?status=failed", "skills", "facts"):
                asked[f"console/{page}"] = partial(daemon.get, console + page, cookie)
            columns.append(
                {
                    name: await _medians(daemon, (ask() for _ in range(5)))
                    for name, ask in asked.items()
                }
            )
    rows = [[name, *(column[name][1] for column in columns)] for name in columns[0]]
    print_table(["CPU, ms", "No past", "One person", f"{_TEAM} people"], rows)


async def upkeep(bench: Bench) -> None:
    async with running(home := bench.with_past(1), bench.mock) as daemon:
        await daemon.say(secret := f"My code is {time.time_ns()}")
        works: dict[str, Callable[[], Awaitable[object]]] = {
            "The jobs at a start": lambda: _settled(daemon),
            "skills promote": lambda: command(home, "skills", "promote"),
            "history forget": lambda: daemon.call("erasing.erase", text=secret),
            "backup": lambda: command(home, "backup", str(bench.scratch)),
        }
        print_table(["Seconds", "In all", "Longest /health", "Longest reply", "The daemon's CPU"])
        for name, work in works.items():
            used = cpu_secs(daemon.pid)
            print_row(name, *await _beside_chat(daemon, work()), cpu_secs(daemon.pid) - used)


async def _crowd_over_http(daemon: Daemon, size: int) -> Counter[int]:
    return Counter(await asyncio.gather(*(daemon.status(next(_SAID), str(n)) for n in range(size))))


async def _crowd_on(telegram: FakeTelegram, size: int) -> Counter[int]:
    for number in range(size):
        telegram.say(next(_SAID), sender=past.FIRST_MEMBER + number)
    while len(telegram.sent) < size:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    texts = (sent["text"] for sent in telegram.sent)
    return Counter(200 if text == "ok" else 503 * ("Too many" in text) for text in texts)


async def _crowds(bench: Bench, on_telegram: bool, settings: str = "") -> None:
    print_table(["At once", "Answered", "Refused", "Other", "Seconds", "CPU each, ms", "Peak MB"])
    for size in bench.crowds:
        async with FakeTelegram() as telegram:
            extra = WORDS + settings + team_on(telegram, size) * on_telegram
            async with running(bench.empty(), bench.mock, extra, "slow") as daemon:
                began, used = time.perf_counter(), cpu_secs(daemon.pid)
                asking = (
                    _crowd_on(telegram, size) if on_telegram else _crowd_over_http(daemon, size)
                )
                ended = await asking
                times = time.perf_counter() - began, (cpu_secs(daemon.pid) - used) * 1000 / size
                counts = size, ended[200], ended[503], size - ended[200] - ended[503]
                print_row(*(f"{count:,}" for count in counts), *times, round(peak_mb(daemon.pid)))


async def crowd(bench: Bench) -> None:
    """With the owner's token."""
    await _crowds(bench, on_telegram=False)


async def members(bench: Bench) -> None:
    await _crowds(bench, on_telegram=True)


async def more_places(bench: Bench) -> None:
    await _crowds(bench, on_telegram=True, settings="[turns]\nmax_running = 256\n")


async def commands(bench: Bench) -> None:
    async def median_ms(*arguments: str) -> float:
        return statistics.median([await timed_ms(command(home, *arguments)) for _ in range(11)])

    async with running(home := bench.empty(), bench.mock):
        rows = [["skills list, through the daemon", await median_ms("skills", "list")]]
    rows.append(["skills list, alone", await median_ms("skills", "list")])
    print_table(["Command", "Median, ms"], [*rows, ["--help", await median_ms("--help")]])


async def endurance(bench: Bench) -> None:
    async with running(home := bench.empty(), bench.mock) as daemon:

        async def converse(name: int) -> None:
            for _ in range(250):
                await timed_ms(daemon.say(next(_SAID), str(name)))

        for thousands in range(5, 35, 5):
            await asyncio.gather(*map(converse, range(20)))
            await bench.mock.sizes()
            sizes = f"{memory_mb(daemon.pid):.1f} MB, database {_stored_mb(home):.0f} MB"
            print(f"{thousands},000 turns: {sizes}", flush=True)


async def main() -> None:
    quick, slow = (overhead, pages, crowd), (members, more_places, upkeep, commands, endurance)
    parts = {part.__name__: part for part in (*quick, *slow)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=lambda name: Path(name).resolve(), metavar="WORK")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default the first three")
    parser.add_argument("--turns", type=int, default=1_000_000, help="each a message and its reply")
    parser.add_argument("--crowds", type=int, nargs="+", default=[1000, 5000])
    given = parser.parse_args()
    # So that the daemon and the mock end too.
    if task := asyncio.current_task():
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    allow_open_files()
    given.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        async with mock_model(Path(scratch)) as mock:
            bench = Bench(mock, given.work, Path(scratch), given.turns, given.crowds)
            for part in [parts[name] for name in given.parts] or quick:
                print(f"\n{part.__name__}\n")
                await part(bench)


if __name__ == "__main__":
    asyncio.run(main())
