"""Writes the state folder that later versions must open. Run it once for each released format:

python -m tests.compatibility.write_state tests/compatibility/format-N
"""

import asyncio
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming
from tests.fakes.model import FakeModel, Gate, call
from tests.harness import Site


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


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


async def main(target):
    with tempfile.TemporaryDirectory() as scratch:
        async with FakeModel() as model:
            os.environ |= {"HOME": scratch, "MODEL_URL": model.url}
            site = Site(Path(scratch), model)
            shutil.copy(target / "config.toml", site.config_file)
            await use(site, model)
        # These caches hold only the paths of the machine that wrote them.
        with closing(sqlite3.connect(site.state / "aidaemon.db", isolation_level=None)) as db:
            db.executescript("DELETE FROM skill_files; VACUUM")
        for cache in site.state.glob("search-cache.db*"):
            cache.unlink()
        with tarfile.open(target / "state.tar.gz", "w:gz") as archive:
            archive.add(site.state, "state", filter=anonymous)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
