"""Writes the state folders that later versions must open. Run these for each released format:

python -m tests.compatibility.write_state tests/compatibility/format-N
python -m tests.compatibility.write_state tests/compatibility/unfinished-N
python -m tests.compatibility.write_state tests/compatibility/features-N
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming
from aidaemon.store import turns
from tests.fakes.model import FakeModel, Gate, call
from tests.harness import Site, eventually


async def use(site, model):
    site.write_skill("brew", "Steep.", files={"note.sh": "echo Assam > tea.txt"})
    await site.start()
    model.will(call("remember_fact", category="user", key="name", value="David"), "Noted.")
    await site.say("I am David, and I keep zeppelins")
    model.will(call("read_execute_skill_file", skill_id="brew", file_path="note.sh"), "Brewed.")
    await site.approve(await site.say("$brew a pot of oolong"))
    await site.say("/case")
    site.write_skill("brew", "Steep longer.")
    for command in ("/mode devops off", "/pin summarize", "/candidates add brew Warm the pot."):
        await site.say(command)
    model.will(call("schedule", action="create", name="tea", when="0 16 * * 1", text="Tea time"))
    await site.say("remind me on Mondays")
    model.will(call("manage_skills", action="add_inline", name="later", content="Wait."))
    await site.say("make a skill", "waiting", id="1")
    model.will("Not yet shown.", gate := Gate())
    await site.app.inbox.ask(Incoming(Address("terminal", "main"), OWNER, "hello"))
    await site.app.inbox.accept(Incoming(Address("http", "open"), OWNER, "unanswered", "1"))
    await gate.reached.wait()
    await site.close()


async def interrupt(site, model):
    """It stops in a task's second step, a schedule's run and a question from the command line."""
    site.write_skill("brew", "Steep.")
    flow = site.folder / "orders/.aidaemon/workflows/tea.yaml"
    flow.parent.mkdir(parents=True)
    flow.write_text(
        "steps:\n"
        "- {name: boil, agent: implementation, prompt: Boil the water., skills: []}\n"
        "- {name: steep, agent: implementation, prompt: Steep the leaves., skills: [brew]}\n"
        "- {name: pour, agent: review, prompt: Pour it.}\n"
    )
    await site.start()
    model.will("The water boils.", gate := Gate())
    await site.say("/task --workflow tea Make a pot", "kitchen", project="orders")
    await gate.reached.wait()

    model.will(gate := Gate())
    body = {"text": "What is oolong?", "id": "lone"}
    asking = asyncio.create_task(site.request("POST", "/internal/ask", json=body))
    await gate.reached.wait()

    model.will(gate := Gate())
    await site.operation("schedules.create", name="kettle", when="every 1h", prompt="Check it.")
    site.clock.ahead += 2 * 3600
    await gate.reached.wait()
    await site.close()
    await asyncio.gather(asking, return_exceptions=True)


async def explore(site, model):
    """It uses the features that `use` leaves out, and stops while a background job runs."""
    site.write_skill("brew", "Steep.", files={"leaves.txt": "Assam"})
    (site.state / "persona.md").write_text("You are a butler.\n")
    await site.start()
    model.will(call("remember_fact", category="instructions", key="language", value="Use French"))
    await site.say("From now on, use French")
    said = {"conversation": "c", "at": 1746705600, "role": "user", "text": "My dog is a beagle"}
    (past := site.folder / "past.jsonl").write_text(json.dumps(said))
    await site.cli("history", "import", past)
    await site.cli("skills", "remove", "brew", "--yes")

    model.will(call("delegate", task="Count the cups."), "Seven cups.", "There are seven.")
    await site.say("How many cups?", id="cups")
    model.will("The deploy failed.")
    await site.request("POST", "/hooks/ci", "hook-secret-0123456789", json={"job": "deploy"})
    await eventually(lambda: site.app.db.read(lambda db: not turns.count_open(db)))

    async def page(request):
        return web.Response(text="Price: 49")

    def has_seen_a_page(db):
        return db.execute("SELECT 1 FROM baselines").fetchone()

    async with RawTestServer(page) as shop:
        url = str(shop.make_url("/kettle"))
        await site.operation("schedules.create", name="kettle", when="every 1h", watch=url)
        await eventually(lambda: site.app.db.read(has_seen_a_page))
    model.will(call("terminal", command="echo boiling; sleep 600", background=True))
    await site.say("Boil the water", "kitchen")
    await site.close()


SCENES = {"format": use, "unfinished": interrupt, "features": explore}


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


async def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        async with FakeModel() as model:
            os.environ |= {"HOME": scratch, "MODEL_URL": model.url}
            site = Site(Path(scratch), model)
            site.forks = False
            shutil.copy(target / "config.toml", site.config_file)
            await SCENES[target.name.partition("-")[0]](site, model)
        # These caches hold only the paths of the machine that wrote them.
        with closing(sqlite3.connect(site.state / "aidaemon.db", isolation_level=None)) as db:
            db.executescript("DELETE FROM skill_files; VACUUM")
        for cache in site.state.glob("search-cache.db*"):
            cache.unlink()
        with tarfile.open(target / "state.tar.gz", "w:gz") as archive:
            archive.add(site.state, "state", filter=anonymous)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
