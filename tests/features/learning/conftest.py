import pytest

from tests.features.learning.teaching import add_up, look_up


@pytest.fixture
def site(site):
    site.add_tool(look_up)
    site.add_tool(add_up)
    site.configure('[access]\nmember_tools = ["look_up", "add_up"]')
    return site
