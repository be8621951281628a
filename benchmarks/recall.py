"""How much of what a question needs is recalled, how often nothing is, and at what cost.

Usage: python benchmarks/recall.py DATA WORK [quality] [scale] [busy] [--embeddings local]

DATA holds memory/N/*.jsonl, routing/SET/queries.jsonl and skills-corpus.tar.xz. WORK keeps the
histories and their vectors between runs.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from rig import print_table, timed_ms
from routing_sets import rows

from aidaemon.app import open_app
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.engine.app import App, Options
from aidaemon.features.history import Imports, Recall
from aidaemon.features.history.imports.store import Said
from aidaemon.features.history.recall import store
from aidaemon.settings import load_config
from tests.fakes.model import FakeModel
from tests.harness import Site

STORED = 100_000
# The ranking's weights were chosen on the first so many conversations.
TUNED_ON = 3
# Requests that have nothing to do with the histories, and one in how many of each is asked.
UNRELATED = {"toole": 8, "realskills": 5, "hass-en": 2}

Row = dict[str, Any]


def lines(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def history_in(folder: Path) -> Iterator[Said]:
    for row in lines(folder / "history.jsonl"):
        at = datetime.fromisoformat(row["at"]).timestamp()
        yield Said(f"{folder.name} {row['conversation']}", at, row["role"], row["text"], "")


def filler(data: Path) -> Iterator[Said]:
    """Real prose and code: each skill file is a conversation, and each paragraph a message."""
    with tarfile.open(data / "skills-corpus.tar.xz") as archive:
        for number, member in enumerate(archive):
            if file := archive.extractfile(member):
                paragraphs = file.read().decode(errors="ignore").replace("\0", "").split("\n\n")
                for turn, text in enumerate(p for p in paragraphs if len(p.strip()) > 20):
                    role = "assistant" if turn % 2 else "user"
                    yield Said(member.name, 1.6e9 + number * 40_000 + turn * 30, role, text, "")


@asynccontextmanager
async def running(folder: Path, embeddings: str) -> AsyncIterator[App]:
    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
    (config := folder / "config.toml").write_text(
        '[daemon]\nstate_dir = "state"\ntimezone = "UTC"\n'
        '[provider]\nbase_url = "http://model.invalid/v1"\nmodels.primary = "never-called"\n'
        f'[skills]\npersonal = false\nembeddings = "{embeddings}"\n'
    )
    async with open_app(load_config(config), Options("command"), Redactor()) as app:
        yield app
        if embeddings != "off" and "fails" in (state := app.search.describe()):
            raise SystemExit(f"The figures are wrong: search is {state}")


async def load(app: App, actor: Actor, messages: list[Said]) -> None:
    imports = app.operations.offered(Imports)
    await imports.stage(actor, "benchmark", messages)
    await imports.finish(actor, "benchmark", len(messages))


def percent(values: Iterable[float]) -> float:
    return 100 * statistics.fmean(values)


async def evidence(recall: Recall, actor: Actor, folder: Path) -> list[tuple[float, int]]:
    """For each question, the share of its evidence that stands whole, and the length recalled."""
    history, found = lines(folder / "history.jsonl"), []
    for question in lines(folder / "questions.jsonl"):
        text = await recall.preview(actor, question["text"])
        assert len(text) <= 4000
        whole = [history[line]["text"].strip() in text for line in question["evidence"]]
        found.append((statistics.fmean(whole), len(text)))
    return found


def evidence_row(label: str, found: list[tuple[float, int]]) -> list[object]:
    shares, lengths = zip(*found, strict=True)
    return [label, len(found), percent(shares), round(statistics.fmean(lengths))]


async def silence(recall: Recall, actors: list[Actor], data: Path, sets: dict[str, int]) -> None:
    small_talk = rows(data, "chitchat", "queries")
    asked = {
        "chitchat": small_talk,
        **{name: rows(data, name, "queries")[::step] for name, step in sets.items()},
    }
    table = []
    for name, queries in asked.items():
        sizes = [[len(await recall.preview(one, q["text"])) for one in actors] for q in queries]
        parts = {name: sizes} | ({"its held-out half": sizes[1::2]} if name == "chitchat" else {})
        for label, some in parts.items():
            flat = [size for row in some for size in row]
            table.append([label, len(some), percent(not n for n in flat), statistics.fmean(flat)])
    print_table(["Unrelated messages", "Count", "Recall nothing, %", "Characters"], table)


async def quality(data: Path, work: Path, embeddings: str) -> None:
    folders = sorted((data / "memory").iterdir())
    actors = [Actor(folder.name, "owner") for folder in folders]
    async with running(work / "quality", embeddings) as app:
        recall = app.operations.offered(Recall)
        for actor, folder in zip(actors, folders, strict=True):
            await load(app, actor, list(history_in(folder)))
        await recall.complete_index(OWNER)
        found = [await evidence(recall, *pair) for pair in zip(actors, folders, strict=True)]
        parts = {"All": found, "Tuned on": found[:TUNED_ON], "Held out": found[TUNED_ON:]}
        table = [
            evidence_row(label, [one for each in part for one in each])
            for label, part in parts.items()
            if part
        ]
        print_table(["Conversations", "Questions", "Evidence recall, %", "Characters"], table)
        await silence(recall, actors, data, UNRELATED)


def copy_vectors(db: Connection) -> None:
    """Encoding the filler takes hours, and time and memory don't depend on the values."""
    real = [row[0] for row in db.execute("SELECT vector FROM passage_vectors")]
    chance = random.Random(0)
    made = [
        (one, bytes(chance.sample(real[one % len(real)], len(real[0]))))
        for one in store.without_vectors(db, -1)
    ]
    store.add_vectors(db, store.encoder(db) or "", made)


