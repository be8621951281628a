"""The everyday benchmark: its judges, and a short run with the real small model."""

from dataclasses import replace

import pytest

from benchmarks.everyday import CASES, Case, State, attempt, daemon, faults
from tests.llm.test_embedded import weights  # noqa: F401 (a fixture)

EMPTY = State(set(), {}, {}, set())
TEA = {"name": "tea", "when": "in 5m", "timezone": "Europe/Paris", "status": "active"}
TEA |= {"text": "Tea", "next_run": "2027-03-10T10:05:00+01:00"}


def judged(case, after, reply="Done.", before=EMPTY):
    trace = {"ending": "", "cut": None, "artifacts": []}
    return list(faults(case, before, after, [{"status": "done", "reply": reply, "trace": trace}]))


def test_no_case_is_passed_by_doing_nothing():
    assert len(CASES) >= 60
    for case in CASES:
        facts = {f"{label.replace('/', ' ')}: {value}" for label, value in case.facts.items()}
        schedules = {name: TEA | {"name": name} for name in case.schedules}
        given = State(facts, schedules, case.files, set())
        assert judged(case, given, before=given), case.name


@pytest.mark.parametrize(
    ("wanted", "field", "right", "wrong"),
    [
        ({"saves": ["cat.*tom"]}, "facts", {"pets cat: Tom"}, {"pets cat: Tom", "user age: 3"}),
        ({"writes": {"a": "x"}}, "files", {"a": "x"}, {"a": "xx"}),
        ({"writes": {"a": "x"}}, "files", {"a": "x"}, {"a": "x", "b": ""}),
        ({"switches": ["a"]}, "skills_off", {"a"}, {"a", "b"}),
        *(
            ({"runs": "2027-03-10 10:05", "about": "tea"}, "schedules", {"t": TEA}, {"t": TEA | w})
            for w in ({"when": "every 5m"}, {"text": "Hi"}, {"next_run": "2027-03-10T10:05:00Z"})
        ),
    ],
)
def test_only_the_wanted_effect_passes(wanted, field, right, wrong):
    case = Case("kind", 1, "", **wanted)
    assert not judged(case, replace(EMPTY, **{field: right}))
    assert judged(case, replace(EMPTY, **{field: wrong}))
    assert judged(case, replace(EMPTY, **{field: right}), "I'm sorry, but I couldn't.")


@pytest.fixture
async def real(weights):  # noqa: F811
    settings = f'[embedded]\nmodel_path = "{weights}"\nthreads = 1\n'
    async with daemon(f"[provider]\ntimeout_secs = 600\n{settings}") as site:
        yield site


@pytest.mark.slow
@pytest.mark.timeout(900)  # Allows for the first download.
async def test_the_small_model_does_the_first_request_of_each_kind(real):
    results = [await attempt(real, case) for case in CASES if case.number == 1]
    failed = {result.case.name: result.faults for result in results if result.faults}
    # Another processor may round a close choice the other way.
    assert len(results) == 6
    assert len(failed) <= 1, failed


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_new_fact_or_skill_does_not_have_the_tools_read_again(real):
    async def tokens_read(text, conversation):
        turn = await real.turn(await real.say(text, conversation))
        calls = [call for call in turn["trace"]["model_calls"] if call["purpose"] == "answer"]
        return sum(call["prompt_tokens"] - call["cached_tokens"] for call in calls)

    first = await tokens_read("Remind me in 5 minutes to stir", "first")
    await real.operation("memory.remember", category="user", key="name", value="Ana")
    after_a_fact = await tokens_read("Remind me in 9 minutes to sit", "second")
    with_a_skill = await tokens_read("$bin-days Glass?", "third")
    print(f"Tokens read: {first}, then {after_a_fact} and {with_a_skill}.")
    assert max(after_a_fact, with_a_skill) < first / 2
