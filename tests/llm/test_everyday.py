"""The everyday benchmark: its judges, and a short run with the real small model."""

from dataclasses import replace

import pytest

from benchmarks.everyday import CASES, Case, State, faults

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
