"""Ways to run the real daemon in a test: on the test's own loop, or as a process."""

import asyncio
import json
import sqlite3
import sys
import time
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from functools import cache

import aiohttp

from aidaemon.app import open_app
from aidaemon.core.secrets import Redactor
from aidaemon.daemon import serve
from aidaemon.engine.app import Options
from aidaemon.engine.plugins import FunctionTool
from aidaemon.settings import load_config
from aidaemon.store import lock
from aidaemon.store.migrate import migrate
from tests.forking import run_forked

TOKEN = "owner-token-0123456789"
CHAT_TOKEN = "chat-token-0123456789"


async def eventually(check):
    """Wait until `check` gives something true, and return that."""
    async with asyncio.timeout(60):
        while True:
            result = check()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.01)


@cache
def _empty_database():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        return db.serialize()


def opened(config_file, mode="transient", clock=time.time):
    """The engine and its features, with no server or channel around them."""
    config = load_config(config_file)
    return open_app(config, Options(mode, clock), Redactor(config.secrets))


class MovableClock:
    def __init__(self):
        self.ahead = 0.0

    def __call__(self):
        return time.time() + self.ahead


@dataclass
class Output:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Site:
    """A config file, a state folder, and the daemon that runs on them."""

    def __init__(self, folder, model):
        self.folder = folder
        self.model = model
        self.state = folder / "state"
        self.library = self.state / "skills"
        self.config_file = folder / "config.toml"
        self.clock = MovableClock()
        self.tools = []
        self.program = [sys.executable, "-m", "aidaemon"]
        # Turn it off for another `program`, or for a variable that Python reads as it starts.
        self.forks = True
        self.process = None
        self._stack = AsyncExitStack()
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        )
        self.configure()

    def configure(self, extra="", provider="retries = 0", daemon=""):
        """`provider` and `daemon` add keys to those sections; `extra` adds sections."""
        if "embeddings" not in extra:
            # A big library would otherwise have the real encoder downloaded.
            extra = extra if "[skills]" in extra else f"[skills]\n{extra}"
            extra = extra.replace("[skills]", '[skills]\nembeddings = "off"\n')
        if "quiet_minutes" not in extra:
            # A test that moves the clock would otherwise get a call that it has no answer for.
            extra = extra if "[memory]" in extra else f"{extra}\n[memory]\n"
            extra = extra.replace("[memory]", "[memory]\nnotice = false\n")
        self.config_file.write_text(
            f'[daemon]\nstate_dir = "state"\ntimezone = "Europe/Paris"\n{daemon}\n'
            f'[http]\nport = 0\ntoken = "{TOKEN}"\nchat_token = "{CHAT_TOKEN}"\n'
            f"{self.model.toml()}{provider}\n{extra}\n"
        )

    def add_tool(self, function, read_only=False, needs_approval=False):
        self.tools.append(
            FunctionTool(function, read_only=read_only, needs_approval=needs_approval)
        )

    def write_skill(self, name, body="Do it well.", description=None, files=None, header=""):
        folder = self.library / name
        text = f"---\nname: {name}\ndescription: {description or f'Helps with {name}'}\n"
        for path, content in {
            "SKILL.md": f"{text}{header}\n---\n{body}\n",
            **(files or {}),
        }.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    async def start(self, extra=None, **settings):
        if extra is not None or settings:
            self.configure(extra or "", **settings)
        self._skip_migrations()
        config = load_config(self.config_file)
        options = Options(clock=self.clock, steady_clock=self.clock, tools=self.tools, drain_secs=0)
        serving = serve(config, options, Redactor(config.secrets))
        self.serving = await self._stack.enter_async_context(serving)
        self.app, self.url = self.serving.app, self.serving.endpoint.url
        return self

    def _skip_migrations(self):
        """They are a fifth of a short test. `spawn` and `cli` still run them."""
        if not (file := self.state / "aidaemon.db").exists():
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)
            file.write_bytes(_empty_database())

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    async def spawn(self):
        self.log = self.folder / "daemon.log"
        with self.log.open("ab") as log:
            self.process = await self.exec("run", stdin=asyncio.subprocess.DEVNULL, stderr=log)

        def announced():
            assert self.process.returncode is None, self.log.read_text()
            holder = lock.holder(self.state)
            return holder and holder.pid == self.process.pid and holder.endpoint

        self.url = (await eventually(announced)).url

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def close(self):
        await self.stop()
        if self.process and self.process.returncode is None:
            await self.kill()
        await self._http.close()

    async def cli(self, *arguments, stdin=""):
        if self.forks:
            arguments = ["--config", *map(str, (self.config_file, *arguments))]
            return Output(*await run_forked(arguments, stdin))
        pipe = asyncio.subprocess.PIPE
        process = await self.exec(*arguments, stdin=pipe, stdout=pipe, stderr=pipe)
        out, err = await process.communicate(stdin.encode())
        return Output(process.returncode, out.decode(), err.decode())

    def exec(self, *arguments, **streams):
        command = (*self.program, "--config", str(self.config_file))
        return asyncio.create_subprocess_exec(*command, *map(str, arguments), **streams)

    async def request(self, method, path, token=TOKEN, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = await self._http.request(method, self.url + path, headers=headers, **options)
        await response.read()
        return response

    async def call(self, method, path, body=None):
        response = await self.request(method, path, json=body)
        assert response.status == 200, await response.text()
        return await response.json()

    async def say(self, text, conversation="main", **more):
        body = {"conversation": conversation, "text": text, **more}
        return await self.call("POST", "/api/messages", body)

    async def reply(self, text, conversation="main", **more):
        return (await self.say(text, conversation, **more))["reply"]

    async def approve(self, turn, approve=True, **more):
        path = f"/api/approvals/{turn['approval']['id']}"
        return await self.call("POST", path, {"approve": approve, **more})

    async def turn(self, turn):
        return await self.call("GET", f"/api/turns/{turn['turn_id']}")

    async def operation(self, operation, /, project="", **arguments):
        body = {"arguments": arguments, "project": project}
        response = await self.request("POST", f"/internal/operations/{operation}", json=body)
        last = json.loads((await response.text()).splitlines()[-1])
        assert "result" in last, last
        return last["result"]
