from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from aidaemon.routing.candidates import MAX_TRIGGERED, Query
from aidaemon.routing.followups import Exchange
from aidaemon.routing.router import ACTIVE_CHARS
from tests.fakes.model import Failure, Gate
from tests.harness import opened

SKILLS = {
    "art": "triggers: art, hack",
    "cpp": "triggers: C++",
    "c": "triggers: C",
    "dotenv": "triggers: .env",
    "ship": "triggers: /launch",
    "french": "triggers: révision",
    "russian": "triggers: ревью",
    "chinese": "triggers: 代码审查",
    "meetings": 'description: Use for a "team sync" or when asked "what is it"',
    "foo": "triggers: fooish\ndisable-model-invocation: true",
    "ёлка": "description: A tree",
}
REVIEWED = Exchange("please review this PR", "The parser leaks a file handle. Fix that first.")


@pytest.fixture
def add(home):
    (home / "skills").mkdir()

    def add(name, header, body="Do it."):
        (home / "skills" / f"{name}.md").write_text(f"---\nname: {name}\n{header}\n---\n{body}")

    for name, header in SKILLS.items():
        add(name, header)
    return add


@pytest.fixture
async def route(home, model, add):
    async with AsyncExitStack() as stack:

        async def route(text, settings="", disabled=(), **query):
            skills = '[skills]\ndir = "skills"\nembeddings = "off"\n'
            toml = f"{model.toml()}retries = 0\n{skills}{settings}"
            (home / "config.toml").write_text(toml)
            app = await stack.enter_async_context(opened("config.toml", "command"))
            library = app.library
            for name in disabled:
                await library.configure((await library.catalog()).get(name), enabled=False)
            router = app.router
            selection = await router.select(Query(text, **query), await library.catalog())
            # What search adds is tested elsewhere.
            choices = [choice for choice in selection.choices if choice.cause != "search"]
            return replace(selection, choices=choices)

        yield route


def outcomes(selection):
    return {choice.name: choice.outcome for choice in selection.choices}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("please look at this pr!", "Code Review"),
        ("a pull-request", "Code Review"),
        ("看看这个PR吧", "Code Review"),
        ("ＰＲ#12", "Code Review"),
        ("what is the price?", None),
        ("pull up the request", None),
        ("start the timer", None),
        ("Hacker News", None),
        ("is C++17 out?", "cpp"),
        ("written in C.", "c"),
        ("written in C#", None),
        ("open the .env file", "dotenv"),
        ("open the env file", None),
        ("now /launch it", "ship"),
        ("the launch is at ci/launch", None),
        ("une RÉVISION", "french"),
        ("la re\u0301vision", "french"),
        ("une prévision", None),
        ("сделай Ревью.", "russian"),
        ("это превью", None),
        ("请帮我做代码审查吧", "chinese"),
        ("这个代码很好", None),
        ("when is the next Team Sync?", "meetings"),
        ("what is it", None),
        ("fooish", None),
        pytest.param("word " * 20_000 + "art", "art", id="long"),
    ],
)
async def test_triggers(route, model, text, name):
    assert outcomes(await route(text)) == ({name: "active"} if name else {})
    if name:
        (asked,) = model.fast_requests
        assert f"- {name}: " in asked.last


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("use the foo skill", "foo"),
        ("Use the Code Review skill on it", "Code Review"),
        ('try the "foo" skill', "foo"),
        ("use the `foo` skill", "foo"),
        ("use the **foo** skill", "foo"),
        ("use skill foo now", "foo"),
        ("используй навык Ёлка", "ёлка"),
        ("请用foo技能", "foo"),
        ("read this and /foo", "foo"),
        ("!foo now", "foo"),
        ("go ($code-review).", "Code Review"),
        ("用$foo处理", "foo"),
        ("don't use the foo skill", None),
        ("echo `$foo`\n```\n/foo\nuse the foo skill\n```", None),
        ("what does `use the foo skill` do?", None),
        ("see /foo/bar, /foo-x/y and x.org/foo", None),
        ("it costs $5, or $food", None),
    ],
)
async def test_a_name_needs_no_confirmation(route, model, text, name):
    choices = (await route(text)).choices
    named = [(name, "named", "active")] if name else []
    assert [(c.name, c.cause, c.outcome) for c in choices] == named
    assert not (name and model.fast_requests)


