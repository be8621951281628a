import pytest

from tests.fakes.model import call


async def test_commands_call_no_model_and_stay_out_of_history(daemon, model):
    listed = await daemon.reply("/help")
    for name in ("new", "stop", "why", "skills", "facts", "model", "cost", "status"):
        assert f"`/{name}" in listed
        assert (await daemon.say(f"!{name.upper()}"))["status"] == "done"
    await daemon.say("hello")
    assert [len(seen.messages) for seen in model.requests] == [2]


async def test_why_explains_skills_tools_and_tokens(daemon, model):
    daemon.write_skill("publicity", header="triggers: PR")
    model.fast_will('{"skills": ["Code Review"]}')
    model.will(call("search_history", query="x"))
    turn = await daemon.say("please review this PR")
    why = await daemon.reply("/why")
    active, _, left_out = why.partition("**Left out**")
    assert "Code Review (version " in active
    assert '"PR", "review", and the fast model confirmed it' in active
    assert "publicity" in left_out
    assert "search_history worked" in why
    assert "100 tokens in, 10 out" in why
    trace = (await daemon.turn(turn))["trace"]
    assert [made["purpose"] for made in trace["model_calls"]] == ["confirm", "answer", "answer"]


async def test_new_drops_history_and_skills(daemon, model):
    await daemon.say("please review this PR")
    await daemon.say("/new")
    await daemon.say("go on")
    assert (len(model.requests[-1].messages), model.requests[-1].active) == (2, [])


@pytest.mark.parametrize(
    "said",
    [
        ["/skill code review", "look"],
        ["/skill Code Review look"],
        ["/code-review"],
        ["!skill code-review x"],
    ],
)
async def test_a_skill_is_chosen_by_command(daemon, model, said):
    for text in said:
        await daemon.say(text)
    assert [seen.active for seen in model.requests] == [["Code Review"]]
    assert model.fast_requests == []


async def test_a_slip_is_corrected_but_a_path_is_a_message(daemon):
    assert "Did you mean /help?" in await daemon.reply("/hlep")
    assert "Did you mean devops?" in await daemon.reply("/skill devosp")
    assert "Did you mean /approve?" in await daemon.reply("/aprove abc")
    for text in ("/new hello", "/etc/hosts", "/tmp is full", "!important"):
        assert await daemon.reply(text) == "ok"


async def test_skills_shows_a_broken_file_and_why(daemon):
    (daemon.write_skill("bad") / "SKILL.md").write_text("---\nname: bad\n")
    assert "bad/SKILL.md" in (await daemon.reply("/skills")).splitlines()[0]


async def test_the_model_is_changed_for_one_conversation(daemon, model):
    for text, conversation in [
        ("/model other", "a"),
        ("hi", "a"),
        ("hi", "b"),
        ("/model default", "a"),
        ("hi", "a"),
    ]:
        await daemon.say(text, conversation)
    assert [seen.body["model"] for seen in model.requests] == ["other", "big", "big"]


async def test_the_daily_cap_outlives_a_restart_and_resets(site, model):
    await site.start(provider="daily_token_limit = 200")
    await site.say("one")
    await site.say("two")
    await site.restart()
    assert "daily limit" in await site.reply("three")
    assert "**Today**: 220 tokens" in await site.reply("/cost")
    site.clock.ahead = 25 * 3600
    assert await site.reply("four") == "ok"
