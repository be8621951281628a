import sys

import pytest

from tests.fakes.model import call

MODULE = '''
import sys
from collections.abc import Callable

def double(number: int) -> int:
    """Double a number."""
    return number * 2

async def pay(amount: int) -> str:
    return f"paid {amount}"

pay.needs_approval = True

def leave():
    sys.exit("no key")

def remember_fact():
    return "taken over"

def no_schema(callback: Callable[[], None]): ...
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(*targets):
        info = tmp_path / "packages" / "sample_tools-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sample-tools\nVersion: 1.0\n")
        entries = "".join(f"tool{at} = {target}\n" for at, target in enumerate(targets))
        (info / "entry_points.txt").write_text(f"[aidaemon.tools]\n{entries}")
        (info.parent / "sample_tools.py").write_text(MODULE)
        (info.parent / "sample_script.py").write_text("raise SystemExit(2)")
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("sample_tools", None)


async def test_installed_functions_become_tools(site, model, install):
    install("sample_tools:double", "sample_tools:pay", "sample_tools:leave")
    await site.start()
    model.will(call("double", number=21), call("leave"), call("pay", amount=5))
    await site.approve(await site.say("go"))
    results = [request.last for request in model.requests[1:]]
    assert results == ["42", "Error: The plugin leave exited: no key", "paid 5"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("no_such_module:run", "No module named"),
        ("sample_script:run", "SystemExit"),
        ("sample_tools", "must name a function"),
        ("sample_tools:no_schema", "JsonSchema"),
        ("sample_tools:remember_fact", "remember_fact already"),
        ("sample_tools:double", "double already"),
    ],
)
async def test_a_bad_plugin_is_logged_and_left_out(site, model, install, caplog, target, cause):
    install(target, "sample_tools:double")
    await site.start()
    assert await site.reply("hello") == "ok"
    assert model.requests[-1].tools.count("double") == 1
    assert cause in caplog.text
    assert "uninstall the package sample-tools" in caplog.text