async def test_a_command_chooses_and_a_disabled_skill_stays_out(route):
    selection = await route("$cpp art", disabled=["cpp", "art"], chosen=["foo"])
    assert outcomes(selection) == {"cpp": "dropped", "foo": "active"}


@pytest.mark.parametrize(
    ("answer", "outcome", "active"),
    [
        ('{"skills": ["Code Review"]}', "answered", {"Code Review"}),
        ('["devops", "invented"]', "answered", {"DevOps"}),
        ('Sure:\n```json\n{"skills": ["code-review"]}\n```', "answered", {"Code Review"}),
        ('{"no": ["DevOps"], "skills": ["Code Review"]}', "answered", {"Code Review"}),
        ('<think>["DevOps"]?</think>{"skills": []}', "answered", set()),
        ("```\n[]\n```", "answered", set()),
        ("Both, I think", "unreadable", None),
        ("", "unreadable", None),
        ('{"skills": ["DevOps"', "unreadable", None),
        ('{"skills": [1]}', "unreadable", None),
        ('{"rejected": ["DevOps"]}', "unreadable", None),
        ('["invented"]', "unreadable", None),
        (Failure(500), "failed", None),
    ],
)
async def test_confirmation(route, model, answer, outcome, active):
    model.fast_will(answer)
    selection = await route("review my Dockerfile")
    assert selection.confirmation.outcome == outcome
    assert outcomes(selection) == {
        name: "active" if active is None or name in active else "rejected"
        for name in ("Code Review", "DevOps")
    }
    (asked,) = model.fast_requests
    assert "- Code Review: " in asked.last and "- DevOps: " in asked.last and not asked.tools


@pytest.mark.parametrize(
    ("settings", "outcome", "reason"),
    [
        ("confirm_timeout_secs = 0.1", "timeout", "confirmation timed out"),
        ("confirm = false", "none", "confirmation is off"),
    ],
)
async def test_without_confirmation_every_candidate_is_let_in(
    route, model, settings, outcome, reason
):
    # Had the model been heard, it would have rejected both.
    model.fast_will(Gate("[]"))
    selection = await route("art in C++", settings)
    assert selection.confirmation.outcome == outcome
    assert outcomes(selection) == {"art": "active", "cpp": "active"}
    assert all(reason in choice.reason for choice in selection.choices)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("yes, go on", "active"),
        ("Can you explain the second point?", "active"),
        ("why does the parser leak?", "active"),
        ("and the tests?", "active"),
        ("да, продолжай", "active"),
        ("好的，继续", "active"),
        ("👍", "active"),
        ("Is that safe on Windows servers?", "rejected"),
        ("What is the capital of France?", "dropped"),
        ("Give me a recipe for pancakes", "dropped"),
        ("明天天气怎么样", "dropped"),
    ],
)
async def test_follow_ups(route, model, text, outcome):
    model.fast_will("[]")
    selection = await route(text, previous=REVIEWED, carried=["code-review", "since-removed"])
    assert outcomes(selection) == {"Code Review": outcome}
    assert len(model.fast_requests) == (outcome == "rejected")


async def test_a_skill_over_the_budget_goes_in_only_by_name_and_then_stays(route, model, add):
    add("big", "triggers: huge", "x" * (ACTIVE_CHARS + 1))
    assert outcomes(await route("huge art")) == {"big": "offered", "art": "active"}
    assert outcomes(await route("$big")) == {"big": "active"}
    model.fast_will("[]")
    selection = await route("more art", previous=Exchange("$big", "Some art."), carried=["big"])
    assert outcomes(selection) == {"art": "rejected", "big": "active"}


async def test_a_rare_trigger_outranks_a_crowd_of_common_ones(route, add):
    for number in range(MAX_TRIGGERED):
        add(f"common-{number}", "triggers: check, status")
    add("rare", "triggers: progress")
    selection = await route("progress check")
    assert (selection.choices[0].name, len(selection.choices)) == ("rare", MAX_TRIGGERED)
    assert selection.notes == ["Left out 1 skill with weaker trigger matches."]
