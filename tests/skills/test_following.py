"""After any change, the library and its search are what a fresh start would give."""

import errno
import itertools
import os
import random
import shutil
from contextlib import suppress

import pytest
from inotify_simple import Event, INotify, flags

from aidaemon.core.errors import AidaemonError
from aidaemon.routing.search.engine import Search
from aidaemon.skills import changes, current, reader, walk
from aidaemon.skills.library import Library
from aidaemon.skills.project import files
from tests.harness import opened

NAMES = ("bees", "kiln", "tax", "devops")
WORDS = ("honey", "glaze", "invoice", "puffin", "origami")
CONFIG = '[skills]\ndir = "skills"\nembeddings = "off"\n[projects.shop]\npath = "shop"\n'


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    """A file that was just written is read again at each scan, which would hide a missed change."""
    monkeypatch.setattr(files, "_SETTLE_NS", -1)


@pytest.fixture
async def app(home):
    (home / "shop").mkdir()
    (home / "skills").mkdir()
    (home / "config.toml").write_text(CONFIG)
    async with opened("config.toml", "transient") as app:
        yield app


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def text_of(name, word="honey"):
    return f"---\nname: {name}\ndescription: About {word}\ntriggers: [{word}]\n---\nUse {word}.\n"


class Meddler:
    def __init__(self, home, library, seed):
        self.home, self.library, self.chance = home, library, random.Random(seed)
        self.sizes = itertools.count()

    def text(self, name=None):
        """Each of another size, since two writes can share a time."""
        text = text_of(name or self.chance.choice(NAMES), self.chance.choice(WORDS))
        return (text if name or self.chance.random() < 0.9 else "---\n") + "." * next(self.sizes)

    def place(self):
        tops = ["skills"] * 5 + ["outside", ".claude/skills", "shop/.agents/skills"]
        names = self.chance.choices(NAMES[:3], k=self.chance.choice([1, 1, 2]))
        return self.home.joinpath(self.chance.choice(tops), *names)

    def existing(self):
        tops = ("skills", "outside", ".claude", "shop")
        paths = sorted(path for top in tops for path in (self.home / top).rglob("*"))
        return self.chance.choice([*paths, self.home / "skills"])

    def on_disk(self):
        old, new = self.existing(), self.place()
        named = new.with_suffix(".md") if old.suffix else new
        new.parent.mkdir(parents=True, exist_ok=True)
        policy = "policy:\n  allow_implicit_invocation: false\n"
        self.chance.choice(
            [
                *[lambda: save(new / "SKILL.md", self.text())] * 3,
                *[lambda: old.write_text(self.text())] * 4,
                lambda: save(new.with_suffix(".md"), self.text()),
                lambda: save(new / "SKILL.md", self.text() + "${CLAUDE_PLUGIN_ROOT}"),
                lambda: save(old.parent / "agents/openai.yaml", policy),
                lambda: (new.parent / ".claude-plugin").mkdir(),
                lambda: old.rename(named),
                lambda: named.symlink_to(old),
                lambda: named.symlink_to(self.place()),
                lambda: shutil.rmtree(old),
                old.unlink,
            ]
        )()

    async def through_library(self):
        library, name = self.library, self.chance.choice(NAMES)
        skill = (await library.catalog()).find(name)
        match self.chance.randrange(5) if skill else 0:
            case 0:
                await library.write(name, self.text(name).encode(), "owner")
            case 1:
                await library.configure(skill, enabled=skill.status != "enabled")
            case 2:
                await library.configure(skill, mode=self.chance.choice(["manual", "auto"]))
            case 3 if library.can_remove(skill):
                await library.remove(skill)
            case 4 if removed := await library.last_removed(self.chance.choice(NAMES)):
                await library.bring_back(removed.key, "owner")


async def view(library, search, project):
    catalog = await library.catalog(project)
    found = await search.find(" ".join(WORDS), catalog, "")
    return catalog.skills, [(hit.skill.file, hit.score, hit.reason) for hit in found.ranking]


async def check_against_a_fresh_start(app, project=""):
    followed = await view(app.library, app.search, project)
    library = Library(app.config, app.db, app.clock, watching=False)
    search = Search(app.config, library, app.examples, app.models, app.clock, background=False)
    try:
        assert followed == await view(library, search, project)
    finally:
        await search.close()


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))]
)
async def test_any_changes_give_what_a_fresh_start_does(app, home, seed):
    meddler = Meddler(home, app.library, seed)
    for step in range(60):
        for _ in range(meddler.chance.randint(1, 3)):
            with suppress(OSError):
                meddler.on_disk()
        if step % 3 == 0:
            with suppress(AidaemonError):
                await meddler.through_library()
        await check_against_a_fresh_start(app, "shop" if step % 4 == 0 else "")


