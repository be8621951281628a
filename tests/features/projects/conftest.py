import pytest

from tests.features.projects.sample import Repo


@pytest.fixture
def repo(site):
    """On disk, with no daemon yet."""
    return Repo(site)


@pytest.fixture
async def team(repo):
    await repo.start()
    return repo
