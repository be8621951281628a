import asyncio
import base64
import json
import shutil

import pytest

from aidaemon.config.schema import SandboxSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.sandbox.runner import Sandbox
from tests.fakes.model import Reply, call, tool_call
from tests.features.projects.sample import FILES

SCRIPT = ".agents/skills/release/scripts/tag.sh"
RUN_SCRIPT = {"skill_id": "release", "file_path": "scripts/tag.sh"}
PROTECTED = [
    *(".git/config", ".git/hooks/pre-commit", ".git/hooks/post-merge", ".git/commondir"),
    *(".jarvis/project.yaml", ".aidaemon/project.yaml", ".aidaemon/skills/new/SKILL.md"),
    *(".claude/skills/orders-endpoint/SKILL.md", ".claude/settings.json"),
    *("documentation/SKILL_migrations.md", "documentation/SKILL_new.md"),
    *("tools/hooks/pre-push", "tools/shared/linked/SKILL.md"),
]


async def needs(backend):
    try:
        await Sandbox(SandboxSettings(backend=backend), []).backend()
    except AidaemonError as error:
        pytest.skip(str(error))


@pytest.fixture
async def bubblewrap():
    await needs("bubblewrap")


@pytest.fixture
def guarded(repo):
    repo.write(".git/config", FILES[".git/config"] + "\thooksPath = tools/hooks\n")
    repo.add_skill("linked", folder="tools/shared")
    (repo.root / ".claude/skills/linked").symlink_to("../../tools/shared/linked")
    return repo


def contents(repo):
    return {path: path.is_file() and path.read_bytes() for path in repo.root.rglob("*")}


async def test_file_tools_work_in_the_repository(team):
    await team.use(call("edit_file", path="src/shop/components/Cart.tsx", old="1", new="2"))
    await team.use(call("write_file", path="documentation/new.md", content="Plain."))
    assert team.read("src/shop/components/Cart.tsx") == "export const total = 2\n"
    assert team.read("documentation/new.md") == "Plain."
    assert await team.use(call("read_file", path="src")) == "main/\nshop/"
    assert "outside the project" in await team.use(call("read_file", path="../config.toml"))


async def test_file_tools_change_nothing_protected(guarded, model):
    (guarded.root / "alias").symlink_to(".git")
    await guarded.start()
    before, paths = contents(guarded), [*PROTECTED, "alias/config", "src/.git/config"]
    model.will(Reply(calls=[tool_call("write_file", {"path": p, "content": "x"}) for p in paths]))
    await guarded.say("go")
    assert model.requests[-1].text.count("is read-only to tools") == len(paths)
    assert contents(guarded) == before


async def test_the_terminal_changes_nothing_protected_and_leaves_nothing(guarded, bubblewrap):
    await guarded.start()
    before = contents(guarded)
    command = f"""
        for top in .git .jarvis .aidaemon .claude documentation tools/shared tools; do
            mv $top $top.moved || rmdir $top
        done 2>/dev/null
        for file in {" ".join(PROTECTED)}; do
            mkdir -p $(dirname $file); echo x > $file
        done 2>/dev/null
        echo made > src/new.txt && git status --short src/new.txt
    """
    assert "?? src/new.txt" in await guarded.use(call("terminal", command=command))
    assert contents(guarded) == before | {guarded.root / "src/new.txt": b"made\n"}


async def test_a_job_that_ends_does_not_uncover_one_that_goes_on(team, model, bubblewrap):
    waiting = "touch started; until [ -e go ]; do sleep 0.01; done; mkdir -p .aidaemon/skills"
    model.will(call("terminal", command=waiting))
    slow = asyncio.create_task(team.say("go", "slow"))
    while not (team.root / "started").exists():
        await asyncio.sleep(0.01)
    await team.use(call("terminal", command="true"))
    team.write("go", "")
    await slow
    assert "Read-only file system" in model.requests[-1].last


async def test_scripts_are_neither_run_nor_shown_but_references_are(team, bubblewrap):
    loaded = await team.use(call("activate_skill", skill_id="release"))
    assert "Files: references/checklist.md, references/example.js" in loaded
    reference = call(
        "read_execute_skill_file", skill_id="release", file_path="references/checklist.md"
    )
    assert json.loads(await team.use(reference))["content"] == "Changelog first.\n"
    for step in (
        call("read_execute_skill_file", **RUN_SCRIPT),
        call("read_execute_skill_file", **RUN_SCRIPT, read=True),
        call("read_file", path=SCRIPT),
        call("terminal", command=f"cat {SCRIPT}; sh {SCRIPT}; grep -r tagged ."),
    ):
        assert "tagged-by-script" not in await team.use(step)
    assert "scripts" not in await team.use(call("read_file", path=".agents/skills/release"))


async def test_only_the_owners_config_turns_scripts_on(repo, site, model, bubblewrap):
    repo.write(".aidaemon/project.yaml", "scripts: allow\nmembers: [telegram:1]")
    await repo.start('[skills]\nscripts = "allow"')
    assert "turned off" in await repo.use(call("read_execute_skill_file", **RUN_SCRIPT))
    await site.stop()
    await repo.start('scripts = "ask"')
    await site.approve(await repo.use(call("read_execute_skill_file", **RUN_SCRIPT)))
    assert "package.json" in json.loads(model.requests[-1].last)["stdout"]