async def build(data: Path, work: Path, embeddings: str) -> None:
    talk = [said for one in sorted((data / "memory").iterdir()) for said in history_in(one)]
    async with running(work / f"scale-{embeddings}", embeddings) as app:
        recall = app.operations.offered(Recall)
        await load(app, OWNER, talk)
        await recall.complete_index(OWNER)
        await load(app, OWNER, list(islice(filler(data), STORED - len(talk))))
        started = time.perf_counter()
        await recall.index_words(OWNER)
        print(f"Indexing the words took {time.perf_counter() - started:.0f} s.")
        if embeddings != "off":
            await app.db.write(copy_vectors)


def resident_mb() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def spread(values: list[float]) -> tuple[float, float]:
    return statistics.median(values), statistics.quantiles(values, n=20)[-1]


async def timings(app: App, texts: list[str]) -> list[object]:
    """Each comes after a passage was added and routing has run, as in a conversation."""
    recall, catalog = app.operations.offered(Recall), await app.library.catalog()
    taken, cpu = [], []
    for number, text in enumerate(texts):
        await load(app, OWNER, [Said("now", time.time(), "user", f"Noted, {number}.", "")])
        await recall.index_words(OWNER)
        await app.search.find(text, catalog, OWNER.scope)
        started, used = time.perf_counter(), time.process_time()
        await recall.preview(OWNER, text)
        taken.append((time.perf_counter() - started) * 1000)
        cpu.append((time.process_time() - used) * 1000)
    return [len(texts), *spread(taken), *spread(cpu)]


async def scale(data: Path, work: Path, embeddings: str) -> None:
    if not (folder := work / f"scale-{embeddings}").exists():
        # In a process of its own, or what it freed would hide what recall takes.
        arguments = (data, work, "build", "--embeddings", embeddings)
        child = await asyncio.create_subprocess_exec(sys.executable, __file__, *arguments)
        assert await child.wait() == 0
    folders = sorted((data / "memory").iterdir())
    asked = {
        "Questions about the past": [
            row["text"] for one in folders for row in lines(one / "questions.jsonl")[::4]
        ],
        "Requests in the filler's words": [
            row["text"] for row in rows(data, "realskills", "queries")[::5]
        ],
    }
    async with running(folder, embeddings) as app:
        recall = app.operations.offered(Recall)
        await app.search.complete()
        await app.search.find("Where is my car?", await app.library.catalog(), OWNER.scope)
        before, started = resident_mb(), time.perf_counter()
        await recall.preview(OWNER, "Where is my car?")
        print(f"The first message took {(time.perf_counter() - started) * 1000:.0f} ms.")
        table = [[label, *await timings(app, texts)] for label, texts in asked.items()]
        print_table(
            ["Messages", "Count", "Median, ms", "95th percentile", "CPU, ms", "95th"], table
        )
        print(f"Memory added: {resident_mb() - before:.0f} MB.")
        if embeddings != "off":
            # The filler's vectors are stand-ins, so they would flatter what is recalled.
            return
        found = [one for each in folders for one in await evidence(recall, OWNER, each)]
        headings = ["Conversations", "Questions", "Evidence recall, %", "Characters"]
        print_table(headings, [evidence_row(f"Among {STORED:,} messages", found)])
        # The other set was written for the very files that the filler is made of.
        await silence(recall, [OWNER], data, {"toole": 8, "hass-en": 2})


async def busy(data: Path, work: Path, embeddings: str) -> None:
    """Whole replies of the real daemon, from a model that answers at once. By words only."""
    folder = min((data / "memory").iterdir())
    asked = cycle(row["text"] for row in lines(folder / "questions.jsonl"))
    messages, table = list(islice(filler(data), STORED)), []

    async def replies(site: Site, label: str) -> None:
        taken = [await timed_ms(site.say(next(asked), f"{label} {n}")) for n in range(100)]
        table.append([label, *spread(taken)])

    with tempfile.TemporaryDirectory() as scratch:
        async with FakeModel() as model, AsyncExitStack() as stack:
            stack.push_async_callback((site := Site(Path(scratch), model)).close)
            await site.start("[skills]\npersonal = false\n[memory]\nrecall = false")
            await replies(site, "Recall off")
            await site.stop()
            await site.start("[skills]\npersonal = false")
            await replies(site, "A short history")
            await load(site.app, OWNER, messages)
            await replies(site, f"While {STORED:,} are indexed")
            assert await site.app.db.read(store.waiting, 1)
            await site.app.operations.offered(Recall).index_words(OWNER)
            await replies(site, "Afterwards")
    print_table(["Whole replies", "Median, ms", "95th percentile, ms"], table)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["quality", "scale", "busy"])
    parser.add_argument("--embeddings", default="off", choices=("local", "off"))
    given = parser.parse_args()
    # Either the whole data or its memory folder may be named.
    data = given.data if (given.data / "memory").is_dir() else given.data.resolve().parent
    for part in given.parts:
        measure = {"quality": quality, "scale": scale, "busy": busy, "build": build}[part]
        await measure(data, given.work, given.embeddings)


if __name__ == "__main__":
    asyncio.run(main())
