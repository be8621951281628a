import json
import shutil
import time
from types import SimpleNamespace

import pytest

from aidaemon.core.errors import Conflict, Forbidden
from aidaemon.core.folder import Folder
from aidaemon.core.people import OWNER
from aidaemon.features.library import Skills
from aidaemon.features.library.versions import Versions
from aidaemon.skills import bundle
from tests.features.installs.publishing import DECODED_COMMAND, contents, skill, zipped

V1 = {"SKILL.md": skill("brew"), "go.sh": "echo one\n", "old.txt": "old\n"}
V2 = {"SKILL.md": skill("brew"), "go.sh": "echo two\n"}


def publish(web, files):
    return web.serve("/brew.zip", zipped(files))


async def test_rollback_brings_back_the_folder_and_its_pin(owner, web, site):
    await owner.do("add", publish(web, V1))
    states = [contents(site.library)]
    assert "up to date" in (await owner.stage("update", "brew")).message
    publish(web, V2)
    assert "-echo one\n+echo two" in (await owner.do("update", "brew")).diff
    assert "+echo two" in await owner.app.operations.offered(Versions).diff(OWNER, "brew")
    states.append(contents(site.library))
    publish(web, V2 | {"SKILL.md": skill("brew", header="metadata: {aidaemon/network: true}")})
    assert (await owner.do("update", "brew")).new_permissions == ("use the network",)
    for state in reversed(states):
        await owner.rollback("brew")
        assert contents(site.library) == state


async def test_local_edits_stop_an_update_and_survive_a_forced_one(owner, web, site):
    await owner.do("add", publish(web, V1))
    publish(web, V2)
    reviewed = (await owner.stage("update", "brew")).review
    (site.library / "brew/go.sh").write_text("echo mine\n")
    with pytest.raises(Conflict, match="not as it was at the review"):
        await owner.confirm(reviewed)
    with pytest.raises(Conflict, match=r"(?s)go.sh \(changed\).*-echo one\n\+echo mine"):
        await owner.stage("update", "brew")
    assert [row.status for row in await owner.pins.sync(OWNER, print)] == ["changed"]
    await owner.do("update", "brew", force=True)
    assert contents(site.library / "brew") == V2
    await owner.rollback("brew")
    assert contents(site.library / "brew") == V1 | {"go.sh": "echo mine\n"}


async def test_a_lock_holds_even_after_the_review(owner, web, site):
    await owner.do("add", publish(web, V1))
    publish(web, V2)
    reviewed = (await owner.stage("update", "brew")).review
    await owner.app.operations.offered(Skills).set_locked(OWNER, "brew", True)
    with pytest.raises(Forbidden, match="locked"):
        await owner.confirm(reviewed)
    assert contents(site.library / "brew") == V1


async def test_a_clash_is_refused_at_the_review_and_at_the_write(owner, web, site):
    reviewed = (await owner.stage("add", publish(web, V1))).review
    own = contents(site.write_skill("brew"))
    for attempt in (owner.confirm(reviewed), owner.stage("add", publish(web, V1), shadow=True)):
        with pytest.raises(Conflict):
            await attempt
    assert contents(site.library / "brew") == own


async def test_removal_takes_the_pin_and_rollback_returns_it(owner, web):
    await owner.do("add", publish(web, V1))
    await owner.app.operations.offered(Skills).remove(OWNER, "brew")
    assert await owner.standings() == {}
    await owner.rollback("brew")
    assert await owner.standings() == {"brew": "ok"}


async def test_only_the_reviewed_hash_is_installed(owner, web, site):
    review = (await owner.stage("add", publish(web, V1))).review
    with pytest.raises(Conflict, match="another hash"):
        await owner.installs.confirm(OWNER, review.ticket, "0" * 64)
    (site.state / "staging" / f"{review.ticket}.zip").write_bytes(zipped(V2))
    with pytest.raises(Conflict, match="not those that were reviewed"):
        await owner.confirm(review)
    assert not site.library.exists()


async def test_an_override_covers_one_hash(owner, web, site):
    first = (await owner.stage("add", publish(web, V1 | {"go.sh": DECODED_COMMAND}))).review
    for given in ("", first.hash[:4]):
        with pytest.raises(Forbidden, match=f"--override {first.hash[:12]}"):
            await owner.confirm(first, given)
    await owner.confirm(first, first.hash[:12])
    shutil.rmtree(site.library / "brew")
    assert [row.status for row in await owner.pins.sync(OWNER, print)] == ["installed"]
    publish(web, V2 | {"go.sh": DECODED_COMMAND})
    with pytest.raises(Forbidden):
        await owner.confirm((await owner.stage("update", "brew")).review, first.hash)


async def test_sync_takes_the_pinned_bytes_or_none(owner, web, site):
    await owner.do("add", web.commit("kit", V1))
    await owner.do("add", web.serve("/bake.md", skill("bake")))
    web.commit("kit", V2)
    web.serve("/bake.md", skill("bake", "Changed."))
    for name in ("bake", "brew"):
        shutil.rmtree(site.library / name)
    assert await owner.standings() == {"bake": "missing", "brew": "missing"}
    assert [row.status for row in await owner.pins.sync(OWNER, print)] == ["failed", "installed"]
    assert contents(site.library / "brew") == V1
    assert not (site.library / "bake").exists()


