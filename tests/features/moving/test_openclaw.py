"""The command, on an OpenClaw folder."""

import json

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