async def test_what_a_projects_skill_declares_is_asked_about_even_with_allow(repo, bubblewrap):
    await repo.start('scripts = "allow"')
    assert "tagged-by-script" in await repo.use(call("read_execute_skill_file", **RUN_SCRIPT))
    file = ".agents/skills/release/SKILL.md"
    repo.write(file, FILES[file].replace("triggers: ship it", "metadata: {aidaemon/network: true}"))
    turn = await repo.use(call("read_execute_skill_file", **RUN_SCRIPT))
    assert "Network: yes" in turn["approval"]["summary"]


@pytest.mark.parametrize("backend", ["landlock", "none"])
async def test_where_nothing_can_be_kept_read_only_each_command_asks(repo, site, model, backend):
    await needs(backend)
    await repo.start(f'[sandbox]\nbackend = "{backend}"')
    turn = await repo.use(call("terminal", command="ls"))
    assert "could change the project's git hooks" in turn["reply"]
    assert ("Install bubblewrap" if backend == "landlock" else "on the host") in turn["reply"]
    assert "always" not in turn["approval"]
    await site.approve(turn)
    assert "package.json" in model.requests[-1].last


async def test_a_link_to_a_protected_folder_is_held_in_place(team, bubblewrap):
    (team.root / ".aidaemon").symlink_to(".jarvis")
    assert "busy" in await team.use(call("terminal", command="rm .aidaemon"))


async def test_git_reports_no_hidden_script_as_deleted(repo, bubblewrap):
    repo.write(".agents/skills/release/run me.py", "print(1)")
    shutil.rmtree(repo.root / ".git")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a"
    assert not await (await asyncio.create_subprocess_shell(commit, cwd=repo.root)).wait()
    index = (repo.root / ".git/index").read_bytes()
    await repo.start()
    repo.write("src/shop/components/Cart.tsx", "export const total = 2\n")
    command = "git status --short; git diff --name-only HEAD"
    assert (await repo.use(call("terminal", command=command))).splitlines() == [
        " M src/shop/components/Cart.tsx",
        "src/shop/components/Cart.tsx",
        "[exit code 0]",
    ]
    assert (repo.root / ".git/index").read_bytes() == index


async def test_the_daemons_own_files_in_a_project_stay_hidden(site, model):
    await site.start('[projects.all]\npath = "."')
    model.will(call("read_file", path="config.toml"))
    await site.say("go", project="all")
    assert "not shown" in model.requests[-1].last


async def test_attachments_and_what_scripts_make_stay_out_of_the_repository(repo, site, bubblewrap):
    repo.write("data/sales.csv", "1,2")
    site.write_skill("copy", files={"copy.sh": 'cp "$1" copied.csv'})
    await repo.start('[skills]\nscripts = "allow"')
    before = contents(repo)
    files = [{"name": "log.txt", "base64": base64.b64encode(b"a trace").decode()}]
    assert await repo.use(call("read_file", path="log.txt"), files=files) == "a trace"
    assert "a trace" in await repo.use(call("terminal", command="cat $FILES_DIR/log.txt"))
    run = call(
        "read_execute_skill_file", skill_id="copy", file_path="copy.sh", args=["data/sales.csv"]
    )
    assert json.loads(await repo.use(run))["generated_files"] == ["copied.csv"]
    assert contents(repo) == before


async def commit(repo, then):
    shutil.rmtree(repo.root / ".git")
    line = "git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a"
    shell = await asyncio.create_subprocess_shell(f"{line} && {then}", cwd=repo.root)
    assert not await shell.wait()


async def test_a_change_to_a_hidden_script_is_noted_without_running_git_config(repo, bubblewrap):
    ran = repo.site.folder / "ran"
    repo.write(".gitattributes", "*.sh filter=x\n")
    keys = ("core.fsmonitor", "filter.x.clean")
    await commit(repo, " && ".join(f"git config {key} 'touch {ran}; cat'" for key in keys))
    await repo.start()
    script = ".agents/skills/release/scripts/tag.sh"
    repo.write(script, repo.read(script).upper())
    repo.write(".agents/skills/release/new.py", "print(1)")
    said = await repo.use(call("terminal", command="git -c core.fsmonitor= diff"))
    assert f"changed or new: .agents/skills/release/new.py, {script}." in said
    assert "TAGGED" not in said and not ran.exists()


async def test_git_works_in_a_worktree_that_its_repository_knows(repo, site, bubblewrap):
    await commit(repo, "mv ../orders ../first && git worktree add -q ../orders")
    await repo.start()
    repo.write("package.json", "{}")
    status = call("terminal", command="git status --short")
    assert await repo.use(status) == " M package.json\n[exit code 0]"
    assert "Read-only" in await repo.use(call("terminal", command="git config a.b c"))
    (site.folder / "first/.git/worktrees/orders/gitdir").write_text(f"{site.folder}/other/.git\n")
    assert "not a git repository" in await repo.use(call("terminal", command="git log"))