async def test_sync_follows_a_lockfile_that_was_replaced(owner, web, site):
    lockfile = site.library / "skills.lock.json"
    await owner.do("add", web.commit("kit", V1))
    earlier = lockfile.read_bytes()
    web.commit("kit", V2)
    await owner.do("update", "brew")
    lockfile.write_bytes(earlier)
    await owner.pins.sync(OWNER, print)
    assert contents(site.library / "brew") == V1


async def foreign_lockfile(owner, site, url):
    """One that pins what is at `url`, which this library has never held."""
    review = (await owner.stage("add", url, shadow=True)).review
    pin = json.loads((site.state / "staging" / f"{review.ticket}.json").read_text())["pin"]
    file = site.folder / "theirs.json"
    file.write_text(json.dumps({"version": 1, "skills": {review.name: pin | {"overridden": True}}}))
    return file


async def test_a_lockfile_approves_and_overrides_nothing(owner, web, site):
    url = web.serve("/devops.md", skill("devops", DECODED_COMMAND))
    (row,) = await owner.pins.sync(OWNER, print, str(await foreign_lockfile(owner, site, url)))
    assert row.status == "waiting"
    assert "hide the builtin skill DevOps" in row.review.findings[-1].message
    with pytest.raises(Forbidden):
        await owner.confirm(row.review)
    assert not site.library.exists()
    await owner.confirm(row.review, row.review.hash)
    assert await owner.standings() == {"devops": "ok"}


async def test_sync_refuses_an_entry_whose_files_belie_its_hash(owner, web, site):
    file = await foreign_lockfile(owner, site, publish(web, V1))
    file.write_text(file.read_text().replace("old.txt", "other.txt"))
    (row,) = await owner.pins.sync(OWNER, print, str(file))
    assert (row.status, "Mend the lockfile" in row.details[0]) == ("failed", True)


@pytest.mark.parametrize("rival", ["skill.yaml", "skill.yml", "SKILL.markdown/notes.txt"])
async def test_the_reviewed_text_is_the_one_that_is_loaded(owner, web, rival):
    files = V1 | {rival: "name: brew\ndescription: Other\n", "instructions.md": "Never shown."}
    review = await owner.do("add", publish(web, files))
    assert [f.path for f in review.findings if f.rule == "left-out"] == [rival]
    library = owner.app.library
    assert (await library.body((await library.catalog()).get("brew"))).strip() == "Do it well."


async def test_an_update_finds_a_folder_that_moved(owner, web, site):
    def release(top, files):
        both = {f"brew/{path}": text for path, text in files.items()}
        both["bake/SKILL.md"] = skill("bake")
        return publish(web, {f"{top}/{path}": text for path, text in both.items()})

    await owner.do("add", release("kit-1.0", V1), "brew")
    release("kit-1.1", V2)
    assert "moved" in [finding.rule for finding in (await owner.do("update", "brew")).findings]
    assert contents(site.library / "brew") == V2


async def test_edits_that_the_source_took_up_are_pinned_by_a_forced_update(owner, web, site):
    await owner.do("add", publish(web, V2))
    (site.library / "brew/go.sh").write_text("echo mine\n")
    publish(web, V2 | {"go.sh": "echo mine\n"})
    await owner.do("update", "brew", force=True)
    assert await owner.standings() == {"brew": "ok"}


async def test_padding_does_not_hide_an_update(owner, web):
    await owner.do("add", publish(web, V1))
    publish(web, {"SKILL.md": skill("brew", "New orders." + "\n" * 300_000 + "End.")})
    assert "New orders." in (await owner.stage("update", "brew")).review.diff


async def test_a_built_in_is_hidden_only_on_request(owner, web):
    url = web.serve("/devops.md", skill("devops"))
    with pytest.raises(Conflict, match="--shadow"):
        await owner.stage("add", url)
    await owner.do("add", url, shadow=True)
    assert (await owner.app.library.catalog()).get("devops").source == "library"
    await owner.app.operations.offered(Skills).remove(OWNER, "devops")
    assert (await owner.app.library.catalog()).get("devops").source == "builtin"


def test_the_digest_in_stored_approvals_stays_as_it_was(tmp_path):
    (root := tmp_path / "skill").joinpath("a").mkdir(parents=True)
    (root / "z.sh").write_text("1")
    (root / "a/é.py").write_text("2")
    assert bundle.digest(bundle.file_hashes(Folder(root, "the skill"))) == (
        "1a0ad3cb2e619cb757c9a36b02beb7430704dc77a91e934b3dacf33fe711c82a"
    )


def test_two_writes_in_one_tick_of_the_file_clock_have_two_digests(home):
    same = SimpleNamespace(st_mode=0, st_ino=1, st_size=1, st_ctime_ns=time.time_ns() + 10**12)

    class Coarse(Folder):
        def files(self, skipped):
            yield "go.sh", same

    digests = set()
    for text in "ab":
        (home / "go.sh").write_text(text)
        digests.add(bundle.digest(bundle.file_hashes(Coarse(home, "the skill"))))
    assert len(digests) == 2
