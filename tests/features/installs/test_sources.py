import asyncio
import json
import stat
import tarfile
import zipfile

import pytest

from aidaemon.core.errors import AidaemonError, Forbidden, InvalidInput, NotFound
from aidaemon.features.installs.sources import GITHUB, parse_source
from aidaemon.skills.lockfile import Location
from tests.features.installs.publishing import contents, skill, tarred, zipped

REPO = f"{GITHUB}/ann/kit.git"
BREW = {"SKILL.md": skill("brew"), "scripts/go.sh": "#!/bin/sh\necho go\n"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ann/kit", Location("git", REPO)),
        ("ann/kit/skills/pdf#v2", Location("git", REPO, "v2", "skills/pdf")),
        ("github.com/ann/kit/", Location("git", REPO)),
        ("git@github.com:ann/kit.git", Location("git", REPO)),
        (f"{GITHUB}/ann/kit?tab=readme-ov-file#readme", Location("git", REPO)),
        (f"{GITHUB}/ann/kit/tree/main/my%20skill", Location("git", REPO, "main", "my skill")),
        (f"{GITHUB}/ann/kit/blob/v1/a/SKILL.md#L3", Location("git", REPO, "v1", "a/SKILL.md")),
        (f"{GITHUB}/ann/kit/archive/v1.zip", Location("url", f"{GITHUB}/ann/kit/archive/v1.zip")),
        (
            "git+https://x.invalid/kit#dev:a/b",
            Location("git", "https://x.invalid/kit", "dev", "a/b"),
        ),
    ],
)
def test_what_people_type(text, expected):
    assert parse_source(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("/tmp/x", "~/x", "../x", "file:///tmp/x.git", "git+FILE:///tmp/x", "ext::true", ""),
        *("ssh://x.invalid/a.git", "https://ann:pw@x.invalid/a.md", "ann/kit/../../x", "--x/y"),
    ],
)
def test_what_is_no_remote_source(text):
    with pytest.raises((InvalidInput, Forbidden)):
        parse_source(text)


async def test_files_and_archives_install_as_they_are(owner, web, site):
    wrapped = {f"kit-main/{path}": text for path, text in BREW.items()} | {"__MACOSX/._a": "x"}
    await owner.do("add", web.serve("/download", zipped(wrapped)))
    await owner.do("add", web.serve("/b.tar.gz", tarred({"./SKILL.md": skill("bake")})))
    await owner.do("add", web.serve("/boil.md", "Boil the water.\n"))
    assert contents(site.library / "brew") == BREW
    assert (site.library / "brew/scripts/go.sh").stat().st_mode & stat.S_IXUSR
    assert await owner.standings() == {"bake": "ok", "boil": "ok", "brew": "ok"}


def link_in_a_zip():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped(BREW | {entry: "SKILL.md"})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda: "\n<!DOCTYPE html><html>Sign in</html>", "an HTML page"),
        (lambda: '{"error": "none"}', "JSON, not a skill"),
        (lambda: "", "empty"),
        (lambda: zipped(BREW | {"../dummy": "x"}), "leads out"),
        (lambda: zipped(BREW | {"a\\..\\..\\dummy": "x"}), "leads out"),
        (lambda: tarred(BREW | {"/dummy": "x"}), "leads out"),
        (lambda: tarred(BREW, [tarfile.SYMTYPE]), "is a link"),
        (lambda: tarred(BREW, [tarfile.LNKTYPE]), "is a link"),
        (link_in_a_zip, "is a link"),
        (lambda: zipped(BREW | {"big": bytes(100_000_001)}), "too large unpacked"),
        (lambda: zipped(BREW | {f"f{n}": "" for n in range(2000)}), "up to 2,000 files"),
        (lambda: zipped(BREW | {"SKILL.MD": skill("brew", "Other.")}), "same name"),
        (lambda: zipped(BREW | {"scripts": "x"}), "same name"),
        (lambda: zipped(BREW)[:-30], "damaged"),
        (lambda: tarred(BREW)[:-30], "damaged"),
        (lambda: zipped({"README.md": "Hello"}), "no skill"),
        (lambda: skill("../.."), "name needs"),
        (lambda: skill("devops"), "builtin skill called DevOps"),
    ],
)
async def test_bad_input_is_named_and_leaves_the_library_alone(owner, web, site, body, cause):
    with pytest.raises(AidaemonError, match=cause):
        await owner.do("add", web.serve("/x", body()))
    assert not site.library.exists()


async def test_a_name_cannot_choose_the_folder(owner, web, site):
    await owner.do("add", web.serve("/x", skill("../../dummy")))
    assert sorted(contents(site.library)) == ["dummy/SKILL.md", "skills.lock.json"]


