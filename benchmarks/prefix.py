"""How much of a long conversation's prompts a provider could take from its cache.

Usage: python benchmarks/prefix.py [--past]

A scripted model answers 40 messages through the real daemon. A prompt is the tools and then the
messages, as JSON. Its reusable part is what it shares with the start of the answer's request before
it. Confirmations and summaries count too, as if nothing of them were reusable. With --past, there
is more on each subject in earlier conversations than recall has room for.
"""

import asyncio
import json
import os
import random
import sys
import tempfile
from itertools import cycle, pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from aidaemon.core.people import OWNER
from aidaemon.features.history import Imports, Recall
from aidaemon.features.history.imports.store import Said
from tests.fakes.model import FakeModel, Seen, call
from tests.harness import Site

TURNS, TURNS_A_FACT, CONVERSATIONS = 40, 8, 5
# All but the last call for a built-in skill.
SUBJECTS = (
    "Please review this PR",
    "Draft an email to the landlord",
    "Help me deploy this with docker",
    "Summarize this article",
    "Which is the longest river in Peru?",
)
FOLLOW_UPS = ("Go on", "Explain that in more detail", "Try again", "Yes, the second one")


def prose(chance: random.Random, length: int) -> str:
    return "".join(chance.choices("etaoinshr  ", k=length))


async def import_past(site: Site) -> None:
    chance, imports = random.Random(0), site.app.operations.offered(Imports)
    texts = [f"{subject} {prose(chance, 200)}" for subject in SUBJECTS * 30]
    past = [Said(str(n), 1.7e9 + n * 86_400, "user", text, "") for n, text in enumerate(texts)]
    await imports.stage(OWNER, "past", past)
    await imports.finish(OWNER, "past", len(past))
    await site.app.operations.offered(Recall).index_words(OWNER)


async def converse(site: Site, turns_a_subject: int, chance: random.Random) -> None:
    """Half the turns call a tool once or twice, for 200 to 2,000 characters each."""

    def look_up(number: int) -> str:
        """Look something up."""
        return prose(chance, chance.randint(200, 2000))

    site.add_tool(look_up, read_only=True)
    await site.start("[skills]\npersonal = false")
    if "--past" in sys.argv:
        await import_past(site)
    subjects = cycle(SUBJECTS)
    for number in range(TURNS):
        text = chance.choice(FOLLOW_UPS) if number % turns_a_subject else next(subjects)
        if number % TURNS_A_FACT == 2:
            fact = {"category": "user", "key": f"fact {number}", "value": prose(chance, 30)}
            site.model.will(call("remember_fact", **fact))
        calls = chance.choice([0, 0, 1, 2])
        site.model.will(*(call("look_up", number=n) for n in range(calls)))
        site.model.will(prose(chance, chance.randint(100, 800)) + ".")
        site.clock.ahead += 90
        assert (await site.say(text))["status"] == "done"


def prompt(seen: Seen) -> str:
    return json.dumps([seen.body.get("tools", []), seen.messages])


async def measure(turns_a_subject: int) -> str:
    reusable = total = changes = 0
    for number in range(CONVERSATIONS):
        with tempfile.TemporaryDirectory() as folder:
            async with FakeModel() as model:
                site = Site(Path(folder), model)
                try:
                    await converse(site, turns_a_subject, random.Random(number))
                finally:
                    await site.close()
        prompts = list(map(prompt, model.requests))
        reusable += sum(len(os.path.commonprefix(pair)) for pair in pairwise(prompts))  # noqa: RUF071
        total += sum(map(len, [*prompts, *map(prompt, model.fast_requests)]))
        changes += sum(one.system != other.system for one, other in pairwise(model.requests))
    return f"| {turns_a_subject} | {changes / CONVERSATIONS:.0f} | {reusable / total:.1%} |"


async def main() -> None:
    print("| Turns on a subject | Changes of the system prompt | Reusable |\n|---|---|---|")
    for turns_a_subject in (10, 5, 2, 1):
        print(await measure(turns_a_subject))


if __name__ == "__main__":
    asyncio.run(main())
