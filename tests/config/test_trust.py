"""A config.toml that merely lies in the current folder."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE

import pytest

from aidaemon.core.errors import ConfigError
from aidaemon.settings import load_config
from aidaemon.skills.sources import private_paths


@pytest.fixture
def here(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site.config_file


async def run(*arguments, stdin=asyncio.subprocess.DEVNULL):
    command = (sys.executable, "-m", "aidaemon", *arguments)
    process = await asyncio.create_subprocess_exec(*command, stdin=stdin, stdout=PIPE, stderr=PIPE)
    _, err = await process.communicate()
    return process.returncode, err.decode()


async def test_it_is_refused_until_trusted_and_again_once_it_changes(site, here, model, home):
    code, err = await run("ask", "hi")
    assert (code, "`aidaemon trust`" in err, model.requests) == (78, True, [])
    assert not site.state.exists()
    assert (await run("trust"))[0] == 0
    config = load_config()
    assert config.path == here
    (record,) = (path for path in home.rglob("*") if path.is_file())
    assert any(record.is_relative_to(path) for path in private_paths(config))

    (home / "config.toml").write_bytes(here.read_bytes())
    here.write_text(here.read_text() + '[sandbox]\nbackend = "none"')
    for load in (load_config, config.read_again):
        with pytest.raises(ConfigError, match="aidaemon trust"):
            load()
    assert load_config(here).read_again().settings.sandbox.backend == "none"
    os.chdir(home)
    with pytest.raises(ConfigError, match="aidaemon trust"):
        load_config()


async def test_a_terminal_is_asked_once(here):
    ours, theirs = os.openpty()
    for answer, expected in ((b"n\n", 78), (b"y\n", 0)):
        os.write(ours, answer)
        code, err = await run("facts", stdin=theirs)
        assert (code, "Trust it?" in err) == (expected, True)
    assert load_config().path == here
    os.close(ours)
    os.close(theirs)


async def test_init_trusts_what_it_writes(site, here):
    assert (await site.cli("init", stdin="y\nembedded\nn\nn\n")).code == 0
    assert load_config().servers[0].is_embedded
