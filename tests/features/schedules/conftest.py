import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.fakes.telegram import FakeTelegram
from tests.features.schedules.chat import Chat


@pytest.fixture
async def chat(site):
    async with FakeTelegram() as telegram:
        chat = Chat(site, telegram)
        async with chat.running:
            await chat.start()
            yield chat
    assert telegram.violations == []


class Shop:
    """A site whose answer a test sets."""

    def __init__(self):
        self.requests = []
        self.serve("<p>Kettle</p><p>Price: 49</p>")

    def serve(self, text, kind="text/html", status=200, etag=None):
        self._answer = text, kind, status, etag

    async def answer(self, request):
        self.requests.append(request)
        text, kind, status, etag = self._answer
        if etag and request.headers.get("If-None-Match") == etag:
            return web.Response(status=304)
        headers = {"ETag": etag} if etag else {}
        return web.Response(text=text, content_type=kind, status=status, headers=headers)


@pytest.fixture
async def shops():
    """Two sites, and the settings that let the daemon reach them."""
    shops, servers = [Shop(), Shop()], []
    for shop in shops:
        app = web.Application()
        app.router.add_get("/{path:.*}", shop.answer)
        servers.append(server := TestServer(app))
        await server.start_server()
        shop.host = f"127.0.0.1:{server.port}"
        shop.url = f"http://{shop.host}/kettle"
    for shop in shops:
        shop.settings = f'\n[network]\nallow_hosts = ["{shops[0].host}", "{shops[1].host}"]\n'
    yield shops
    for server in servers:
        await server.close()


@pytest.fixture
async def shop(chat, shops):
    chat.settings = shops[0].settings
    await chat.start()
    return shops[0]
