"""A daemon in its own process, as the scale benchmark drives it."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(ROOT := Path(__file__).parents[1]))

from past import FIRST_MEMBER
from rig import TOKEN, Mock, free_port, process, question, until, write_config, write_skills

from tests.fakes.telegram import FakeTelegram

# With the soft limit on open files that shells and systemd give.
PROGRAM = ("prlimit", "--nofile=1024:", Path(sys.executable).with_name("aidaemon"))
WORDS = '[skills]\nembeddings = "off"\n'
VECTORS = 'models.embedding = "mock"\n[skills]\nembeddings = "provider"\n'

_ENV = {"PYTHONPATH": str(ROOT), "AIDAEMON_CONFIG": "config.toml"}
_AS_OWNER = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Daemon:
    home: Path
    mock: Mock
    url: str
    pid: int
    start_secs: float = 0

    async def status(self, text: str, conversation: str) -> int:
        """0 for a wrong reply."""
        body = {"conversation": conversation, "text": text}
        url = f"{self.url}/api/messages"
        async with self.mock.http.post(url, json=body, headers=_AS_OWNER) as response:
            answered = (await response.json()).get("reply") == "ok"
            return response.status if answered or response.status != 200 else 0

    async def say(self, text: str, conversation: str = "main") -> bool:
        return await self.status(text, conversation) == 200

    async def get(self, path: str, headers: dict[str, str] = _AS_OWNER) -> bytes:
        async with self.mock.http.get(self.url + path, headers=headers) as response:
            response.raise_for_status()
            return await response.read()

    async def call(self, operation: str, **arguments: object) -> bytes:
        url, body = f"{self.url}/internal/operations/{operation}", {"arguments": arguments}
        async with self.mock.http.post(url, json=body, headers=_AS_OWNER) as response:
            last = (await response.read()).splitlines()[-1]
            if not last.startswith(b'{"result"'):
                raise RuntimeError(f"{operation} failed: {last!r}")
            return last

    async def sign_in(self) -> tuple[str, dict[str, str]]:
        """The path of the console's pages, and the headers that they need."""
        link, _, code = (await command(self.home, "console")).strip().partition("#")
        headers = {"Origin": self.url}
        async with self.mock.http.post(link, json={"code": code}, headers=headers) as response:
            cookie = response.headers["Set-Cookie"].partition(";")[0]
            return (await response.json())["then"].removesuffix("chat"), {"Cookie": cookie}


async def command(home: Path, *arguments: str) -> str:
    env, pipe = _ENV | {"HOME": str(home), "PATH": os.environ["PATH"]}, asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *PROGRAM, *arguments, cwd=home, env=env, stdout=pipe, stderr=pipe
    )
    try:
        output, errors = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        raise RuntimeError(errors.decode())
    return output.decode()


def with_skills(home: Path, count: int = 50) -> Path:
    if not (home / "state/skills").exists():
        write_skills(home / "state/skills", count)
    return home


def team_on(telegram: FakeTelegram, people: int) -> str:
    # Another bot each time, or a kept database would take the messages for repeats.
    telegram.become(time.time_ns() // 1000)
    return telegram.toml(members=range(FIRST_MEMBER, FIRST_MEMBER + people))


@asynccontextmanager
async def running(
    home: Path, mock: Mock, extra: str = WORDS, model: str = "mock"
) -> AsyncIterator[Daemon]:
    port, started = free_port(), time.perf_counter()
    write_config(home, mock, port, extra, model)
    with process([*PROGRAM, "run"], home, _ENV) as pid:
        daemon = Daemon(home, mock, f"http://127.0.0.1:{port}", pid)
        await until(lambda: daemon.say(question(0), "first"))
        daemon.start_secs = time.perf_counter() - started
        yield daemon
