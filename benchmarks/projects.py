"""Measures how long selection takes in a large repository.

Usage: python -m benchmarks.projects [--files N] [--runs N]
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from aidaemon.app import open_app
from aidaemon.core.assignments import Assignment
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.engine.app import Options
from aidaemon.settings import load_config
from aidaemon.store import conversations

BUDGET_MS = 20
SKILLS, STANDARDS, DOCUMENTS = 200, 100, 500
# On the clock and in the processor, in milliseconds. A busy machine inflates only the first.
Times = tuple[float, float]
CONFIG = """
[daemon]
state_dir = "state"
[provider]
base_url = "https://never-called.invalid/v1"
models = { primary = "none" }
[skills]
personal = false
confirm = false
embeddings = "off"
[projects.big]
path = "repo"
"""


def file_of(number: int) -> str:
    return f"src/area{number % SKILLS}/part{number // 5000}/Thing{number}.tsx"


def prose(chance: random.Random, words: int) -> str:
    """A few words are common and most are rare, as in real text."""
    return " ".join(f"w{int(5000 ** chance.random())}" for _ in range(words))


def make_repository(root: Path, files: int, chance: random.Random) -> None:
    texts = {file_of(number): "" for number in range(files)}
    texts["package.json"] = '{"dependencies": {"react": "19"}}'
    texts[".jarvis/project.yaml"] = "knowledge: {sources: [docs]}"
    for n in range(SKILLS):
        texts[f".jarvis/skills/area{n}/instructions.md"] = prose(chance, 400)
        texts[f".jarvis/skills/area{n}/skill.yaml"] = (
            f"title: Area {n}\nappliesTo: {{stacks: [react], paths: ['src/area{n}/**']}}\n"
            f"requiredStandards: [STD-{n % STANDARDS}]"
        )
    texts |= {f"standards/STD-{n}.md": prose(chance, 300) for n in range(STANDARDS)}
    for n in range(DOCUMENTS):
        parts = (f"# {prose(chance, 3)}\n{prose(chance, 150)}" for _ in range(6))
        texts[f"docs/page{n}.md"] = "\n".join(parts)
    for path, text in texts.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


async def measure(folder: Path, files: int, runs: int, chance: random.Random) -> list[Times]:
    """All from the stored message to the finished prompt, with the searches for documents."""
    config, address, times = load_config(folder / "config.toml"), Address("http", "bench"), []
    async with open_app(config, Options("transient"), Redactor()) as app:
        conversation = await app.db.write(conversations.ensure, address, time.time())
        for seq in range(1, runs + 2):
            number = chance.randrange(files)
            # Every other message names its file without the folders.
            name = Path(file_of(number)).name if seq % 2 else file_of(number)
            text = f"Fix the bug in {name}: {prose(chance, 12)}"
            message = Incoming(address, OWNER, text, assignment=Assignment("big", "implementation"))
            wall, cpu = time.perf_counter(), time.process_time()
            brief = await app.briefer.brief(Turn(seq, "", conversation, message, time.time()))
            times.append(((time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000))
            if (first := brief.prompt.active[0][0]) != f"area{number % SKILLS}":
                sys.exit(f"{first} was picked for {name}.")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=300)
    args, chance = parser.parse_args(), random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.toml").write_text(CONFIG)
        make_repository(folder / "repo", args.files, chance)
        first, *rest = asyncio.run(measure(folder, args.files, args.runs, chance))
    for title, column in (("Processor", 1), ("Clock", 0)):
        ms = [times[column] for times in rest]
        median, slow = statistics.median(ms), statistics.quantiles(ms, n=20)[-1]
        print(
            f"{title}: first message {first[column]:,.0f} ms; "
            f"then median {median:.1f} ms, 95th percentile {slow:.1f} ms"
        )
    if slow > BUDGET_MS:
        sys.exit(f"That is over the budget of {BUDGET_MS} ms.")


if __name__ == "__main__":
    main()
