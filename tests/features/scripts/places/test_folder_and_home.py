import pytest

from tests.fakes.model import call
from tests.harness import CHAT_TOKEN

ALLOW = '[skills]\nscripts = "allow"\n'
KEEP = {"keep.sh": 'echo "$1" >> ~/notes; cat ~/notes; echo "$HOME" >&2', "cat.sh": 'cat "$1"'}


async def test_a_command_has_the_active_skills_folder_and_modules(site, owner, backend):
    files = {
        "core/shapes.py": "sides = 4",
        "scripts/run.py": "from core.shapes import *; print(sides)",
    }
    site.write_skill("kit", files=files | {"scripts/hi.sh": "echo hi"})
    await site.start(backend)
    code = "from core.shapes import sides; print(sides); import aiohttp"
    said = await owner.sh(f"python -c '{code}'; touch $SKILL_DIR/x")
    assert said.startswith("4\n")
    assert "No module named 'aiohttp'" in said
    assert not (site.library / "kit/x").exists()
    assert "skill kit?" in owner.asked[0]
    for command in (
        "python scripts/run.py",
        "true && python3 -u './scripts/run.py'",
        "python /skills/kit/scripts/run.py",
        "python ~/.claude/skills/kit/scripts/run.py",
        "uv run scripts/run.py",
        "python -m scripts.run",
    ):
        assert (await owner.sh(command)).startswith("4\n[exit code 0]"), command
        assert not owner.asked
    assert await owner.sh("./scripts/hi.sh") == "hi\n[exit code 0]"
    own = "mkdir scripts; echo 'print(5)' > scripts/run.py; python scripts/run.py"
    assert await owner.sh(own) == await owner.sh("python scripts/run.py") == "5\n[exit code 0]"


async def test_the_default_skill_is_the_one_active_or_just_loaded(site, owner, model):
    for name in ("kit", "other"):
        site.write_skill(name, files={"name.txt": name})
    await site.start()
    show = "cat $SKILL_DIR/name.txt"
    said = await owner.sh(show, text="$kit $other")
    assert "several are active" in said
    assert "kit, other, or none" in await owner.sh("echo a > ~/notes", text="$kit $other")
    assert "kit, other, or none" in await owner.use("install_packages", "$kit $other", pip=["a"])
    assert (await owner.sh(show, text="$kit $other", skill="other")).startswith("other")
    assert "No such file" in await owner.sh(show, skill="none")
    model.will(call("activate_skill", skill_id="other"), call("terminal", command=show))
    await site.say("go", "fresh")
    assert model.requests[-1].last.startswith("other")


async def test_with_scripts_off_a_command_does_not_see_them(site, owner):
    site.write_skill("kit", files={"a.sh": "echo ran"})
    await site.start('[skills]\nscripts = "off"')
    assert "No such file" in await owner.sh(f"sh a.sh || sh {site.library}/kit/a.sh")
    assert "turned off" in await owner.sh("sh a.sh", skill="kit")


async def test_home_lasts_and_is_shared_by_scripts_and_commands(site, owner, backend):
    site.write_skill("kit", files=KEEP)
    await site.start(ALLOW + backend)
    await owner.script("keep.sh", "one")
    await site.restart()
    assert (await owner.sh("cat ~/notes", conversation="later")).startswith("one\n")


async def test_no_skill_and_no_person_reads_anothers_home(site, owner, model, backend):
    for name in ("kit", "other"):
        site.write_skill(name, files=KEEP)
    await site.start(ALLOW + backend)
    notes = (await owner.script("keep.sh", "private"))["stderr"].strip() + "/notes"
    assert (await owner.script("cat.sh", notes))["stdout"] == "private\n"
    assert (await owner.script("keep.sh", "own", skill_id="other"))["stdout"] == "own\n"
    assert (await owner.script("cat.sh", notes, skill_id="other"))["stdout"] == ""
    assert "private\n" not in await owner.sh(f"cat {notes}", skill="none")
    for path, argument, status in (("keep.sh", "member", "success"), ("cat.sh", notes, "error")):
        model.will(call("read_execute_skill_file", skill_id="kit", file_path=path, args=[argument]))
        body = {"messages": [{"role": "user", "content": "go"}], "user": "member"}
        await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
        assert f'"status": "{status}"' in model.requests[-1].last
        assert "private\\n" not in model.requests[-1].last


