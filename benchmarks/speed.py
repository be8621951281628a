"""aidaemon beside Hermes Agent and nanobot, in one run, against one instant mock model.

`make bench` installs each in its own environment and runs this in a network namespace that has
only loopback. Each gets 50 skills.
"""

import argparse
import asyncio
import fcntl
import socket
import statistics
import struct
import tempfile
import time
from collections import defaultdict
from itertools import count
from pathlib import Path

from rig import Mock, free_port, memory_mb, mock_model, print_table, process, timed_ms, until
from speed_contenders import Client, Contender, SocketClient, contenders

MESSAGES, CONVERSATIONS, THROUGHPUT_SECS = 30, 20, 10
# Each measure, and how to tell the best.
MEASURES = {
    "Overhead per message, median, ms": min,
    "Replies per second, 20 conversations": max,
    "Process start to first reply, ms": min,
    "Memory after 30 messages, MB": min,
    'Request for "hello", characters': min,
}


async def throughput(client: Client) -> tuple[float, int]:
    """Replies a second, and how many were refused."""
    # No question comes twice, so that no cache of answers or vectors helps.
    started, results, numbers = time.perf_counter(), [], count(MESSAGES)

    async def converse(name: int) -> None:
        said = 0
        while time.perf_counter() - started < THROUGHPUT_SECS:
            results.append(await client.ask(next(numbers), f"busy-{name}-{said // MESSAGES}"))
            said += 1

    await asyncio.gather(*map(converse, range(CONVERSATIONS)))
    return sum(results) / (time.perf_counter() - started), results.count(False)


async def measure(contender: Contender, mock: Mock, home: Path) -> list[float]:
    """The MEASURES, then refusals, and model calls a message."""
    port = free_port()
    contender.set_up(home, mock, port)
    if contender.warm_up:
        env = {"HOME": str(home)} | contender.env
        warming = await asyncio.create_subprocess_exec(
            *map(str, contender.warm_up), cwd=home, env=env, stdout=asyncio.subprocess.DEVNULL
        )
        await warming.wait()
    client = (SocketClient if contender.by_socket else Client)(contender, mock, port)
    started = time.perf_counter()
    await mock.sizes()
    with process(contender.argv, home, contender.env) as pid:
        await until(lambda: client.say("hello", "first"), 60)
        start_ms = (time.perf_counter() - started) * 1000
        hello = max(await mock.sizes())
        # Whatever each loads in the background is then there, for time and for memory.
        await asyncio.sleep(5)
        await mock.sizes()
        times = [await timed_ms(client.ask(number, "one")) for number in range(MESSAGES)]
        memory, calls = memory_mb(pid), len(await mock.sizes()) / MESSAGES
        rate, refused = await throughput(client)
    return [statistics.median(times), rate, start_ms, memory, hello, refused, calls]


def bring_up_loopback() -> None:
    set_flags, up_and_running = 0x8914, 0x41
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up_and_running))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installs", type=Path, help="the folder that `make bench` fills")
    parser.add_argument("local", type=Path, help="an aidaemon program with the local extra")
    parser.add_argument("--only", nargs="*", help="contenders, by name")
    parser.add_argument("--runs", type=int, default=1, help="the median of these is shown")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("run this under `unshare -rn`, so that no peer can reach the network")
    bring_up_loopback()
    entered = contenders(options.installs.absolute(), options.local.absolute())
    runs: dict[str, list[list[float]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        async with mock_model(Path(scratch)) as mock:
            for contender in entered * options.runs:
                if not options.only or contender.name in options.only:
                    home = Path(tempfile.mkdtemp(dir=scratch))
                    runs[contender.name].append(await measure(contender, mock, home))
    report({name: [*map(statistics.median, zip(*r, strict=True))] for name, r in runs.items()})


def report(results: dict[str, list[float]]) -> None:
    """Each of our figures is followed by its ratio to the best peer's."""
    peers = [figures for name, figures in results.items() if not name.startswith("aidaemon")]
    rows = []
    for n, title in enumerate([*MEASURES, "Refused", "Model calls a message"]):
        best = MEASURES[title](one[n] for one in peers) if peers and title in MEASURES else 0
        rows.append(row := [title])
        for figures in results.values():
            ratio = f" ({figures[n] / best:.3g})" if best and figures not in peers else ""
            row.append(f"{figures[n]:,.1f}{ratio}")
    print_table(["", *results], rows)


if __name__ == "__main__":
    asyncio.run(main())
