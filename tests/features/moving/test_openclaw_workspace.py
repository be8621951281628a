import hashlib

import pytest

from aidaemon.features.moving.openclaw import templates
from tests.features.moving.openclaw_folder import STATE_DB, Folder


@pytest.fixture
def claw(tmp_path):
    return Folder(tmp_path)


def skill(name, metadata="{}"):
    return f"---\nname: {name}\ndescription: Does {name}.\nmetadata: {metadata}\n---\nDo it.\n"


def test_only_what_was_added_to_a_template_comes(claw, monkeypatch):
    starter = "# Starter\n\nA stock sentence.\n\n- **Name:**\n  _(choose)_\n- **Mood:**\n"
    known = frozenset(map(templates.fingerprint, starter.splitlines()))
    monkeypatch.setattr(templates, "_known", lambda: known)
    for name in ("SOUL", "IDENTITY", "USER", "AGENTS", "HEARTBEAT"):
        claw.write(f"workspace/{name}.md", starter)
    found = claw.read()
    assert (found.persona, found.facts, found.schedules) == ("", [], [])

    claw.write("workspace/IDENTITY.md", starter.replace("Name:**", "Name:** Beacon"))
    claw.write("workspace/SOUL.md", f"{starter}\n## Tone\n\n- Dry.\n- Brief.\n")
    assert claw.read().persona == "You are:\n\n- **Name:** Beacon\n\n## Tone\n\n- Dry.\n- Brief."


def test_a_newer_template_is_known_by_the_hash_that_openclaw_kept(claw):
    digest = hashlib.sha256(claw.write("workspace/SOUL.md", "New stock.").read_bytes()).hexdigest()
    claw.insert(STATE_DB, "workspace_generated_bootstrap_hashes", sha256=digest)
    assert claw.read().persona == ""


def test_facts_and_notes(claw):
    claw.write(
        "workspace/USER.md",
        "<!-- status: superseded -->\n\n- Prefer tea.\n\n<!-- status: active -->\n\n- Prefer mate.",
    )
    claw.write("workspace/MEMORY.md", "# MEMORY.md\nA boat.\n## Shed\n- Green\n  - and damp\n- Old")
    claw.write("workspace/memory/2026-03-02.md", "- Ordered quinces.")
    claw.write("workspace/memory/2026-03-02-chat.md", "# Session: 2026-03-02\n\nuser: not mine")
    claw.write("workspace/memory/dreaming/deep/2026-03-02.md", "A report.")
    found = claw.read()
    assert [(fact.category, fact.text) for fact in found.facts] == [
        ("user", "Prefer mate."),
        ("notes", "A boat."),
        ("notes", "Shed: Green\n  - and damp"),
        ("notes", "Shed: Old"),
    ]
    assert [said[1:] for said in found.said] == [
        (1772452800, "assistant", "Ordered quinces.", "outside")
    ]
    assert list(found.why) == ["1 session note in memory/"]


def test_a_copied_folder_is_read_for_its_own_workspace(claw):
    original = claw.write("../old/.openclaw/desk/SOUL.md", "The original.").parent.resolve()
    claw.config(agents={"entries": {"main": {"workspace": str(original)}}})
    claw.write("desk/SOUL.md", "Speak like a ferryman.")
    assert claw.read().persona == "Speak like a ferryman."


