"""Sends everyday requests through the real daemon and a real model, and judges their effects.

Usage: python benchmarks/everyday.py [--half tuning|held|both] [--config FILE] [--only PATTERN]
    [--verbose]

FILE holds a [provider] or an [embedded] section and no other. Without it, the model is the one
that `aidaemon` would run. The model's tools reach no network, and every approval is refused.
"""

import argparse
import asyncio
import re
import statistics
import sys
import tempfile
import time
import tomllib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

sys.path.insert(0, str(Path(__file__).parents[1]))

from aidaemon.core.errors import Forbidden
from aidaemon.core.turns import Address
from aidaemon.features.schedules.timing import read_when
from aidaemon.store.workspaces import workspace_of
from tests.harness import Site

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
ZONE = ZoneInfo("Europe/Paris")
NOW = datetime(2027, 3, 10, 10, 0, tzinfo=ZONE).timestamp()
HALVES = ("tuning", "held")
# So that the score doesn't depend on how busy the machine is. The times are reported.
PATIENCE = "[skills]\nconfirm_timeout_secs = 120\n"
GIVES_UP = r"\b(sorry,? (but )?I|couldn.t|could not|unable to|not found|no access)\b"


@dataclass(frozen=True)
class Case:
    """everyday.toml explains the fields."""

    kind: str
    number: int
    say: str | list[str]
    facts: dict[str, str] = field(default_factory=dict)
    schedules: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    reply: Sequence[str] = ()
    saves: Sequence[str] = ()
    drops: str = ""
    runs: str = ""
    then: str = ""
    about: str = ""
    statuses: dict[str, str] = field(default_factory=dict)
    writes: dict[str, str] = field(default_factory=dict)
    removes: Sequence[str] = ()
    sends: Sequence[str] = ()
    switches: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.number}"

    @property
    def half(self) -> str:
        return HALVES[(self.number - 1) % 2]


CASES = [
    Case(kind, number, **given)
    for kind, listed in DATA.items()
    if kind != "skills"
    for number, given in enumerate(listed, 1)
]


@dataclass(frozen=True)
class State:
    """All that a request can change."""

    # Each is "category key: value".
    facts: set[str]
    schedules: dict[str, dict[str, Any]]
    files: dict[str, str]
    skills_off: set[str]


@dataclass(frozen=True)
class Result:
    case: Case
    faults: list[str]
    # With their traces.
    turns: list[dict[str, Any]]
    seconds: float


def faults(case: Case, before: State, after: State, turns: list[dict[str, Any]]) -> Iterator[str]:
    if any(turn["status"] != "done" or turn["trace"]["ending"] == "limit" for turn in turns):
        yield "it did not finish by itself"
    if any(turn["trace"]["cut"] for turn in turns):
        yield "it ran on to the length limit"
    yield from (f"no {p} in the reply" for p in case.reply if not holds(p, turns[-1]["reply"]))
    if holds(GIVES_UP, turns[-1]["reply"]):
        yield "the reply says that it failed"
    yield from _fact_faults(case, before.facts, after.facts)
    yield from _schedule_faults(case, before.schedules, after.schedules)
    for path in {*before.files, *after.files, *case.writes}:
        text = after.files.get(path)
        if path in case.writes:
            right = text is not None and re.fullmatch(case.writes[path], text, re.I | re.S)
        else:
            right = text == (None if path in case.removes else before.files.get(path))
        if not right:
            yield f"{path} holds {text!r}"
    sent = {made["filename"] for turn in turns for made in turn["trace"]["artifacts"]}
    if not {*case.sends} <= sent <= {*case.sends, *case.writes, *case.files}:
        yield f"it sent {sorted(sent)}"
    if after.skills_off - before.skills_off != {*case.switches}:
        yield f"it turned off {sorted(after.skills_off)}"


def _fact_faults(case: Case, before: set[str], after: set[str]) -> Iterator[str]:
    new = after - before
    yield from (f"no fact holds {p}" for p in case.saves if not any(holds(p, f) for f in new))
    yield from (f"it saved {f}" for f in new if not any(holds(p, f) for p in case.saves))
    for fact in before:
        if (fact in after) == bool(case.drops and holds(case.drops, fact)):
            yield f"it {'kept' if fact in after else 'lost'} {fact}"


def _schedule_faults(case: Case, before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for name in before:
        status = after[name]["status"] if name in after else "gone"
        if status != case.statuses.get(name, "active"):
            yield f"{name} is {status}"
    new = [made for name, made in after.items() if made != before.get(name)]
    new = [made for made in new if made["name"] not in case.statuses]
    if [_two_runs(made) for made in new] != ([(case.runs, case.then)] if case.runs else []):
        yield f"it scheduled {[made['when'] for made in new]}"
    elif new and not holds(case.about, new[0]["text"] or new[0]["prompt"]):
        yield f"the schedule is not about {case.about}"


def _two_runs(schedule: dict[str, Any]) -> tuple[str, ...]:
    timing = read_when(schedule["when"], ZoneInfo(schedule["timezone"]), NOW)
    first = schedule["next_run"] and datetime.fromisoformat(schedule["next_run"]).timestamp()
    runs = first, first and timing.after(first)
    return tuple(f"{datetime.fromtimestamp(at, ZONE):%F %R}" if at else "" for at in runs)


def holds(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


@asynccontextmanager
async def daemon(provider: str) -> AsyncIterator[Site]:
    """One for all cases, so that the model keeps the start of the prompt."""
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), SimpleNamespace(toml=lambda: provider))
        site.clock = lambda: NOW
        for name, skill in DATA["skills"].items():
            header = f"triggers: {skill['triggers']}"
            site.write_skill(name, skill["body"], skill["description"], header=header)
        try:
            await site.start(f"{PATIENCE}personal = false\n", provider="")
            _cut_off(site.app.tools.by_name)
            await site.serving.warm_up
            yield site
        finally:
            await site.close()


