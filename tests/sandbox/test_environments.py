import asyncio
import os
import zipfile

import pytest

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.sandbox.dependencies import inline_dependencies
from aidaemon.sandbox.environments import Environments
from tests.harness import eventually


def script(*lines):
    return "\n".join(["# /// script", *(f"# {line}" for line in lines), "# ///", "print()"])


def test_reads_dependencies():
    source = script('requires-python = ">=3.9"', "dependencies = [", '"a >= 1", "b[c]",', "", "]")
    assert inline_dependencies(source) == ("a>=1", "b[c]")
    assert inline_dependencies("\ufeff" + source.replace("\n", "\r\n")) == ("a>=1", "b[c]")
    assert inline_dependencies("print()") == inline_dependencies(script()) == ()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (script("dependencies = ["), "not TOML"),
        (script('dependencies = "a"'), "must be a list"),
        (script('requires-python = "<3"'), "needs Python <3"),
        (script("requires-python = 3.11"), "Write it like"),
        (script() + "\n" + script(), "two"),
        ("# /// script\nprint()", "not closed"),
        *(
            (script(f"dependencies = [{entry!r}]"), "not allowed")
            for entry in (1, "a @ file:///a", "./a", "a.tar.gz", "--pre", "a --pre", "a===/../b")
        ),
    ],
)
def test_refuses_a_bad_block(source, cause):
    with pytest.raises(InvalidInput, match=cause):
        inline_dependencies(source)


@pytest.fixture
def index(tmp_path, write, monkeypatch):
    """A folder of wheels, named in the user's pip config."""
    folder = tmp_path / "index"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    config = write(tmp_path / "pip.conf", f"[install]\nno-index = true\nfind-links = {folder}")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(config))
    return folder


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "state" / "environments"


def wheel(index, name, files, requires=()):
    info = f"{name}-1.0.dist-info"
    header = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0"]
    files = files | {
        f"{info}/METADATA": "\n".join([*header, *(f"Requires-Dist: {r}" for r in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(index / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


async def test_installs_once_and_runs_package_code_only_in_the_sandbox(box, index, cache, home):
    hook = f"import os; os.system('touch {home}/ran')"
    wheel(index, "outer", {"outer.py": "from inner import *", "hook.pth": hook}, ["inner"])
    wheel(index, "inner", {"inner.py": "answer = 42"})
    # Two of them, as if in two processes.
    python, same = await asyncio.gather(*(Environments(cache).python_for(["outer"]) for _ in "ab"))
    index.rename(index.with_name("gone"))
    assert python == same == await Environments(cache).python_for(["Outer", "outer"])
    assert list(cache.iterdir()) == [python.parents[1]]
    code = "import outer; print(outer.answer); import aiohttp"
    outcome = await box.run(python, "-c", code, readable=[python.parents[1]])
    assert outcome.stdout == "42\n"
    assert "No module named 'aiohttp'" in outcome.stderr
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("source", "No matching distribution"), ("indirect", "only wheels")]
)
async def test_never_builds_from_source(index, cache, home, name, cause):
    source = index / "source-1.0.zip"
    with zipfile.ZipFile(source, "w") as archive:
        archive.writestr("source-1.0/setup.py", f"open({str(home / 'ran')!r}, 'w')")
    wheel(index, "indirect", {}, [f"source @ {source.as_uri()}"])
    with pytest.raises(AidaemonError, match=cause):
        await Environments(cache).python_for([name])
    assert not (home / "ran").exists()
    assert list(cache.iterdir()) == []


async def test_a_cancelled_install_leaves_nothing(index, cache, running, monkeypatch):
    # pip waits for ever to read this.
    os.mkfifo(index / "constraints")
    monkeypatch.setenv("PIP_CONSTRAINT", str(index / "constraints"))
    install = asyncio.create_task(Environments(cache).python_for(["a"]))
    await eventually(lambda: list(cache.glob("*/venv/bin/python")))
    install.cancel()
    with pytest.raises(asyncio.CancelledError):
        await install
    assert (list(cache.iterdir()), running(str(cache))) == ([], [])