@pytest.mark.parametrize("layout", ["{}/SKILL.md", "{}.md", "all/{}/SKILL.md"])
async def test_a_change_has_only_its_own_file_looked_at(app, home, monkeypatch, layout):
    for number in range(20):
        save(home / "skills" / layout.format(f"s{number}"), text_of(f"s{number}"))
    before, looked_at, lstat = await app.library.catalog(), set(), os.lstat
    monkeypatch.setattr(os, "lstat", lambda p, **more: looked_at.add(str(p)) or lstat(p, **more))
    save(edited := home / "skills" / layout.format("s7"), text_of("s7", "puffin"))
    written = await app.library.write("new", text_of("new").encode(), "owner")
    await app.library.configure(written, enabled=False)
    monkeypatch.setattr(os, "lstat", lstat)
    after = await app.library.catalog()
    read = {path for path in looked_at if path.endswith(".md") and path.startswith("/")}
    assert read == {str(edited), written.file}
    assert after.get("s7").description == "About puffin"
    assert after.get("s8") is before.get("s8")


async def test_past_the_limit_on_watches_changes_are_still_seen(app, home, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    await app.library.catalog()
    monkeypatch.setattr(INotify, "add_watch", refuse)
    for word in WORDS[:3]:
        save(home / "skills/bees/SKILL.md", text_of("bees", word) + word * len(word))
        assert (await app.library.catalog()).get("bees").description == f"About {word}"
    assert "max_user_watches" in caplog.text


async def test_when_the_queue_of_events_overflows_everything_is_read(app, home, monkeypatch):
    save(file := home / "skills/bees/SKILL.md", text_of("bees"))
    await app.library.catalog()
    save(file, text_of("bees", "puffin"))
    monkeypatch.setattr(INotify, "read", lambda *_, **__: [Event(-1, flags.Q_OVERFLOW, 0, "")])
    assert (await app.library.catalog()).get("bees").description == "About puffin"


@pytest.mark.parametrize("few", [1000, 0])
async def test_a_change_that_was_never_told_is_found_later(app, home, monkeypatch, few):
    """As on a shared folder. A large library is looked over while messages go on."""
    monkeypatch.setattr(current, "_FEW", few)
    monkeypatch.setattr(INotify, "read", lambda *_, **__: [])
    monkeypatch.setattr(changes, "_TRUST_SECS", 0)
    save(file := home / "skills/bees/SKILL.md", text_of("bees"))
    await app.library.catalog()
    save(file, text_of("bees", "puffin"))
    for _ in range(1 if few else 1000):
        if (description := (await app.library.catalog()).get("bees").description) != "About honey":
            break
    assert description == "About puffin"


async def test_a_change_that_was_told_is_no_reason_to_read_everything(app, home, monkeypatch):
    """An edit is usually followed by the first message in minutes, and so by a look over all."""
    monkeypatch.setattr(current, "_FEW", 0)
    monkeypatch.setattr(changes, "_TRUST_SECS", 0)
    save(file := home / "skills/bees/SKILL.md", text_of("bees"))
    await app.library.catalog()
    await app.library._current._looking
    save(file, text_of("bees", "puffin"))
    assert (await app.library.catalog()).get("bees").description == "About puffin"
    await app.library._current._looking
    assert not app.library._changes.take()


async def test_a_file_with_two_names_is_followed_under_either(app, home):
    save(other := home / "other.md", text_of("bees"))
    os.link(other, home / "skills/a.md")
    os.link(other, second := home / "skills/b.md")
    await app.library.catalog()
    save(second, text_of("bees", "puffin"))
    assert (await app.library.catalog()).get("bees").description == "About puffin"


async def test_a_file_that_could_not_be_read_is_tried_again(app, home, monkeypatch):
    save(home / "skills/bees/SKILL.md", text_of("bees"))
    with monkeypatch.context() as patch:
        patch.setattr(reader, "read_bytes", lambda _: os.close(-1))
        assert (await app.library.catalog()).get("bees").status == "broken"
    save(home / "skills/kiln.md", text_of("kiln"))
    assert (await app.library.catalog()).get("bees").status == "enabled"


async def test_past_the_limit_the_rest_are_left_out_until_there_is_room(app, home, monkeypatch):
    monkeypatch.setattr(walk, "MAX_SKILLS", 11)
    for number in range(10, 22):
        save(home / f"skills/s{number}/SKILL.md", text_of(f"s{number}"))
    catalog = await app.library.catalog()
    assert catalog.find("s20") and not catalog.find("s21")
    assert "over 11 skills" in catalog.get("skills").problems[0]
    shutil.rmtree(home / "skills/s10")
    catalog = await app.library.catalog()
    assert catalog.find("s21") and not catalog.find("skills")
