import json
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.runner import Sandbox
from tests.fakes.index import FakeIndex
from tests.fakes.model import call


class Owner:
    """Has the model call a tool, says yes to what is asked, and keeps the questions."""

    def __init__(self, site):
        self.site = site
        self.asked = []

    async def use(self, tool, text="$kit go", conversation="main", always=False, **arguments):
        self.site.model.will(call(tool, **arguments))
        self.turn, self.asked = await self.site.say(text, conversation), []
        while self.turn["status"] == "waiting":
            self.asked.append(self.turn["approval"]["summary"])
            self.turn = await self.site.approve(self.turn, always=always)
        assert self.turn["status"] == "done", self.turn
        return self.site.model.requests[-1].last

    async def sh(self, command, **more):
        return await self.use("terminal", command=command, **more)

    async def script(self, path, *args, **more):
        more = {"skill_id": "kit", "file_path": path, "args": args} | more
        return json.loads(await self.use("read_execute_skill_file", **more))


@pytest.fixture
def owner(site):
    return Owner(site)


# The quick tests try Landlock in tests/sandbox.
@pytest.fixture(params=["bubblewrap", pytest.param("landlock", marks=pytest.mark.slow)])
async def backend(request):
    """As a section of the config."""
    try:
        await Sandbox(SandboxSettings(backend=request.param), []).backend()
    except AidaemonError as error:
        pytest.skip(str(error))
    return f'[sandbox]\nbackend = "{request.param}"\n'


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def index(home, monkeypatch):
    """Named in the user's own settings for pip and npm."""
    for name in [name for name in os.environ if name.lower().startswith(("pip_", "npm_"))]:
        monkeypatch.delenv(name)
    fake = FakeIndex()
    async with TestServer(fake.app) as server:
        fake.url = str(server.make_url("")).rstrip("/")
        (home / "pip.conf").write_text(f"[install]\nindex-url = {fake.url}/simple\nretries = 0\n")
        (home / ".npmrc").write_text(f"registry={fake.url}/npm/\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "pip.conf"))
        yield fake


@pytest.fixture
async def serve():
    """Starts servers that keep the Authorization headers they get."""
    started = []

    async def serve():
        async def answer(request):
            server.seen.append(request.headers.get("Authorization"))
            server.paths.append(request.path_qs)
            return web.Response(text="served")

        app = web.Application()
        app.router.add_get("/{path:.*}", answer)
        server = TestServer(app)
        await server.start_server()
        server.seen, server.paths, server.name = [], [], f"127.0.0.1:{server.port}"
        server.url = f"http://{server.name}/"
        started.append(server)
        return server

    yield serve
    for server in started:
        await server.close()
