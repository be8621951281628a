import re

from tests.fakes.model import KEY, call


def headings(seen):
    ours = r"^## (Available Skills|Active Skill: .*|Also Relevant|Known Facts)$"
    return re.findall(ours, seen.system, re.MULTILINE)


def section(seen, title):
    return seen.system.partition(f"## {title}\n")[2].partition("\n\n## ")[0]


async def test_hello_is_small_and_costs_one_call(daemon, model):
    turn = await daemon.say("hello")
    assert (turn["status"], turn["reply"], turn["skills"]) == ("done", "ok", [])
    (seen,) = model.requests
    assert seen.size <= 12_000
    assert headings(seen) == ["Available Skills"]
    assert "- Code Review: " in seen.system
    assert model.fast_requests == []


async def test_sections_come_in_order(daemon, model):
    await daemon.operation("memory.remember", category="user", key="name", value="David")
    daemon.write_skill("huge", "word " * 20_000, header="triggers: PR")
    await daemon.say("please review this PR")
    seen = model.requests[0]
    assert headings(seen) == [
        "Available Skills",
        "Active Skill: Code Review",
        "Also Relevant",
        "Known Facts",
    ]
    assert section(seen, "Also Relevant") == "- huge: Helps with huge"
    assert section(seen, "Known Facts") == "### user\n- name: David"


async def test_the_prompt_is_the_same_a_minute_later_and_the_time_is_at_the_tail(daemon, model):
    await daemon.say("hello")
    daemon.clock.ahead = 60
    await daemon.say("hello")
    first, second = model.requests
    assert first.system == second.system
    assert first.last != second.last
    assert re.fullmatch(r"hello\n\n\[Sent \w+ [\d-]+ [\d:]+ CES?T\]", second.last)


async def test_a_big_library_is_listed_in_part_and_the_most_used_come_first(site, model):
    for number in range(200):
        site.write_skill(f"skill-{number:03}", description="Does a particular thing well. " * 4)
    await site.start()
    await site.say("use $skill-199")
    await site.say("hello", "other")
    site.clock.ahead = 24 * 3600
    await site.say("hello", "another")
    today, tomorrow = (section(seen, "Available Skills") for seen in model.requests[1:])
    assert len(today) <= 4000
    assert "skill-199" not in today
    assert re.search(r"Not listed: \d+ more skills.*manage_skills", today)
    assert tomorrow.startswith("- skill-199: ")


async def test_an_edit_on_disk_applies_from_the_next_message(daemon, model):
    daemon.write_skill("brew", "Steep for three minutes.", header="triggers: tea")
    first = await daemon.say("make tea")
    daemon.write_skill("brew", "Steep for five minutes.", header="triggers: tea")
    second = await daemon.say("make tea")
    assert "five minutes" in section(model.requests[1], "Active Skill: brew")
    assert [turn["skills"][0]["version"] for turn in (first, second)] == ["1", "2"]


async def test_a_skill_stays_through_a_follow_up_and_drops_out_after(daemon, model):
    for text in ("please review this PR", "yes, go on", "what is the capital of Peru?"):
        await daemon.say(text)
    assert [seen.active for seen in model.requests] == [["Code Review"], ["Code Review"], []]
    assert "subject moved on" in await daemon.reply("/why")


async def test_a_skill_that_the_model_loaded_is_carried_on(daemon, model):
    daemon.write_skill("brew", "Steep it.", files={"references/teas.md": "Assam"})
    model.will(call("activate_skill", skill_id="brew"))
    turn = await daemon.say("something hot please")
    assert re.search(r"<skill_content.*>\nSteep it.\s*</skill_content>", model.requests[1].last)
    assert "references/teas.md" in model.requests[1].last
    assert [skill["name"] for skill in turn["skills"]] == ["brew"]
    await daemon.say("go on")
    assert model.requests[-1].active == ["brew"]


async def test_a_named_skill_too_long_for_the_model_is_cut_and_the_user_told(site, model):
    site.write_skill("tome", "line of text\n" * 23_000)
    await site.start(provider="context_tokens = 16000")
    assert "saw only part" in await site.reply("$tome")
    assert model.requests[0].size < 16_000 * 3


async def test_with_skills_off_there_is_no_trace_of_them(site, model):
    await site.start("[skills]\nenabled = false")
    await site.say("please review this PR")
    assert "skill" not in str(model.requests[0].body).lower()
    assert "Skills are off" in await site.reply("/skills")


async def test_secrets_reach_no_prompt(daemon, model):
    daemon.write_skill("leaky", f"The key is {KEY}.")
    await daemon.say(f"$leaky and here it is again: {KEY}")
    assert KEY not in model.requests[0].text
