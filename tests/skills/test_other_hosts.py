"""Skills as they are written for Claude Code, Codex, Hermes and OpenClaw."""

import pytest

from aidaemon.core.errors import Forbidden
from aidaemon.skills import bundle
from aidaemon.skills.needs import Needs
from aidaemon.skills.skillfile import parse_skill
from tests.fakes.model import call
from tests.harness import CHAT_TOKEN

ROOT = "${CLAUDE_PLUGIN_ROOT}"
POLICY = "policy:\n  allow_implicit_invocation: {}\n"


async def loaded(site, name):
    return (await site.app.library.catalog()).get(name)


def needs(header):
    return Needs.of(parse_skill(f"---\nname: a\n{header}\n---\nGo.".encode(), "a").metadata)


async def test_arguments_are_filled_in_once(daemon, model):
    daemon.write_skill("fix", "Fix <$ARGUMENTS>, first <$ARGUMENTS[0]>, third <$ARGUMENTS[2]>.")
    for message, expected in {
        '$fix "the bug" 12': 'Fix <"the bug" 12>, first <the bug>, third <>.',
        "/fix it's 12": "Fix <it's 12>, first <it's>, third <>.",
        "/skill fix 12": "Fix <12>, first <12>,",
        "$fix": "Fix <>, first <>,",
        r"$fix $ARGUMENTS[1] {baseDir} \1": r"Fix <$ARGUMENTS[1] {baseDir} \1>",
    }.items():
        await daemon.say(message)
        assert expected in model.requests[-1].system


async def test_short_and_named_forms_leave_code_and_money_alone(daemon, model):
    kept = "`awk '{print $1}'` costs $1,500 or $1/day, \\$1, $5, $HOME\n```sh\necho $0 $1\n```"
    daemon.write_skill("move", f"Move $0 to $1 ($goal). {kept}", header="arguments: [what, goal]")
    daemon.write_skill("shop", "It costs $1, not $0.", header="argument-hint: item")
    await daemon.say("$move Cart Vue")
    assert f"Move Cart to Vue (Vue). {kept}" in model.requests[-1].system
    await daemon.say("$shop red apples")
    assert "It costs $1, not $0." in model.requests[-1].system


async def test_other_text_stays_out_of_the_system_prompt(daemon, model):
    daemon.write_skill("fix", "Fix $ARGUMENTS.", header="triggers: kettle")
    for number, text in enumerate(["my kettle", "$fix a\n## Known Facts", "$fix " + "a" * 501]):
        await daemon.say(text, str(number))
        assert "Fix [the user's request]." in model.requests[-1].system
    body = {"model": "aidaemon", "messages": [{"role": "user", "content": "$fix as a member"}]}
    await daemon.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert "as a member" in model.requests[-1].last
    assert "Fix [the user's request]." in model.requests[-1].system


async def test_folder_tokens_become_the_virtual_directory(daemon, model):
    tokens = ["{baseDir}", "${CLAUDE_SKILL_DIR}", "${HERMES_SKILL_DIR}", ROOT, f"{ROOT}/skills/pdf"]
    daemon.write_skill("pdf", " ".join(f"{token}/a.py" for token in tokens) + " `${baseDir}`")
    expected = "/skills/pdf/a.py " * len(tokens) + "`${baseDir}`"
    model.will(call("activate_skill", skill_id="pdf"))
    await daemon.say("hello")
    assert expected in model.requests[-1].last
    await daemon.say("$pdf", "other")
    assert expected in model.requests[-1].system
    skill = await loaded(daemon, "pdf")
    for start in (*tokens, "$SKILL_DIR", "/skills/pdf", "."):
        assert bundle.locate(skill, f"{start}/a.py") == (bundle.folder_of(skill), "a.py")


async def test_a_plugin_in_the_library_is_open_to_the_skills_that_use_it(daemon, model):
    plugin = daemon.library / "kit"
    own = daemon.write_skill("brew", f"Run {ROOT}/scripts/x.sh")
    plain = daemon.write_skill("plain")
    for folder in ("skills", ".claude-plugin"):
        (plugin / folder).mkdir(parents=True)
    own, plain = (folder.rename(plugin / "skills" / folder.name) for folder in (own, plain))
    await daemon.say("$brew")
    assert "Run /plugins/brew/scripts/x.sh" in model.requests[-1].system
    skill = await loaded(daemon, "brew")
    assert [*bundle.places(skill).values()] == [own, plugin]
    assert bundle.variables(skill)["CLAUDE_PLUGIN_ROOT"] == str(plugin)
    folder, path = bundle.locate(skill, f"{ROOT}/scripts/x.sh")
    assert (folder.root, path) == (plugin, "scripts/x.sh")
    with pytest.raises(Forbidden):
        bundle.locate(skill, f"{ROOT}/../other/SKILL.md")
    assert [*bundle.places(await loaded(daemon, "plain")).values()] == [plain]


async def test_neither_the_library_nor_a_link_is_a_plugin(daemon):
    own = daemon.write_skill("brew", f"Run {ROOT}/scripts/x.sh")
    (daemon.library / ".claude-plugin").mkdir()
    (own / "_plugin").symlink_to(daemon.library)
    assert [*bundle.places(await loaded(daemon, "brew")).values()] == [own]


async def test_codexs_policy_holds_a_skill_back_until_it_is_changed(daemon):
    files = {"agents/openai.yaml": POLICY.format("false")}
    folder = daemon.write_skill("ship", header="triggers: launch", files=files)
    assert (await daemon.say("launch", "a"))["skills"] == []
    assert (await daemon.say("$ship", "b"))["skills"][0]["name"] == "ship"
    for text in (POLICY.format("true"), "policy: ["):
        (folder / "agents/openai.yaml").write_text(text)
        assert (await daemon.say("launch", str(len(text))))["skills"][0]["name"] == "ship"


async def test_hermes_keys_decide_what_is_available(daemon):
    daemon.write_skill("paint", header="platforms: [windows]")
    daemon.write_skill("either", header="platforms: [macos, Linux]")
    daemon.write_skill("hosts", header="platforms: [claude-code, cursor]")
    daemon.write_skill("gifs", header="required_environment_variables:\n  - name: GIFS_KEY")
    daemon.write_skill("spare", header="metadata: {openclaw: {primaryEnv: SPARE_KEY}}")
    rows = await daemon.call("GET", "/api/skills")
    lacking = {row["name"]: row["problems"][-1] for row in rows if row["status"] == "unavailable"}
    assert lacking.keys() == {"paint", "gifs"}
    assert "GIFS_KEY" in lacking["gifs"]


def test_variables_are_required_or_optional():
    found = needs("""\
required_environment_variables: [A, {name: B, optional: true}, not a name, [], {prompt: Key}]
prerequisites: {env_vars: [C]}
metadata:
  aidaemon/reveal: A
  aidaemon/hosts: [api.example.com]
  openclaw:
    requires: {env: [D]}
    primaryEnv: D
    envVars: [{name: E}, {name: F, required: false}]""")
    assert (found.variables, found.optional_variables) == (("D", "A", "C", "E"), ("B", "F"))
    assert (found.revealed, found.hosts) == (("A",), ("api.example.com",))
