"""Moving in from a folder that the real Hermes Agent wrote."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from aidaemon.settings import load_config
from tests.fakes.model import KEY
from tests.fakes.telegram import MEMBER, OWNER
from tests.features.moving.folders import FORGE, fingerprint, having, move, rows
from tests.hermes import living

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def can_isolate():
    with suppress(OSError):
        return subprocess.run([*ONLY_LOOPBACK, "true"], capture_output=True).returncode == 0
    return False


@pytest.fixture
def source(home):
    if not (living.RUNS_HERE and can_isolate()):
        pytest.skip("Hermes Agent needs a Python before 3.14, and a network namespace to run in")
    living.install()
    command = [*ONLY_LOOPBACK, sys.executable, "-m", living.__name__, home]
    subprocess.run(command, cwd=Path(living.__file__).parents[2], check=True)
    return home / ".hermes"


async def test_all_of_the_owners_comes_and_nothing_of_the_others(source, site):
    site.config_file.write_text('[daemon]\nstate_dir = "state"\n[skills]\nembeddings = "off"\n')
    before = fingerprint(source)
    items = await move(site, source)

    config = load_config(site.config_file)
    assert (config.servers[0].primary, config.servers[0].api_key) == ("big", KEY)
    assert config.settings.telegram.roles == {str(OWNER): "owner", str(MEMBER): "member"}
    assert config.settings.mcp["forge"].env["FORGE_TOKEN"].get_secret_value() == FORGE
    assert (site.library / "plants/SKILL.md").read_text() == living.SKILL
    assert not config.persona_file.exists(), "its SOUL.md is the stock one"
    assert sorted(rows(site, "SELECT category, value FROM facts")) == [
        ("notes", "The server runs Debian"),
        ("user", "Has a dog called Quillon"),
    ]
    assert rows(site, "SELECT name, timing, timezone, paused FROM schedules") == [
        ("digest", "0 9 * * 1", "Asia/Tokyo", 1)
    ]
    assert f"telegram:{MEMBER}" in items["schedule", "nag"]["detail"]
    assert [text for (text,) in rows(site, "SELECT text FROM imported WHERE role = 'user'")] == [
        *("The server has [redacted]", "My dog is Quillon"),
        *("Learn about ferns", "Every Monday, a digest"),
    ]
    assert not having(await move(site, source), "added")
    assert source / "state.db-wal" in before and fingerprint(source) == before