async def test_granted_paths_are_in_its_home_and_no_others(site, owner, home, backend):
    for path in ("photos/2026/cat", "my/deep/notes/old", "diary"):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(path)
    granted = "aidaemon/read: ~/photos, ~/photos/2026\n  aidaemon/write: ~/my/deep/notes"
    site.write_skill("kit", header=f"metadata:\n  {granted}")
    await site.start(ALLOW + backend)
    read = "cat ~/photos/2026/cat ~/photos/../diary ~/diary"
    said = await owner.sh(f"{read}; touch ~/photos/new ~/my/deep/notes/new")
    assert said.startswith("photos/2026/cat\n[stderr]")
    assert [path.parent.name for path in home.rglob("new")] == ["notes"]


async def test_a_plugins_script_runs_by_its_token(site, owner, backend):
    files = {".claude-plugin/plugin.json": "{}", "scripts/hi.sh": "echo hi"}
    step = "sh ${CLAUDE_PLUGIN_ROOT}/scripts/hi.sh"
    files["skills/kit/SKILL.md"] = f"---\nname: kit\ndescription: Greets\n---\n{step}"
    (site.write_skill("plugin", files=files) / "SKILL.md").unlink()
    await site.start(backend)
    assert await owner.sh(step) == "hi\n[exit code 0]"
    shown = site.model.requests[-1].system.partition("Active Skill: kit\n")[2].splitlines()[0]
    assert await owner.sh(shown) == "hi\n[exit code 0]"


async def test_a_link_left_in_home_leads_the_daemon_nowhere(site, owner, home):
    (home / "photos/2026").mkdir(parents=True)
    (home / "elsewhere").mkdir()
    site.write_skill("kit", header="metadata:\n  aidaemon/read: ~/photos/2026")
    await site.start(ALLOW)
    assert "exit code 0" in await owner.sh(
        f"ls ~/photos/2026/ && rm -r ~/photos && ln -s {home}/elsewhere ~/photos"
    )
    await owner.sh("true")
    assert list((home / "elsewhere").iterdir()) == []


@pytest.mark.parametrize(
    ("source", "more", "sent"),
    [
        ("mkdir tmp; touch out.pdf tmp/a.png run.log page_tmp.json", {}, ["out.pdf"]),
        ("touch template.docx", {}, ["template.docx"]),
        ("touch fields.json", {"send": False}, []),
        ("touch half.pdf; false", {}, []),
        ("mkdir doc; for n in $(seq 30); do touch doc/$n.xml; done", {}, []),
    ],
)
async def test_scratch_files_are_not_sent(site, owner, source, more, sent):
    site.write_skill("kit", files={"a.sh": source})
    await site.start(ALLOW)
    result = await owner.script("a.sh", **more)
    assert [file["filename"] for file in owner.turn["artifacts"]] == sent
    assert ("send_file" in str(result.get("notes"))) == (result["generated_files"] != sent)


async def test_a_scripts_file_that_the_model_sends_too_arrives_once(site, model):
    site.write_skill("kit", files={"a.sh": "echo a > out.txt"})
    await site.start(ALLOW)
    run = call("read_execute_skill_file", skill_id="kit", file_path="a.sh")
    model.will(run, call("send_file", path="out.txt"))
    assert len((await site.say("go"))["artifacts"]) == 1


async def test_a_namesake_inherits_nothing(site, owner, index, serve):
    server = await serve()
    index.wheel("outer")
    site.write_skill("kit")
    await site.start('[network]\nallow_hosts = ["127.0.0.1"]')
    await owner.sh("pip install outer; echo token > ~/token")
    await owner.sh("true", hosts=[server.name], always=True)
    await site.operation("skills.remove", name="kit")
    site.write_skill("kit", "Another.")
    said = await owner.sh(f"cat ~/token; python -c 'import outer'; curl -s {server.url}")
    assert ("No such file" in said, "No module" in said, server.seen) == (True, True, [])
    assert len(list(site.state.glob("removed-skills/*/*/token"))) == 1


async def test_a_skills_env_file_is_for_its_scripts_alone(site, owner):
    show = "cat $SKILL_DIR/.env"
    site.write_skill("kit", files={".env": "KEY=private", "a.sh": show})
    await site.start(ALLOW)
    assert (await owner.script("a.sh"))["stdout"] == "KEY=private"
    assert "private" not in await owner.sh(f"{show}; sh $SKILL_DIR/a.sh")
