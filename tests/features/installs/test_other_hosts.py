"""Installing from ClawHub, and out of a Claude Code plugin."""

import json
import shutil

import pytest
from aiohttp import web as http

from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.features.installs.sources import parse_source
from aidaemon.skills import bundle
from aidaemon.skills.folders import hash_of, hashes
from tests.fakes.model import call
from tests.features.installs.publishing import contents, skill, zipped
from tests.features.installs.test_cli import skills

V1 = {"SKILL.md": skill("brew", "Three minutes.")}
V2 = {"SKILL.md": skill("brew", "Five minutes.")}


class Hub:
    """Holds @teas/brew, under a slug that is ambiguous without its owner."""

    def __init__(self, web):
        self.setting = f'clawhub_url = "{web.url()}"'
        self.versions, self.handoff = {"1.0.0": V1}, None
        self.owner, self.moderation = "teas", None
        web.handle("/api/v1/skills/brew", self._record)
        web.handle("/api/v1/download", self._download)

    async def _record(self, request):
        if request.query.get("ownerHandle") != "teas":
            return http.Response(status=404 if "ownerHandle" in request.query else 409)
        latest = None if self.handoff else {"version": max(self.versions)}
        record = {"skill": {"slug": "brew"}, "latestVersion": latest, "moderation": self.moderation}
        return http.json_response(record | {"owner": {"handle": self.owner}})

    async def _download(self, request):
        if (request.query["slug"], request.query.get("ownerHandle")) != ("brew", "teas"):
            return http.Response(status=409)
        if self.handoff:
            return http.json_response({"sourceRef": "public-github", **self.handoff})
        if not (files := self.versions.get(request.query.get("version", max(self.versions)))):
            return http.Response(status=404)
        return http.Response(body=zipped(files | {"_meta.json": "{}"}))


@pytest.fixture
def hub(web):
    return Hub(web)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("@teas/brew", ""),
        ("@Teas/brew@1.0.0", "#1.0.0"),
        ("https://clawhub.ai/teas/brew#1.0.0", "#1.0.0"),
        ("https://clawhub.ai/teas/skills/brew?tab=files#files", ""),
        ("clawhub.ai/teas/brew/", ""),
    ],
)
def test_ways_to_name_a_skill(text, version):
    assert str(parse_source(text)) == f"https://clawhub.ai/teas/brew{version}"


async def test_install_sync_and_update_on_the_command_line(site, configure, hub):
    configure(extra=hub.setting)
    done = await skills(site, "install", "@teas/brew", "--yes")
    assert "clawhub.ai/teas" in done.out
    hub.versions["1.1.0"] = V2
    shutil.rmtree(site.library / "brew")
    await skills(site, "sync")
    assert contents(site.library / "brew") == V1
    await skills(site, "update", "--yes")
    assert contents(site.library / "brew") == V2


async def test_install_in_chat_with_the_registrys_warning(site, configure, hub, model):
    configure(extra=hub.setting)
    hub.moderation = {"isSuspicious": True, "isMalwareBlocked": False}
    await site.start()
    model.will(call("manage_skills", action="install", name="@teas/brew"))
    turn = await site.say("install @teas/brew")
    assert "marks it as suspicious" in turn["approval"]["summary"]
    await site.approve(turn)
    assert contents(site.library / "brew") == V1


async def test_refusals_name_their_cause(start, hub):
    owner = await start(extra=hub.setting)

    async def refusal(source):
        with pytest.raises(AidaemonError) as caught:
            await owner.stage("add", source)
        return str(caught.value)

    assert "as @owner/slug" in await refusal("@brew")
    assert "has no @other/brew" in await refusal("@other/brew")
    assert "not in that version" in await refusal("@teas/brew@9")
    hub.moderation = {"isMalwareBlocked": True}
    assert "as malware" in await refusal("@teas/brew")
    hub.owner = "other"
    assert "has no @teas/brew" in await refusal("@teas/brew")
    hub.owner = None
    assert "can't be read" in await refusal("@teas/brew")


async def test_a_skill_kept_in_git_comes_at_the_commit_named(site, start, hub, web):
    url = web.commit("kit", {"skills/brew/SKILL.md": V1["SKILL.md"], "other.txt": "x"})
    commit = web.git("kit", "rev-parse", "HEAD")
    web.commit("kit", {"skills/brew/SKILL.md": V2["SKILL.md"]})
    hub.handoff = {"repo": url, "commit": commit, "path": "skills/brew"}
    owner = await start(extra=hub.setting)
    assert (await owner.do("add", "https://clawhub.ai/teas/brew")).revision == commit
    assert contents(site.library / "brew") == V1


async def test_a_skill_takes_along_the_parts_of_its_plugin_that_it_names(site, owner, web):
    root = "${CLAUDE_PLUGIN_ROOT}"
    text = skill("brew", f"{root}/scripts/go.sh {root}/skills/brew/own.sh {root}/skills/a.html.")
    own = {"SKILL.md": text, "own.sh": "own"}
    named = {"scripts/go.sh": "go", "scripts/lib/b.sh": "b", "skills/a.html": "a"}
    others = {"hooks/hooks.json": "{}", "skills/other/SKILL.md": skill("other")}
    files = {f"skills/brew/{path}": data for path, data in own.items()} | named | others
    url = web.commit("kit", {f"plugins/tea/{path}": data for path, data in files.items()})
    review = await owner.do("add", url, "brew")
    expected = own | {f"_plugin/{path}": data for path, data in named.items()}
    assert contents(site.library / "brew") == expected
    assert review.files.keys() == expected.keys()
    installed = (await owner.app.library.catalog()).get("brew")
    for path, data in {"scripts/go.sh": b"go", "skills/brew/own.sh": b"own"}.items():
        folder, inside = bundle.locate(installed, f"{root}/{path}")
        assert folder.read(inside, 10) == data

    # A lockfile that lists nothing of the plugin still holds.
    lockfile = site.library / "skills.lock.json"
    document, pinned = json.loads(lockfile.read_text()), {p: d.encode() for p, d in own.items()}
    document["skills"]["brew"] |= {"hash": hash_of(pinned), "files": hashes(pinned)}
    lockfile.write_text(json.dumps(document))
    shutil.rmtree(site.library / "brew")
    assert (await owner.pins.sync(OWNER, print))[0].review.files.keys() == own.keys()
