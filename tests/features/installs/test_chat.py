import re

import pytest

from tests.fakes.model import call
from tests.features.installs.publishing import DECODED_COMMAND, contents, skill, zipped
from tests.harness import CHAT_TOKEN

V1 = {"SKILL.md": skill("brew", "Steep for three minutes.", "triggers: tea")}
V2 = {"SKILL.md": skill("brew", "Steep for five minutes.", "triggers: tea")}


def manage(action, **arguments):
    return call("manage_skills", action=action, **arguments)


async def test_browse_install_use_update_and_roll_back(site, web, configure, model):
    configure(web.discovery(brew=V1))
    await site.start()
    model.will(manage("browse", query="brew"), manage("install", name="brew"))
    turn = await site.say("get me a brewing skill")
    assert f"publisher: {web.host}" in model.requests[1].last
    assert re.search(r"(?s)Hash: [0-9a-f]{64}.*three minutes", turn["approval"]["summary"])

    # What was shown is installed, whatever is served by then.
    web.discovery(brew=V2)
    await site.restart()
    assert (await site.approve(turn))["status"] == "done"
    await site.say("some tea", "first")
    assert "three minutes" in model.requests[-1].system

    model.will(manage("update", name="brew"))
    turn = await site.say("update it")
    assert "+Steep for five minutes." in turn["approval"]["summary"]
    await site.approve(turn)
    await site.say("some tea", "second")
    assert "five minutes" in model.requests[-1].system

    model.will(manage("rollback", name="brew"))
    await site.approve(await site.say("undo that"))
    assert contents(site.library / "brew") == V1


async def test_a_composed_url_is_approved_before_it_is_downloaded(site, web, configure, model):
    configure(web.discovery())
    await site.start()
    url = web.serve("/brew.md", V1["SKILL.md"])
    model.will(manage("browse"), manage("add", url=url))
    turn = await site.say("find something")
    assert "the model composed" in turn["approval"]["summary"]
    assert "/brew.md" not in web.paths
    turn = await site.approve(turn)
    assert "Install this skill?" in turn["approval"]["summary"]
    await site.approve(turn, False)
    assert not site.library.exists()


async def test_only_the_owners_own_words_override_a_block(site, web, configure, model):
    await site.start()
    url = web.serve("/brew.md", skill("brew", DECODED_COMMAND))
    for text in (f"add {url}", "yes, install it anyway"):
        model.will(manage("add", url=url))
        assert (await site.say(text))["status"] == "done"
        assert "Blocked, and not installed" in model.requests[-1].last
    model.will(manage("add", url=url))
    turn = await site.say(re.search(r"override \w{12}", model.requests[-1].last)[0])
    assert "overriding the findings" in turn["approval"]["summary"]
    await site.approve(turn)
    assert model.requests[-1].last == "Installed brew, version 1."


async def test_the_model_cannot_add_a_local_path(daemon, model, home):
    (home / "brew.md").write_text(V1["SKILL.md"])
    model.will(manage("add", url=str(home / "brew.md")))
    await daemon.say("add it")
    assert "only on the command line" in model.requests[-1].last


@pytest.mark.parametrize("action", ["add", "browse"])
async def test_a_member_reaches_no_source(site, web, configure, model, action):
    configure(web.discovery(brew=V1))
    await site.start()
    model.will(manage(action, url=web.url("/brew.md")))
    body = {"messages": [{"role": "user", "content": "do it"}]}
    await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert "Only an owner" in model.requests[-1].last
    assert web.requests == []


async def test_a_scripts_approval_shows_the_hash_of_the_review(site, web, configure, model):
    configure(extra='[sandbox]\nbackend = "none"')
    await site.start()
    url = web.serve("/brew.zip", zipped(V1 | {"go.sh": "echo one\n", "data/thé.txt": "Green"}))
    model.will(manage("add", url=url))
    review = await site.say(f"add {url}")
    await site.approve(review)

    async def asked_about():
        model.will(call("read_execute_skill_file", skill_id="brew", file_path="go.sh"))
        await site.approve(turn := await site.say("run it"), False)
        return re.search(r"\(hash (\w{12})\)", turn["approval"]["summary"])[1]

    assert f"Hash: {await asked_about()}" in review["approval"]["summary"]
    (site.library / "brew/go.sh").write_text("echo two\n")
    assert f"Hash: {await asked_about()}" not in review["approval"]["summary"]


async def test_a_changed_byte_is_asked_about_even_when_scripts_are_allowed(
    site, web, configure, model
):
    # Nothing runs here, and a busy machine can fail the sandbox's probe, which precedes a question.
    configure(extra='scripts = "allow"\n[sandbox]\nbackend = "none"')
    await site.start()
    url = web.serve("/brew.zip", zipped(V1 | {"go.sh": "echo one\n"}))
    model.will(manage("add", url=url))
    await site.approve(await site.say(f"add {url}"))
    (site.library / "brew/go.sh").write_text("echo ono\n")
    model.will(call("read_execute_skill_file", skill_id="brew", file_path="go.sh"))
    assert "go.sh (changed)" in (await site.say("run it"))["approval"]["summary"]

    # Without the pins, nothing says that the script is unchanged.
    (site.library / "skills.lock.json").write_text("{")
    model.will(call("read_execute_skill_file", skill_id="brew", file_path="go.sh"))
    await site.say("run it", "second")
    assert "not a valid lockfile" in model.requests[-1].last
