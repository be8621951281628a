"""Allowances, the reserve, and freeing space."""

import base64
import json
import os
import resource
import shutil

import pytest

from aidaemon.core import trees
from tests.console.test_forms import signed_in, submit
from tests.fakes.model import call
from tests.fakes.telegram import MEMBER, FakeTelegram
from tests.faults.test_disk import can_mount, spawn_with_mount

MB = 2**20
ALLOW = '[skills]\nscripts = "allow"\npersonal = false\nconfirm = false\n'
FILL = """import sys, time
for n in range(int(sys.argv[1])):
    open(f"diary-{n}.tmp", "wb").write(bytes(2**20))
time.sleep(int(sys.argv[2]))
"""
NEST = "import os\nfor _ in range(2500): os.mkdir('d'); os.chdir('d')\nopen('f', 'w')"


def upload(site, size):
    files = [{"name": "data.bin", "base64": base64.b64encode(os.urandom(size)).decode()}]
    body = {"conversation": "main", "text": "here", "files": files}
    return site.request("POST", "/api/messages", json=body)


def stored(site):
    return sorted(path.name for path in site.state.glob("workspaces/*/*"))


async def test_scripts_and_tools_work_after_one_nests_folders(site, owner):
    site.write_skill("kit", files={"nest.py": NEST, "hello.py": "print('hello')"})
    await site.start(ALLOW)
    try:
        assert (await owner.script("nest.py"))["status"] == "success"
        assert (await owner.script("hello.py"))["stdout"] == "hello\n"
        assert await owner.use("read_file", path=".") == "No files."
        assert "Deleted" in await site.reply("/disk clear")
        assert stored(site) == []
    finally:
        trees.remove(site.state / "workspaces")


@pytest.mark.parametrize("folder", [".", "~"])
async def test_over_an_allowance_a_job_can_only_delete(site, owner, backend, folder):
    await site.start(backend + "max_folder_mb = 3\n")
    fill = f"cd {folder}; for n in 1 2 3 4; do head -c 1M /dev/zero > $n; done; sleep 30"
    assert "allowance of 3 MB" in await owner.sh(fill)
    assert "allowance of 3 MB" in await owner.sh("echo more > more")
    assert await owner.sh(f"cd {folder}; sleep 0.1; rm 1 2 3") == "[exit code 0]"
    assert await owner.sh("echo more > more") == "[exit code 0]"


async def test_uploads_and_file_tools_keep_to_the_allowance(site, owner):
    await site.start("[sandbox]\nmax_folder_mb = 1\n")
    assert (await upload(site, 900_000)).status == 200
    assert (await upload(site, 900_000)).status == 507
    await owner.use("write_file", path="notes", content="old")
    assert "allowance" in await owner.use("write_file", path="notes", content="x" * 200_000)
    assert "allowance" in await owner.use("edit_file", path="notes", old="old", new="x" * 200_000)
    assert await owner.use("read_file", path="notes") == "old"
    assert stored(site) == ["data.bin", "notes"]


async def test_a_members_conversations_share_one_allowance(site, model, owner):
    async def fill(topic, secs):
        arguments = {"skill_id": "kit", "file_path": "fill.py", "args": ["3", str(secs)]}
        model.will(call("read_execute_skill_file", **arguments))
        await telegram.ask("$kit go", sender=MEMBER, topic=topic)
        return json.loads(model.requests[-1].last)["stderr"]

    site.write_skill("kit", files={"fill.py": FILL})
    async with FakeTelegram() as telegram:
        await site.start(f"{ALLOW}[sandbox]\nmax_member_mb = 5\n{telegram.toml()}")
        assert await fill(1, 0) == ""
        assert "max_member_mb" in await fill(2, 30)
        document = telegram.file(bytes(MB), file_name="more.bin")
        await telegram.ask("here", sender=MEMBER, topic=3, document=document)
        assert "more.bin" not in stored(site)
        assert (await owner.script("fill.py", "6", "0"))["status"] == "success"

        listing = (await site.cli("disk")).out
        assert str(MEMBER) in listing and "diary" not in listing
        assert "of 5 MB" in (await telegram.ask("/disk", sender=MEMBER))["text"]
        assert "Only an owner" in (await telegram.ask("/disk clear", MEMBER, chat=-5))["text"]
        await telegram.ask("/disk clear all", sender=MEMBER)
        assert len(stored(site)) == 6
        assert await fill(2, 0) == ""


async def test_the_owner_frees_space_from_the_terminal_and_the_console(site):
    await site.start()
    await upload(site, MB)
    one, *_ = (await site.operation("disk.usage"))["stored"]
    assert "Add --yes" in (await site.cli("disk", "clear", one["id"])).err
    assert "Nothing was deleted" in await site.reply("/disk clear that")
    assert stored(site) == ["data.bin"]
    assert (await site.cli("disk", "clear", one["id"], "--yes")).out == "Deleted 1 MB.\n"
    await upload(site, MB)
    await submit(await signed_in(site), "disk", "disk/clear")
    assert stored(site) == []


async def test_jobs_run_after_the_packages_are_cleared(site, owner):
    await site.start()
    await owner.sh("python -V")
    assert "Deleted" in await site.operation("disk.clear", stored_id="packages")
    assert await owner.sh("python -c pass") == "[exit code 0]"


@pytest.mark.slow
async def test_nothing_takes_the_reserve_or_leaves_a_stub(site, owner):
    if not can_mount(site.folder):
        pytest.skip("needs a private mount namespace")
    site.configure(ALLOW)
    await spawn_with_mount(site, "-t tmpfs -o size=64m tmpfs", site.state)
    await owner.use("write_file", path="notes", content="old")
    fill = "for n in $(seq 99); do head -c 1M /dev/zero > $n; done"
    assert "kept for the database" in await owner.sh(fill)
    assert shutil.disk_usage(site.state).free > MB
    before = stored(site)

    assert (await upload(site, 8 * MB)).status == 507
    assert "no room" in await owner.use("write_file", path="notes", content="new and longer")
    assert "no room" in await owner.use("send_file", path="1")
    assert await owner.use("read_file", path="notes") == "old"
    assert (stored(site), list(site.state.glob("artifacts/*/*"))) == (before, [])
    assert await owner.sh("rm ?? && sleep 0.1") == "[exit code 0]"
    assert (await upload(site, 8 * MB)).status == 200


@pytest.mark.slow
async def test_a_write_that_is_cut_off_keeps_the_old_content(site, owner):
    await site.spawn()
    await owner.use("write_file", path="notes", content="old")
    (file,) = site.state.glob("workspaces/*/notes")
    file.write_text(old := "old" + "x" * 5 * MB)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (4 * MB, 4 * MB))
    assert "too large" in await owner.use("edit_file", path="notes", old="old", new="new")
    assert (await upload(site, 5 * MB)).status != 200
    assert (file.read_text() == old, stored(site)) == (True, ["notes"])
