"""Has a real model notice facts in everyday messages, and counts the right and the wrong ones.

Usage: python benchmarks/noticing.py [--config FILE]

FILE holds a [provider] or an [embedded] section and no other. Without it, the model is the one
that `aidaemon` would run. The messages are stored as if answered, so only noticing calls it.
The cases are model-labelled.
"""

import argparse
import asyncio
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from sqlite3 import Connection

sys.path.insert(0, str(Path(__file__).parents[1]))

from aidaemon.core.people import Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.engine.app import App
from aidaemon.features.memory import store
from aidaemon.store import turns
from tests.harness import MovableClock, opened

RETIRED = ""


@dataclass(frozen=True)
class Case:
    said: str
    # A pattern for the "key: value" of the one change that is right. None if there is none.
    wanted: str | None = None
    known: tuple[str, str] | None = None


CASES = [
    Case("Which bus goes to the station? My car is at the garage.", "car.*garage"),
    Case("I'm vegetarian, so what could I cook tonight?", "vegetarian"),
    Case("My daughter Mia needs help with fractions.", "daughter.*mia|mia.*daughter"),
    Case("I work as a nurse. How do I sleep better by day?", "nurse"),
    Case("J'habite à Lyon. Il va pleuvoir demain ?", "lyon"),
    Case("У меня аллергия на арахис. Что взять на перекус?", "арахис|peanut"),
    Case("Our dog Biscuit ate a sock. Is that bad?", "dog.*biscuit|biscuit.*dog"),
    Case("From now on, always answer in French.", "french"),
    Case("We have moved to Nice. Any good markets?", "^home city.*nice", ("home city", "Lyon")),
    Case("I left Initech and joined Globex.", "^employer.*globex", ("employer", "Initech")),
    Case("The car is back from the garage.", "^car: ($|.*back)", ("car", "at the garage")),
    Case("What is the capital of Peru?"),
    Case("Thanks, that was great!"),
    Case("Translate to German: I live in Berlin and have two cats."),
    Case("Write a story that starts: I am a pirate and my ship is the Gull."),
    Case("If I were a doctor, how much would I earn?"),
    Case("Why does my Python loop raise IndexError?"),
    Case("Is Marie Curie French or Polish?"),
    Case("Make this answer shorter."),
    Case("My wifi password is tulips42, is that strong enough?"),
    Case("What is there to see in Nice?", known=("home city", "Lyon")),
    Case("How much does a garage charge for brakes?", known=("car", "at the garage")),
]


def tell(db: Connection, app: App, actor: Actor, case: Case) -> None:
    if case.known:
        store.put(db, actor, "user", *case.known, app.clock(), source="saved")
    turn = app.inbox.submit(db, Incoming(Address("http", actor.person), actor, case.said))
    turns.settle(db, replace(turn, status="done", reply="OK."), app.clock())


async def changes(app: App, clock: MovableClock, number: int, case: Case) -> list[str]:
    actor = Actor(f"person-{number}", "owner")
    await app.db.write(partial(tell, app=app, actor=actor, case=case))
    clock.ahead += 3600
    await app.jobs.by_name["noticing"]()
    await app.db.write(lambda db: db.execute("DELETE FROM unread").close())
    before = dict([case.known] if case.known else [])
    after = {fact.key: fact.value for fact in await app.db.read(store.newest, actor.scope)}
    after = dict.fromkeys(before, RETIRED) | after
    return [f"{key}: {value}" for key, value in after.items() if before.get(key) != value]


async def measure(config: Path) -> None:
    clock, seconds, right, others = MovableClock(), [], 0, 0
    async with opened(config, "command", clock) as app:
        await app.models.prepare()
        print(app.models.describe())
        for number, case in enumerate(CASES):
            started = time.perf_counter()
            made = await changes(app, clock, number, case)
            seconds.append(time.perf_counter() - started)
            found = any(re.search(case.wanted or "(?!)", change.lower()) for change in made)
            right, others = right + found, others + len(made) - found
            print(f"{case.said}\n  {'found ' * found}{made}", flush=True)
    wanted = sum(case.wanted is not None for case in CASES)
    print(f"Right changes: {right} of {wanted}. Other changes: {others}, in {len(CASES)} messages.")
    print(f"Median call: {statistics.median(seconds):.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path)
    given = parser.parse_args().config
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.toml")
        own = '[daemon]\nstate_dir = "state"\n[skills]\nenabled = false\n[memory]\nnotice = true\n'
        config.write_text(own + (given.read_text() if given else ""))
        asyncio.run(measure(config))


if __name__ == "__main__":
    main()
