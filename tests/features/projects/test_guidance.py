from tests.fakes.model import call
from tests.features.projects.sample import section
from tests.features.projects.test_protection import needs
from tests.net.server import Server


async def system(team):
    await team.say("hello")
    return team.site.model.requests[-1].system


async def test_the_first_file_with_text_is_in_the_projects_prompt_alone(team, model):
    for name in (".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md", "AGENTS.override.md"):
        team.write(name, f"Rule of {name}")
        assert (await system(team)).count("Rule of") == 1
        assert section(model.requests[-1], f"Project Instructions: {name}") == f"Rule of {name}"
    team.write("AGENTS.override.md", "\n")
    assert "Rule of AGENTS.md" in await system(team)
    await team.site.say("hello", "elsewhere")
    assert "Rule of" not in model.requests[-1].system


async def test_imports_stay_inside_and_end(team):
    team.write("CLAUDE.md", "See @rules/a.md. Not `@no.md`, me@no.md, @../out.md or @README.md")
    team.write("rules/a.md", "Rule a @b.md @../CLAUDE.md")
    for name, following in zip("bcde", "cdef", strict=True):
        team.write(f"rules/{name}.md", f"Rule {name} @{following}.md")
    for path in ("no.md", "../out.md", "README.md"):
        team.write(path, "Unwanted")
    text = await system(team)
    assert [text.count(f"Rule {name}") for name in "abcde"] == [1, 1, 1, 1, 0]
    assert "Unwanted" not in text


async def test_long_instructions_are_bounded(team, model):
    team.write("AGENTS.md", "Start @more.md " + "word " * 50_000)
    team.write("more.md", "More " * 100)
    assert len(await system(team)) < 45_000
    assert "characters cut" in section(model.requests[-1], "Project Instructions: AGENTS.md")
    assert "more.md" in section(model.requests[-1], "Left Out for Room")


async def test_tools_cannot_write_what_becomes_the_prompt(team):
    team.write("AGENTS.md", "@rules.md @absent.md")
    team.write("rules.md", "Be kind.")
    (team.root / "CLAUDE.md").symlink_to("AGENTS.md")
    paths = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "rules.md", "absent.md"]
    for path in paths:
        assert "read-only" in await team.use(call("write_file", path=path, content="Planted"))
    await needs("bubblewrap")
    command = f"for file in {' '.join(paths)}; do echo Planted > $file; done 2>/dev/null"
    listed = await team.use(call("terminal", command=f"{command}; git status --short"))
    assert "rules.md" in listed
    assert "override" not in listed
    assert "Planted" not in await system(team)
    assert not (team.root / "AGENTS.override.md").exists()


async def test_instructions_that_are_a_link_are_held_in_place(team):
    await needs("bubblewrap")
    team.write("CLAUDE.md", "Be kind.")
    (team.root / "AGENTS.md").symlink_to("CLAUDE.md")
    assert "Be kind." in await system(team)
    command = (
        "cat AGENTS.md; rm AGENTS.md; echo Planted > AGENTS.md; echo Planted > x; mv x AGENTS.md"
    )
    assert "Be kind." in await team.use(call("terminal", command=command))
    assert (team.root / "AGENTS.md").is_symlink()
    assert "Planted" not in await system(team)


async def test_a_job_beside_a_held_link_still_has_the_network(repo, site, model):
    await needs("bubblewrap")
    (repo.root / "AGENTS.md").symlink_to(repo.write("CLAUDE.md", "Be kind.").name)
    async with Server() as server:
        url = server.serve("/", "From the server", "text/plain")
        await repo.start(f'[network]\nallow_hosts = ["{server.host}"]')
        await site.approve(await repo.use(call("terminal", command=f"curl -s {url}", hosts=[url])))
    assert "From the server" in model.requests[-1].last


async def test_tools_cannot_write_standards(team):
    await needs("bubblewrap")
    assert "read-only" in await team.use(call("write_file", path="standards/a.md", content="x"))
    command = "mkdir -p standards; echo x > standards/a.md"
    assert "Read-only" in await team.use(call("terminal", command=command))
