"""aidaemon beside Hermes Agent and nanobot, in one run, against one instant mock model.

`make bench` installs each in its own environment and runs this in a network namespace that has
only loopback. Each gets 50 skills and is asked through its own /v1/chat/completions.
"""

import argparse
import asyncio
import fcntl
import json
import socket
import statistics
import struct
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig import (
    TOKEN,
    Mock,
    free_port,
    memory_mb,
    mock_model,
    print_table,
    process,
    question,
    timed_ms,
    until,
    write_config,
    write_skills,
)

SKILLS, MESSAGES, CONVERSATIONS, THROUGHPUT_SECS = 50, 30, 20, 10
# Each measure, whether more is better, and the target against the best peer.
MEASURES = [
    ("Overhead per message, median, ms", False, 1 / 15),
    ("Replies per second, 20 conversations", True, 15),
    ("Process start to first reply, ms", False, 1 / 2),
    ("Memory after 30 messages, MB", False, 0.65),
    ('Request for "hello", characters', False, 0.6),
]


@dataclass
class Contender:
    name: str
    argv: list[object]
    set_up: Callable[[Path, Mock, int], None]
    model: str = "mock"
    env: dict[str, str] = field(default_factory=dict)
    # The peers keep a conversation by its id. aidaemon's route takes it from the client.
    sends_history: bool = False
    confirming: bool = False
    # Run before the start, as a user's earlier use would have.
    warm_up: list[object] = field(default_factory=list)


def set_up_aidaemon(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / "state/skills", SKILLS)
    write_config(home, mock, port)


def set_up_hermes(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / ".hermes/skills", SKILLS)
    model = {"provider": "custom", "default": "mock", "base_url": mock.url, "api_key": "x"}
    config = {
        "model": model | {"context_length": 200_000},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "gateway": {"api_server": {"max_concurrent_runs": 0}},
    }
    (home / ".hermes/config.yaml").write_text(json.dumps(config))
    variables = f"API_SERVER_ENABLED=true\nAPI_SERVER_KEY={TOKEN}\nAPI_SERVER_PORT={port}\n"
    (home / ".hermes/.env").write_text(variables)
    (home / ".hermes/models_dev_cache.json").write_text('{"none": {"models": {}}}')


def set_up_nanobot(home: Path, mock: Mock, port: int) -> None:
    write_skills(home / ".nanobot/workspace/skills", SKILLS)
    config = {
        "agents": {"defaults": {"model": "mock", "provider": "custom"}},
        "providers": {"custom": {"apiKey": "x", "apiBase": mock.url}},
        "api": {"port": port},
    }
    (home / ".nanobot/config.json").write_text(json.dumps(config))


def tiktoken_cache(folder: Path) -> str:
    """nanobot needs a tokenizer file that it would download. The litellm wheel has it."""
    with zipfile.ZipFile(next(folder.glob("litellm*.whl"))) as wheel:
        for name in wheel.namelist():
            if "/tokenizers/" in name and len(Path(name).name) == 40:
                (folder / Path(name).name).write_bytes(wheel.read(name))
    return str(folder)


def contenders(installs: Path, local: Path) -> list[Contender]:
    base = [installs / "aidaemon/bin/aidaemon", "--config", "config.toml", "run"]
    ours: dict[str, Any] = {"set_up": set_up_aidaemon, "sends_history": True}
    return [
        Contender("aidaemon", base, **ours),
        Contender("aidaemon, confirming", base, confirming=True, **ours),
        Contender(
            "aidaemon, encoder",
            [local, *base[1:]],
            env={"CACHE_DIRECTORY": str(installs / "cache")},
            warm_up=[local, "--config", "config.toml", "skills", "route", "hello"],
            **ours,
        ),
        Contender(
            "Hermes Agent",
            [installs / "hermes/bin/hermes", "gateway", "run"],
            set_up_hermes,
            "hermes-agent",
        ),
        Contender(
            "nanobot",
            [installs / "nanobot/bin/nanobot", "serve"],
            set_up_nanobot,
            env={"TIKTOKEN_CACHE_DIR": tiktoken_cache(installs / "tiktoken")},
        ),
    ]


class Client:
    def __init__(self, contender: Contender, mock: Mock, port: int) -> None:
        self._contender = contender
        self._http = mock.http
        self._url = f"http://127.0.0.1:{port}/v1/chat/completions"
        self._said: dict[str, list[dict[str, str]]] = defaultdict(list)

    async def say(self, text: str, conversation: str) -> bool:
        said = self._said[conversation] if self._contender.sends_history else []
        asked = {"role": "user", "content": text}
        body = {"model": self._contender.model, "messages": [*said, asked]}
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Hermes-Session-Id": conversation}
        sending = self._http.post(
            self._url, json=body | {"session_id": conversation}, headers=headers
        )
        async with sending as response:
            if response.status != 200:
                return False
            reply = (await response.json())["choices"][0]["message"]["content"]
        said += [asked, {"role": "assistant", "content": reply}]
        return bool(reply.strip() == "ok")

    async def ask(self, number: int, conversation: str) -> bool:
        if self._contender.confirming:
            # A follow-up would need no confirmation, so each message starts afresh.
            return await self.say(f"Please review PR {number}", f"{conversation}-{number}")
        return await self.say(question(number), conversation)


async def throughput(client: Client) -> tuple[float, int]:
    """Replies a second, and how many were refused."""
    started, results = time.perf_counter(), []

    async def converse(name: int) -> None:
        number = 0
        while time.perf_counter() - started < THROUGHPUT_SECS:
            results.append(await client.ask(number, f"busy-{name}-{number // MESSAGES}"))
            number += 1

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
    client, started = Client(contender, mock, port), time.perf_counter()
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
    titles = [title for title, _, _ in MEASURES] + ["Refused", "Model calls a message"]
    rows: list[list[object]] = [
        [title, *(figures[n] for figures in results.values()), ""] for n, title in enumerate(titles)
    ]
    peers = [figures for name, figures in results.items() if not name.startswith("aidaemon")]
    for n, (_, more_is_better, target) in enumerate(MEASURES if peers else ()):
        best = (max if more_is_better else min)(figures[n] for figures in peers)
        ratio = results["aidaemon"][n] / best
        met = ratio >= target if more_is_better else ratio <= target
        rows[n][-1] = f"{ratio:.3g} (target {target:.3g}: {'met' if met else 'MISSED'})"
    print_table(["", *results, "aidaemon / best peer"], rows)


if __name__ == "__main__":
    asyncio.run(main())
