import pytest

from tests.net.passages import new_world


@pytest.fixture
async def world(tmp_path, monkeypatch, caplog):
    async with new_world(tmp_path, monkeypatch, caplog) as world:
        yield world
