import os

import pytest

from aidaemon.config.presets import PRESETS
from tests.fakes.model import FakeModel
from tests.harness import Site


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, so that no test sees the developer's config, skills or keys."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(folder)
    presets = [name for p in PRESETS.values() for name in (*p.key_variables, p.url_variable)]
    ours = [name for name in os.environ if name.startswith(("AIDAEMON_", "XDG_"))]
    folders = ("STATE_DIRECTORY", "CACHE_DIRECTORY", "CREDENTIALS_DIRECTORY")
    for name in filter(None, (*presets, *ours, *folders, "NOTIFY_SOCKET", "SUDO_USER")):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
async def model():
    async with FakeModel() as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def site(tmp_path, model):
    """Set up, but not started."""
    site = Site(tmp_path, model)
    yield site
    await site.close()


@pytest.fixture
async def daemon(site):
    return await site.start()
