import json
from contextlib import AsyncExitStack

import pytest

from aidaemon.core.people import OWNER
from aidaemon.features.installs.operations import Installs
from aidaemon.features.installs.pins import Pins
from aidaemon.features.library.versions import Versions
from tests.features.installs.publishing import Publisher
from tests.harness import opened


@pytest.fixture
async def web(tmp_path):
    async with Publisher(tmp_path / "published") as server:
        yield server


@pytest.fixture
async def other_web(tmp_path):
    async with Publisher(tmp_path / "published-elsewhere") as server:
        yield server


@pytest.fixture
def configure(site, web):
    """Unless it has registries, the publisher's host is allowed by name."""

    def configure(*registries, extra=""):
        allowed = json.dumps([] if registries else [web.host])
        listed = json.dumps(registries)
        site.configure(
            f"[skills]\nregistries = {listed}\n{extra}\n[network]\nallow_hosts = {allowed}"
        )

    configure()
    return configure


class Owner:
    def __init__(self, app):
        self.app = app
        self.installs = app.operations.offered(Installs)
        self.pins = app.operations.offered(Pins)

    async def stage(self, how, *arguments, **options):
        return await getattr(self.installs, how)(OWNER, print, *arguments, **options)

    async def confirm(self, review, override=""):
        return await self.installs.confirm(OWNER, review.ticket, review.hash, override)

    async def do(self, how, *arguments, **options):
        review = (await self.stage(how, *arguments, **options)).review
        await self.confirm(review)
        return review

    async def rollback(self, name):
        return await self.app.operations.offered(Versions).rollback(OWNER, name)

    async def standings(self):
        return {row.name: row.status for row in await self.pins.verify(OWNER)}


@pytest.fixture
async def start(site, configure):
    """The operations, with no daemon around them."""
    async with AsyncExitStack() as stack:

        async def start(*registries, extra=""):
            configure(*registries, extra=extra)
            opening = opened(site.config_file, "command", site.clock)
            return Owner(await stack.enter_async_context(opening))

        yield start


@pytest.fixture
async def owner(start):
    return await start()