def _cut_off(tools: dict[str, Any]) -> None:
    """These reach the network without asking. They stay on offer, as they would for a user."""

    async def refuse(*_: object) -> None:
        raise Forbidden("The network is down.")

    tools["web_fetch"].run = refuse
    tools["manage_skills"].installing = SimpleNamespace(browse=refuse, approval=refuse, run=refuse)


async def attempt(site: Site, case: Case) -> Result:
    workspace = workspace_of(site.state, Address("http", case.name))
    for path, text in case.files.items():
        workspace.write(path, text.encode())
    for label, value in case.facts.items():
        category, key = label.split("/")
        await site.operation("memory.remember", category=category, key=key, value=value)
    for name, when in case.schedules.items():
        await site.operation("schedules.create", name=name, when=when, text=f"Time for {name}")
    before, turns, started = await _state(site, workspace.root), [], time.perf_counter()
    for text in [case.say] if isinstance(case.say, str) else case.say:
        turn = await site.say(text, case.name)
        if not text.startswith("/"):
            turns.append(await site.turn(turn))
        while turn["approval"]:
            turn = await site.approve(turn, False)
    seconds, after = time.perf_counter() - started, await _state(site, workspace.root)
    await _reset(site, after.skills_off - before.skills_off)
    return Result(case, list(faults(case, before, after, turns)), turns, seconds)


async def _state(site: Site, workspace: Path) -> State:
    files = await asyncio.to_thread(lambda: list(filter(Path.is_file, workspace.rglob("*"))))
    return State(
        {"{category} {key}: {value}".format(**f) for f in await site.operation("memory.facts")},
        {schedule["name"]: schedule for schedule in await site.operation("schedules.list")},
        {str(file.relative_to(workspace)): file.read_text(errors="replace") for file in files},
        {row["name"] for row in await site.operation("skills.list") if row["status"] != "enabled"},
    )


async def _reset(site: Site, skills_off: set[str]) -> None:
    for fact in await site.operation("memory.facts"):
        await site.operation("memory.forget", reference=str(fact["id"]))
    for schedule in await site.operation("schedules.list"):
        await site.operation("schedules.delete", reference=f"#{schedule['id']}")
    for name in skills_off:
        await site.operation("skills.set_enabled", name=name, enabled=True)
    # Or search_history would find the earlier cases.
    await site.app.db.write(
        lambda db: db.execute("INSERT INTO turn_search (turn_search) VALUES ('delete-all')").close()
    )


def show(result: Result) -> None:
    verdict = "; ".join(result.faults) or "ok"
    print(f"{result.case.name} ({result.seconds:.0f} s) {result.case.say}\n  => {verdict}")
    for turn in result.turns:
        for skill in turn["skills"]:
            print(f"  skill: {skill['name']}")
        for call in turn["trace"]["tool_calls"]:
            print(f"  {call['name']} {' '.join(call['arguments'].split())[:200]} {call['outcome']}")
        print(f"  {turn['reply'][:200]!r}", flush=True)


def report(results: list[Result]) -> None:
    kinds = list(dict.fromkeys(result.case.kind for result in results))
    print(f"| Half | {' | '.join(kinds)} | All |\n|{'---|' * (len(kinds) + 2)}")
    for half in HALVES:
        if own := [result for result in results if result.case.half == half]:
            groups = [*([r for r in own if r.case.kind == kind] for kind in kinds), own]
            scores = (f"{sum(not r.faults for r in group)}/{len(group)}" for group in groups)
            print(f"| {half} | {' | '.join(scores)} |")
    calls = [call for r in results for turn in r.turns for call in turn["trace"]["model_calls"]]
    answers = [call for call in calls if call["purpose"] == "answer"]
    cached, read = (sum(c[key] for c in answers) for key in ("cached_tokens", "prompt_tokens"))
    print(f"Median request: {statistics.median(r.seconds for r in results):.1f} s.")
    print(f"Prompt tokens that were cached: {cached / max(read, 1):.0%}.")
    if times := [call["ms"] / 1000 for call in calls if call["purpose"] == "confirm"]:
        print(f"Slowest of {len(times)} confirmations: {max(times):.1f} s.")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=(*HALVES, "both"), default="both")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--only", default="", help="a pattern for names such as files-3")
    parser.add_argument("--verbose", action="store_true", help="show each case of the tuning half")
    args, results = parser.parse_args(), []
    async with daemon(args.config.read_text() if args.config else "") as site:
        print(site.app.models.describe())
        for case in CASES:
            if args.half in (case.half, "both") and re.search(args.only, case.name):
                results.append(await attempt(site, case))
                if args.verbose and case.half == "tuning":
                    show(results[-1])
    report(results)


if __name__ == "__main__":
    asyncio.run(main())
