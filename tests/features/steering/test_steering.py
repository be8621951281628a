"""Search, modes, pins, feedback and lint, through the daemon."""

import json

import pytest
import skills_ref

from tests.fakes.model import Failure, Gate, call

KILN = "my pottery glaze cracked in the kiln"


@pytest.fixture
def studio(site):
    for name, description in {
        "glazing": "Diagnoses pottery glaze faults after kiln firing: cracked, crawling, pinholes",
        "firing": "Plans kiln firing schedules and temperatures for pottery",
        "throwing": "Teaches centring clay on the pottery wheel",
        "taxes": "Prepares a yearly income tax return",
    }.items():
        site.write_skill(name, description=description)
    return site


def offered(seen):
    return seen.system.partition("## Also Relevant")[2]


async def test_search_finds_a_skill_with_no_trigger_and_max_active_caps_it(studio, model):
    await studio.start("[skills]\nmax_active = 1")
    turn = await studio.say(KILN)
    assert len(model.fast_requests) == 1
    assert [skill["name"] for skill in turn["skills"]] == ["glazing"]
    assert "- firing" in offered(model.requests[0])
    assert "firing" in (await studio.reply("/why")).partition("Near misses")[2]


async def test_the_fast_model_may_pick_none(studio, model):
    await studio.start()
    model.fast_will('{"skills": []}')
    assert (await studio.say(KILN))["skills"] == []
    assert "- glazing" in offered(model.requests[0])


@pytest.mark.parametrize("setting", ["", "[skills]\nconfirm = false"])
async def test_unconfirmed_a_clear_winner_goes_in_and_the_rest_are_offered(studio, model, setting):
    await studio.start(setting)
    model.fast_will(Failure(500))
    await studio.say(KILN)
    assert model.requests[0].active == ["glazing"]
    assert "- firing" in offered(model.requests[0])


async def test_small_talk_follow_ups_and_names_cost_no_confirmation(studio, model):
    await studio.start()
    for text in ("hi, how are you?", f"$glazing {KILN}", "yes, go on", "why is the glaze cracked?"):
        await studio.say(text)
    assert model.fast_requests == []
    assert model.requests[-1].active == ["glazing"]


async def test_modes_pins_and_blocks(studio, model):
    async def active_after(*commands, text="hello", conversation="main"):
        for command in commands:
            assert (await studio.say(command, conversation))["status"] == "done"
        await studio.say(f"/new {text}", conversation)
        return model.requests[-1].active

    await studio.start("[skills]\nmax_active = 1")
    assert await active_after("/pin taxes") == ["taxes"]
    assert await active_after(conversation="other") == []
    assert await active_after("/unpin taxes", "/mode firing always") == ["firing"]
    await studio.restart()
    assert await active_after(conversation="other") == ["firing"]
    assert await active_after("/block firing", "/block code review", text="a PR") == []
    assert await active_after(text="$firing") == ["firing"]
    assert "glazing" not in await active_after("/mode glazing manual", text=KILN)
    assert "- glazing" not in model.requests[-1].system
    assert await active_after("/mode taxes off", text="$taxes") == []


async def test_it_learns_from_choices_and_not_from_its_guesses(studio, model):
    async def learnt():
        rows = await studio.operation("routing.list_examples")
        return [(row["skill"], row["cause"], row["text"]) for row in rows]

    await studio.start("[skills]\nmax_active = 1")
    await studio.say(KILN)
    assert await learnt() == []
    await studio.say("/good")
    await studio.say("$taxes где моя декларация", "b")
    model.will(call("activate_skill", skill_id="throwing"))
    await studio.say("wobbly bowls", "c")
    await studio.say("/status", "c")
    await studio.say("/skill taxes", "f")
    await studio.say("hello", "f")
    assert await learnt() == [
        ("glazing", "approved", KILN),
        ("taxes", "named", "где моя декларация"),
        ("throwing", "loaded", "wobbly bowls"),
    ]
    assert (await studio.say("нужна декларация", "d"))["skills"][0]["name"] == "taxes"
    assert await studio.reply("/examples forget taxes") == "Forgot 1 example."
    assert (await studio.say("нужна декларация", "e"))["skills"] == []


async def test_wrong_skill_changes_the_next_ranking(studio, model):
    await studio.start("[skills]\nmax_active = 1")
    await studio.say(KILN)
    assert "firing does fit" in await studio.reply("/wrong firing")
    assert (await studio.operation("routing.route", text=KILN))["ranking"][0]["name"] == "firing"


async def test_route_needs_no_daemon_and_no_model(studio, model):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in (KILN, "hello"))
    result = await studio.cli("skills", "route", "--jsonl", "--limit", 2, stdin=lines)
    kiln, hello = map(json.loads, result.out.splitlines())
    assert kiln["ranking"] == ["glazing", "firing"]
    assert ("glazing" in kiln["candidates"], hello["candidates"]) == (True, [])
    assert 'its trigger "PR"' in (await studio.cli("skills", "route", "see this PR")).out
    assert model.requests == model.fast_requests == []


async def test_lint_agrees_with_the_reference_and_finds_routing_faults(site):
    good = "Converts ledger exports into quarterly revenue reports"
    for name, description, header in [
        ("fine", "Drafts wedding speeches from anecdotes", ""),
        ("Upper", "Tunes bicycle gears and brakes", ""),
        ("extra", "Bakes sourdough bread overnight", "triggers: crumb"),
        ("flow", "Repairs vintage radios safely", "allowed-tools: [a, b]"),
        ("long", "word " * 300, ""),
        ("vague", "Helps with various tasks", "metadata:\n  triggers: check"),
        ("twin-a", good, ""),
        ("twin-b", f"{good} quickly", ""),
    ]:
        site.write_skill(name, description=description, header=header)
    result = await site.cli("skills", "lint", "--json")
    found = {(finding["skill"], finding["rule"]) for finding in result.json}
    invalid = {folder.name for folder in site.library.iterdir() if skills_ref.validate(folder)}
    assert {name for name, rule in found if rule == "specification"} == invalid
    assert invalid == {"Upper", "extra", "flow", "long"}
    assert {("vague", "vague"), ("vague", "trigger"), ("twin-a", "competes")} <= found
    assert result.code == 1
    alone = await site.cli("skills", "lint", site.library / "fine")
    assert (alone.code, alone.out) == (0, "")


async def test_the_shipped_skills_pass_the_lint(site):
    assert "devops" in (await site.cli("skills", "list")).out.lower()
    assert (await site.cli("skills", "lint", "--json")).json == []


async def test_doctor_reports_confirmation_timeouts(site, model):
    model.fast_will(Gate())
    await site.start("[skills]\nconfirm_timeout_secs = 0.2")
    await site.say("please review this PR")
    assert "timed out in 1 of the last 1 call" in (await site.cli("doctor")).out


async def test_a_number_in_a_skills_name_is_no_reason_to_ask(site, model):
    site.write_skill("owasp-top-10", description="Audits web applications for vulnerabilities")
    await site.start()
    await site.say("How many kilometres are there in 10 nautical miles?")
    assert model.fast_requests == []
