from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC

import pytest

from aidaemon.engine.spending import Spending
from aidaemon.llm.models import Models
from aidaemon.settings import load_config
from aidaemon.store.database import open_database
from tests.fakes.model import FakeModel
from tests.llm.calling import FAKES


@pytest.fixture
def api():
    return "chat"


@pytest.fixture
async def model(api):
    async with FAKES[api]() as server:
        yield server
    assert server.violations == []


@pytest.fixture
def now():
    return [1_800_000_000.0]


@pytest.fixture
async def connect(tmp_path, now, api):
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(tmp_path / "state"))

        async def connect(toml):
            (tmp_path / "config.toml").write_text(toml)
            await db.flush()
            spending = Spending(db, lambda: now[0], UTC)
            await spending.load()
            config = load_config(tmp_path / "config.toml")
            servers = tuple(replace(server, api=api) for server in config.servers)
            models = Models.from_config(replace(config, servers=servers), spending)
            stack.push_async_callback(models.close)
            return models

        yield connect


@pytest.fixture
async def models(connect, model):
    return await connect(model.toml() + "retries = 0")


@pytest.fixture
async def spare():
    async with FakeModel() as server:
        yield server
    assert server.violations == []
