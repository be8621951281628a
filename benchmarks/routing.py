"""How often routing ranks the right skill first, in the first 5 and in the first 10.

Usage: python benchmarks/routing.py DATA WORK [SET ...] [--embeddings off] [--plot FILE.svg]
       [--samples FILE.toml]

DATA holds routing/SET/*.jsonl. WORK keeps the libraries and their vectors between runs.
FILE.toml holds a [provider] section, whose fast model writes sample requests for every skill.
"""

import argparse
import asyncio
import random
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any

from routing_plot import plot
from routing_sets import examples, install, rows, running, skill_files

from aidaemon.engine.app import App
from aidaemon.features.steering.operations import Routing
from aidaemon.routing.candidates import Query
from aidaemon.routing.router import Preview

SETS = ("realskills", "toole", "toole-multi", "hass-en", "hass-fr", "hass-ru")
COUNTS = (0, 1, 2, 3, 5, 10, 20)
CUTS = (1, 5, 10)

Row = dict[str, Any]
Answers = list[tuple[Row, Preview]]


def teachings(known: dict[str, list[str]]) -> dict[str, dict[str, list[str]]]:
    """Each is what one imagined person has taught."""
    if not known:
        return {"0 examples": {}}
    most = max(map(len, known.values()))
    ways = {
        f"{count} examples": {name: texts[:count] for name, texts in known.items()}
        for count in COUNTS
        if count <= most
    }
    names, chance = sorted(known), random.Random(0)
    ways["5, one wrong"] = {
        name: [*known[name][:4], known[chance.choice([n for n in names if n != name])][0]]
        for name in names
    }
    ways["half taught"] = {name: known[name][:5] for name in names[::2]}
    return ways


async def teach(app: App, scope: str, taught: dict[str, list[str]]) -> None:
    catalog, store = await app.library.catalog(), app.examples
    if not await store.of(scope):
        pairs = [(catalog.get(name).id, text) for name, texts in taught.items() for text in texts]
        await asyncio.gather(*(store.add(scope, *pair, "named") for pair in pairs))


async def ask(app: App, queries: list[Row], scopes: list[str]) -> dict[str, Answers]:
    catalog, routing = await app.library.catalog(), app.operations.offered(Routing)
    answers: dict[str, Answers] = {scope: [] for scope in scopes}
    for query in queries:
        for scope in scopes:
            preview = await routing.router.preview(Query(query["text"], scope), catalog, max(CUTS))
            answers[scope].append((query, preview))
        if "fails" in (state := routing.search.describe()):
            raise SystemExit(f"The figures would be wrong: search is {state}")
    return answers


def percent(values: Iterable[float]) -> float:
    listed = list(values)
    return 100 * sum(listed) / max(len(listed), 1)


def recall(answers: Answers, cut: int) -> float:
    return percent(
        len({hit.skill.alias for hit in preview.ranking[:cut]} & {*row["expect"]})
        / len(row["expect"])
        for row, preview in answers
    )


def report(label: str, answers: Answers, without: Set[str] = frozenset()) -> None:
    """Weights are tuned on the even queries alone, so the odd ones show what to expect."""

    def figures(some: Answers) -> str:
        kept = [(row, preview) for row, preview in some if without.isdisjoint(row["expect"])]
        return " / ".join(f"{recall(kept, cut):4.1f}" for cut in CUTS)

    print(f"  {label:28} {figures(answers)}    untuned half {figures(answers[1::2])}")


def report_candidates(answers: Answers) -> None:
    asked = percent(bool(preview.candidates) for _, preview in answers)
    among = percent(
        any(hit.skill.alias in row["expect"] for hit in preview.candidates)
        for row, preview in answers
    )
    print(f"  requests with candidates {asked:.1f}, with the right one among them {among:.1f}")
    winners = [
        any(hit.skill.id == choice.id and hit.skill.alias in row["expect"] for hit in p.ranking)
        for row, p in answers
        for choice in p.choices
        if choice.cause == "search" and choice.outcome == "active"
    ]
    print(f"  clear winners {100 * len(winners) / len(answers):.1f}, right {percent(winners):.1f}")


def report_small_talk(answers: Answers) -> None:
    for label, english in (("English", True), ("other", False)):
        some = [preview for row, preview in answers if (row["language"] == "en") == english]
        print(f"  {label} small talk without a call {percent(not p.candidates for p in some):.1f}")


async def measure(arguments: argparse.Namespace, name: str) -> dict[int, float]:
    """Returns recall at 5, by the number of examples."""
    data, folder = arguments.data, arguments.work / name
    install(folder, skill_files(data, name))
    ways = teachings(examples(data, name))
    sampler = arguments.samples.read_text() if arguments.samples else ""
    async with running(folder, arguments.embeddings, sampler) as app:
        await app.search.write_samples()
        for scope, taught in ways.items():
            await teach(app, scope, taught)
        await app.search.complete()
        count = len((await app.library.catalog()).enabled)
        print(f"{name}: {count} skills, {app.search.describe()}", flush=True)
        answers = await ask(app, rows(data, name, "queries"), list(ways))
        chat = await ask(app, rows(data, "chitchat", "queries"), ["0 examples"])
    plain = answers["0 examples"]
    for scope in ways:
        report(scope, answers[scope])
    if half := ways.get("half taught"):
        for label, scope in (("before", "0 examples"), ("after", "half taught")):
            report(f"untaught skills, {label}", answers[scope], without=half.keys())
    report_candidates(plain)
    report_small_talk(chat["0 examples"])
    return {n: recall(answers[f"{n} examples"], 5) for n in COUNTS if f"{n} examples" in ways}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--embeddings", default="auto", choices=("auto", "local", "off"))
    parser.add_argument("--samples", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    curves = {name: await measure(arguments, name) for name in arguments.sets}
    if arguments.plot:
        arguments.plot.write_text(plot({name: c for name, c in curves.items() if len(c) > 1}))


if __name__ == "__main__":
    asyncio.run(main())