def test_skills_by_precedence_with_only_their_own_variables(claw):
    about = '{"openclaw": {"skillKey": "t", "primaryEnv": "T_KEY", "requires": {"env": ["PORT"]}}}'
    files = {
        "workspace/skills/sea/tides": skill("tides", about),
        "skills/old-tides": skill("tides"),
        "skills/off": skill("off"),
        "skills/empty": "",
        "../extra/knots": skill("knots"),
        "../outside": skill("outside"),
    }
    for folder, text in files.items():
        claw.write(f"{folder}/SKILL.md", text)
    (claw.path / "workspace/skills/link").symlink_to(claw.path.parent / "outside")
    claw.write(".env", "PORT=Brest\nOTHER_KEY=other-0001")
    entries = {"t": {"apiKey": "key-0001"}, "off": {"enabled": False}, "github": {"apiKey": "k"}}
    claw.config(skills={"entries": entries, "load": {"extraDirs": ["~/extra"]}})
    found = claw.read()
    assert [folder.name for folder in found.skills] == ["tides", "knots"]
    assert found.values == {"skills.env.tides": {"PORT": "Brest", "T_KEY": "secret:key-0001"}}
    assert set(found.why) == {"link", "old-tides", "off", "empty", "github", "OTHER_KEY"}

    claw.config(agents={"defaults": {"skills": ["off"]}})
    assert [folder.name for folder in claw.read().skills] == ["off"]


def job(name, schedule=None, **keys):
    schedule = schedule or {"kind": "every", "everyMs": 5_400_000}
    payload = {"kind": "agentTurn", "message": "Look."}
    return {"id": name, "name": name, "schedule": schedule, "payload": payload, **keys}


def store(claw, one):
    row = {"name": one["name"], "enabled": one.get("enabled", True), "sort_order": 0}
    claw.insert(STATE_DB, "cron_jobs", **row, job_json=one)


@pytest.mark.parametrize("in_database", [True, False])
def test_cron_jobs(claw, in_database):
    left = [
        job("command", payload={"kind": "command", "argv": ["true"]}),
        job("gated", trigger={"script": "x"}),
        job("exit", {"kind": "on-exit"}),
        job("seconds", {"kind": "cron", "expr": "*/5 * * * * *"}),
        job("theirs", agentId="clerk"),
        job("upkeep", declarationKey="memory-core:memory-dreaming-promotion"),
        job("broken", payload=None),
    ]
    jobs = [
        *left,
        job("often", enabled=False),
        job("daily", {"kind": "cron", "expr": "0 30 7 * * 1-5", "tz": "Europe/Oslo"}),
        job("once", {"kind": "at", "at": "2040-01-02T03:04:05.000Z"}),
        job("early", {"kind": "at", "atMs": 2209086245000}),
    ]
    claw.write("cron/jobs.json", {"version": 1, "jobs": [job("stale")] if in_database else jobs})
    for one in jobs if in_database else []:
        store(claw, one)
    found = claw.read()
    assert [(s.name, s.when, s.timezone, s.prompt, s.note) for s in found.schedules] == [
        ("often", "every 90m", "", "Look.", "It was switched off there."),
        ("daily", "30 7 * * 1-5", "Europe/Oslo", "Look.", ""),
        ("once", "2040-01-02T03:04:05+00:00", "", "Look.", ""),
        ("early", "2040-01-02T03:04:05+00:00", "", "Look.", ""),
    ]
    assert list(found.why) == [one["name"] for one in left]


@pytest.mark.parametrize("in_database", [True, False])
def test_a_heartbeat_with_a_checklist_becomes_a_schedule(claw, in_database):
    claw.config(agents={"defaults": {"heartbeat": {"every": "2h"}}})
    checklist = "# A comment\n\n- Is the ferry late?\n"
    if in_database:
        store(claw, job("beat", payload={"kind": "heartbeat"}))
        claw.insert(STATE_DB, "cron_job_scratch", job_id="beat", content=checklist)
    else:
        claw.write("workspace/HEARTBEAT.md", checklist)
    [schedule] = claw.read().schedules
    assert schedule.when == "every 2h"
    assert schedule.prompt.endswith("\n\n- Is the ferry late?")


def test_a_job_from_a_private_chat_names_its_maker(claw):
    store(claw, job("theirs", sessionKey="agent:main:slack:direct:u02b"))
    store(claw, job("mine", sessionKey="agent:main:main"))
    assert [schedule.maker for schedule in claw.read().schedules] == ["slack:U02B", ""]
