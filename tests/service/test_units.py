import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aidaemon.cli.restarts import BACKOFF
from aidaemon.cli.service import folders
from aidaemon.cli.service.unit import NAME, render, shipped, stale_settings
from aidaemon.core.errors import InvalidInput
from aidaemon.engine.app import Options
from aidaemon.settings import load_config

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
both = pytest.mark.parametrize("system", [True, False], ids=["system", "user"])


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """In place of /tmp, where the whole test lies."""
    monkeypatch.setattr(folders, "TEMPORARY", (tmp_path / "temporary",))
    return tmp_path / "temporary"


def analyze(tmp_path, *arguments):
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_TARGET": "console"}
    command = ["systemd-analyze", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def config_in(folder):
    folder.mkdir()
    (folder / "config.toml").write_text('[daemon]\nstate_dir = "state"')
    return load_config(folder / "config.toml")


@needs_systemd
@both
@pytest.mark.parametrize("kind", ["shipped", "installed", "not hardened"])
def test_systemd_accepts_it(tmp_path, monkeypatch, system, kind):
    # Root's unit keeps a capability, and scores worse for it.
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    unit = shipped(system)
    if kind != "shipped":
        config = config_in(tmp_path / 'a "b" \\ 100%z $c é')
        unit = tmp_path / NAME
        unit.write_text(render(config, system=system, hardened=kind == "installed"))
    scope = "--system" if system else "--user"
    assert NAME not in analyze(tmp_path, scope, "verify", "--recursive-errors=no", unit)
    if kind == "not hardened":
        assert "Protect" not in unit.read_text()
    else:
        report = analyze(tmp_path, scope, "security", "--offline=true", unit)
        assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 3.5


@both
def test_it_waits_for_the_drain_and_not_for_a_wrong_config(system):
    text = shipped(system).read_text()
    assert int(re.search(r"^TimeoutStopSec=(\d+)$", text, re.M)[1]) > 2 * Options.drain_secs
    assert f"\nRestartPreventExitStatus={os.EX_CONFIG} " in text
    assert f"\nRestartSec={BACKOFF.first_secs}\n" in text


@both
def test_it_opens_what_the_config_has_written_and_goes_stale_with_that(home, monkeypatch, system):
    def config(text):
        (file := home / "work/config.toml").write_text(text)
        return load_config(file)

    def opened(unit, setting):
        return re.findall(f'^{setting}="-{home}/?(.*)"$', unit, re.M)

    (home / "work").mkdir()
    paths = 'skills.dir = "~/lib"\nprojects.a.path = "."\nprojects.b.path = "inner"\n'
    first = config(f'{paths}daemon.persona = "~/me/persona.md"')
    unit = render(first, system=system, hardened=True)
    own = [".local/state/aidaemon", ".cache/aidaemon", "lib"]
    assert opened(unit, "ReadWritePaths") == [*own, "work", "me"]
    assert opened(unit, "ReadOnlyPaths") == ["work/config.toml"]

    monkeypatch.setenv("PATH", "/another/shell")
    assert stale_settings(unit, first, system=system) == []
    assert stale_settings(render(first, system=system, hardened=False), first, system=system) == []
    at_home = config(f'{paths}daemon.persona = "~/persona.md"')
    assert stale_settings(unit, at_home, system=system) == ["ReadWritePaths"]
    assert opened(render(at_home, system=system, hardened=True), "ReadWritePaths") == [*own, "work"]


@pytest.mark.parametrize("key", ["daemon.state_dir", "projects.a.path", "config", "python"])
def test_tmp_is_private_unless_that_would_hide_what_it_needs(tmp_path, temporary, monkeypatch, key):
    config = config_in(tmp_path / "usual")
    assert "\nPrivateTmp=yes\n" in render(config, system=False, hardened=True)
    if key == "config":
        config = config_in(temporary)
    elif key == "python":
        monkeypatch.setattr(sys, "prefix", str(temporary / "venv"))
    else:
        config.path.write_text(f'{key} = "{temporary}/inner"')
        config = load_config(config.path)
    unit = render(config, system=False, hardened=True)
    assert "PrivateTmp" not in unit
    assert f'\nReadWritePaths="-{temporary}"\n' in unit


def test_paths_are_quoted_or_refused(tmp_path):
    text = render(config_in(tmp_path / 'a "b" \\ 5% $c'), system=False, hardened=True)
    assert f'ExecStart=:"{sys.executable}" -P -m aidaemon --config ' in text
    assert rf'"{tmp_path}/a \"b\" \\ 5%% $c/config.toml" run --no-chat' in text
    with pytest.raises(InvalidInput, match="another path"):
        render(config_in(tmp_path / "two\nlines"), system=False, hardened=True)


@needs_systemd
@pytest.mark.skipif(not ctypes.util.find_library("seccomp"), reason="needs libseccomp")
@pytest.mark.slow
def test_the_sandbox_works_under_the_units_filter_on_calls(tmp_path):
    confined = Path(__file__).with_name("confined.py")
    probe = Path(__file__).with_name("probe.py")
    free = subprocess.check_output([sys.executable, probe], text=True)
    if not free:
        pytest.skip("no sandbox works here")
    filters = [re.findall("^SystemCall.*", shipped(s).read_text(), re.M) for s in (True, False)]
    assert filters[0] == filters[1]
    command = [sys.executable, confined, shipped(True), sys.executable, probe]
    assert subprocess.check_output(command, text=True) == free