@pytest.mark.parametrize("path", ["/slow.md", "/slow.git"])
async def test_a_server_that_never_answers_is_given_up(start, web, path):
    for stalled in ("/slow.md", "/slow.git/info/refs"):
        web.handle(stalled, lambda request: asyncio.Event().wait())
    owner = await start(extra="download_timeout_secs = 0.2")
    with pytest.raises(AidaemonError, match="did not finish answering"):
        await owner.stage("add", web.url(path))


async def test_other_private_hosts_are_never_reached(owner, web, other_web):
    repository = other_web.commit("kit", BREW)
    web.redirect("/moved.git/info/refs", f"{repository}/info/refs?service=git-upload-pack")
    for url, cause in [
        (other_web.serve("/a.md", skill("a")), "not a public address"),
        (web.redirect("/moved.md", other_web.url("/a.md")), "not a public address"),
        (repository, "not a public address"),
        (web.url("/moved.git"), "redirects, which git may not follow"),
    ]:
        with pytest.raises(AidaemonError, match=cause):
            await owner.stage("add", url)
    assert other_web.requests == []


async def test_a_repository_offers_a_choice(owner, web, site):
    files = {f"skills/brew/{path}": text for path, text in BREW.items()}
    copies = dict.fromkeys(("skills/bake/SKILL.md", ".claude/skills/bake/SKILL.md"), skill("bake"))
    url = web.commit("kit", files | copies)
    assert [offer.name for offer in (await owner.stage("add", url)).choices] == ["bake", "brew"]
    with pytest.raises(NotFound, match="Did you mean brew"):
        await owner.stage("add", url, "brow")
    review = await owner.do("add", url, "brew")
    assert review.revision == web.git("kit", "rev-parse", "HEAD")
    assert contents(site.library / "brew") == BREW

    web.git("kit", "branch", "feature/x")
    review = await owner.do("add", f"{url}#feature:x/skills/bake/SKILL.md")
    assert review.source == f"{url}#feature/x:skills/bake"
    with pytest.raises(NotFound, match="no such branch"):
        await owner.stage("add", f"{url}#nope")


async def test_a_repository_is_fetched_by_host_name(start, web):
    web.commit("kit", BREW)
    owner = await start(url := web.url("/kit.git", host="localhost"))
    assert (await owner.do("add", url)).name == "brew"


async def test_a_marketplace_leads_to_its_plugins(owner, web, tmp_path):
    far = web.commit("far", {f"p/skills/{name}/SKILL.md": skill(name) for name in ("ab", "cd")})
    local = {"source": "url", "url": (tmp_path / "published/far").as_uri()}
    plugins = [
        {"name": "near", "source": "./near"},
        {"name": "far", "source": {"source": "git-subdir", "url": far, "path": "./p"}},
        {"name": "local", "source": local},
    ]
    market = {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})}
    url = web.commit("market", market | {"near/skills/brew/SKILL.md": skill("brew")})
    assert [offer.name for offer in (await owner.stage("add", url)).choices] == ["brew", "far"]
    assert [o.name for o in (await owner.stage("add", url, "far")).choices] == ["far:ab", "far:cd"]
    assert (await owner.do("add", url, "far:cd")).source == f"{far}#:p/skills/cd"


async def test_git_runs_nothing_and_follows_no_link(owner, web, site, home):
    web.commit("kit", BREW | {".gitattributes": "* filter=mark\n"})
    (web.folder / "kit/link").symlink_to("SKILL.md")
    url = web.commit("kit", {})
    hook = home / "hooks/reference-transaction"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch {home}/ran\n")
    hook.chmod(0o755)
    (home / ".gitconfig").write_text(
        f'[core]\nhooksPath = {hook.parent}\n[filter "mark"]\nsmudge = {hook}\n'
        f'[url "{web.url("/elsewhere")}"]\ninsteadOf = {url}\n'
    )
    review = await owner.do("add", url)
    assert [f.path for f in review.findings if f.rule == "left-out"] == ["link"]
    assert set(contents(site.library / "brew")) == {*BREW, ".gitattributes"}
    assert not (home / "ran").exists()


async def test_a_repository_on_a_plain_file_server_or_on_disk(owner, web):
    web.commit("kit", BREW)
    web.git("kit", "update-server-info")
    root = web.folder / "kit/.git"
    for file in filter(lambda path: path.is_file(), root.rglob("*")):
        web.serve(f"/plain.git/{file.relative_to(root)}", file.read_bytes(), "text/plain")
    served = await owner.stage("add", web.url("/plain.git"))
    for place in (root.parent.as_uri(), str(root.parent), str(root.parent / "SKILL.md")):
        assert (await owner.stage("add", place, local=True)).review.hash == served.review.hash
