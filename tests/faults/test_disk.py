"""A real daemon process, on a disk that really is full or read-only."""

import asyncio
import resource
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from aidaemon.store import lock
from benchmarks.crash import damage_in
from tests.fakes.model import Gate
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.harness import eventually

SMALL_DISK = "-t tmpfs -o size=4m tmpfs"
READ_ONLY = '--bind -o ro "$0"'


def with_mount(options, folder):
    """Goes before a command, which alone sees the mount."""
    return ["unshare", "-rm", "sh", "-c", f'mount {options} "$0" && exec "$@"', str(folder)]


def can_mount(folder):
    with suppress(OSError):
        command = [*with_mount(SMALL_DISK, folder), "true"]
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


async def spawn_with_mount(site, options, folder):
    """Afterwards, `site.state` is the folder as the daemon sees it."""
    folder.mkdir(parents=True, exist_ok=True)
    run = (sys.executable, "-m", "aidaemon", "--config", site.config_file, "run")
    site.process = await asyncio.create_subprocess_exec(*with_mount(options, folder), *run)
    site.state = Path(f"/proc/{site.process.pid}/root{site.state}")
    site.url = (await eventually(lambda: (h := lock.holder(site.state)) and h.endpoint)).url


@pytest.fixture
def full_disk(site):
    """Starts the daemon, and gives a switch."""

    def fill(full):
        if full:
            with pytest.raises(OSError, match="No space"):
                (site.state / "filler").write_bytes(bytes(5_000_000))
        else:
            (site.state / "filler").unlink()

    def limit(full):
        sizes = (0 if full else resource.RLIM_INFINITY, resource.RLIM_INFINITY)
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, sizes)

    async def start():
        mounted = can_mount(site.folder)
        await (spawn_with_mount(site, SMALL_DISK, site.state) if mounted else site.spawn())
        return fill if mounted else limit

    return start


@pytest.mark.slow
async def test_a_full_disk_takes_nothing_new_and_loses_nothing_old(site, model, full_disk):
    async def health():
        return (await site.request("GET", "/health")).status

    async def failing():
        return await health() == 503

    async with FakeTelegram() as telegram, FakeSlack() as slack:
        site.configure(telegram.toml() + slack.toml())
        set_full = await full_disk()
        gate, sending = Gate("paid for"), slack.hold("chat.postMessage")
        model.will("being sent", gate)
        model.default = lambda seen: seen.last.split()[0]
        await eventually(lambda: slack.sockets)
        slack.say("one")
        await eventually(lambda: slack.called("chat.postMessage"))
        asking = asyncio.create_task(site.reply("two"))
        await gate.reached.wait()

        set_full(True)
        sending.set()
        gate.open()
        await eventually(failing)
        refusal = await site.request(
            "POST", "/api/messages", json={"conversation": "other", "text": "refused"}
        )
        assert refusal.status == 507
        assert "disk has room" in await refusal.text()
        polls = len(telegram.called("getUpdates"))
        telegram.say("three")
        slack.say("four")
        await eventually(lambda: len(telegram.called("getUpdates")) > polls + 1)
        assert telegram.pending and slack.unacknowledged and not asking.done()

        set_full(False)
        assert await asking == "paid for"
        assert [sent["text"] for sent in await telegram.replies()] == ["three"]
        await eventually(lambda: "four" in slack.texts)
        assert slack.texts == ["being sent", "four"]
        assert (len(model.requests), await health()) == (4, 200)
    # SQLite would follow the link in /proc back to the folder without the mount.
    copy = shutil.copytree(site.state, site.folder / "copy")
    assert damage_in(copy / "aidaemon.db") == []


@pytest.mark.slow
async def test_a_read_only_library_serves_its_skills_and_refuses_changes(site, model):
    if not can_mount(site.folder):
        pytest.skip("needs a private mount namespace")
    file = site.write_skill("bread", "Knead it.", header="triggers: sourdough") / "SKILL.md"
    before = file.read_bytes()
    await spawn_with_mount(site, READ_ONLY, site.library)
    changes = {
        "skills.write": {"name": "bread", "content": "---\ndescription: Bakes\n---\nBuy it."},
        "skills.remove": {"name": "bread"},
    }
    for operation, arguments in changes.items():
        path = f"/internal/operations/{operation}"
        refusal = await site.request("POST", path, json={"arguments": arguments})
        assert refusal.status == 507
        assert "Read-only file system" in await refusal.text()
    assert file.read_bytes() == before
    await site.say("sourdough, please")
    assert "Knead it." in model.requests[-1].system
