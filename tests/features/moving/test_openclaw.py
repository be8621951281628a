"""The command, on an OpenClaw folder."""

import json
import re

from tests.features.moving.folders import fingerprint, rows, skill
from tests.features.moving.openclaw_folder import TOKEN, Folder

KEY = "forge_9f8e7d6c5b4a3f2e1d0c"


async def test_all_comes_once_with_no_secret_shown(site, tmp_path):
    claw = Folder(tmp_path / "theirs")
    claw.config(
        channels={"telegram": {"botToken": TOKEN, "allowFrom": [1]}},
        mcp={"servers": {"off": {"command": "forge", "args": ["--token", KEY], "enabled": False}}},
        agents={"defaults": {"heartbeat": {"prompt": "Check the ferry.", "every": "1h30m"}}},
    )
    claw.write("workspace/SOUL.md", "Speak like a ferryman.")
    claw.write("workspace/MEMORY.md", "- The shed is green.")
    claw.write("workspace/skills/tides/SKILL.md", skill("tides"))
    message = {"role": "user", "content": f"Use {KEY} now.", "timestamp": 1772442000000}
    claw.write("agents/main/sessions/sessions.json", {"agent:main:main": {"sessionId": "s"}})
    claw.write("agents/main/sessions/s.jsonl", {"type": "message", "message": message})
    before = fingerprint(claw.path)

    async def added():
        done = await site.cli("import", "openclaw", claw.path, "--json", "--yes")
        assert done.code == 0, done.err
        assert TOKEN not in done.out + done.err
        return {item["kind"] for item in json.loads(done.out)["items"] if item["status"] == "added"}

    assert await added() == {"setting", "persona", "fact", "skill", "schedule", "history"}
    assert await added() == set()
    assert rows(site, "SELECT text FROM imported") == [("Use [redacted] now.",)]
    assert fingerprint(claw.path) == before


async def test_the_plan_asks_only_for_the_variables_that_do_not_come(site, tmp_path):
    claw = Folder(tmp_path / "theirs")
    about = '{"openclaw": {"primaryEnv": "KEY", "requires": {"env": ["PORT", "ZONE"]}}}'
    text = f"---\nname: Sea Tides\ndescription: Tides.\nmetadata: {about}\n---\nLook.\n"
    claw.write("workspace/skills/tides/SKILL.md", text)
    claw.config(skills={"entries": {"Sea Tides": {"apiKey": KEY, "env": {"PORT": "Brest"}}}})

    async def asked_for(*flags):
        plan = (await site.cli("import", "openclaw", claw.path, "--dry-run", *flags)).out
        assert plan.count("secrets set sea-tides") == len(re.findall("(missing|absent) +var", plan))
        return set(re.findall(r"secrets set sea-tides (\w+)", plan))

    assert await asked_for() == await asked_for("--full") == {"ZONE"}
    # The section here stays as it is, so theirs doesn't come.
    site.configure('[skills.env.sea-tides]\nZONE = "west"')
    assert await asked_for() == {"KEY", "PORT"}
