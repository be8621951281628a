"""Small folders in the shape that Hermes Agent writes, and a way to import them."""

import hashlib
import json
import sqlite3
from contextlib import closing

import yaml

BOT = "123456789:AAbotbotbotbotbotbotbotbotbot0123456"
ROUTER = "or-v1-0a1b2c3d4e5f6a7b8c9d"
FORGE = "forge_9f8e7d6c5b4a3f2e1d0c"
UNUSED = "fal-77aa88bb99cc00dd"
SECRETS = (BOT, ROUTER, FORGE, UNUSED)
_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS schema_version AS SELECT 22 AS version;
CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, source, user_id, chat_id, chat_type,
    model_config, parent_session_id, started_at DEFAULT 1700000000);
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp,
    observed DEFAULT 0, active DEFAULT 1, compacted DEFAULT 0);
CREATE INDEX IF NOT EXISTS by_session ON messages (session_id);
"""


def write(folder, files):
    for path, content in files.items():
        if not isinstance(content, str):
            content = (yaml.safe_dump if path.endswith(".yaml") else json.dumps)(content)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return folder


def skill(name, body="Do it well."):
    return f"---\nname: {name}\ndescription: Helps with {name}\n---\n{body}\n"


def job(name, **more):
    schedule = {"kind": "cron", "expr": "0 9 * * 1"}
    return {"name": name, "prompt": f"Do {name}", "schedule": schedule, "enabled": True} | more


def open_state(folder):
    db = sqlite3.connect(folder / "state.db", isolation_level=None)
    db.executescript(_TABLES)
    return db


def _insert(db, table, row):
    marks = ", ".join("?" * len(row))
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])


def add_session(db, name, *said, source="cli", **columns):
    """Texts alternate between the user and the assistant. A dict gives a row's own columns."""
    db.execute("BEGIN")
    _insert(db, "sessions", {"id": name, "source": source, **columns})
    (start,) = db.execute("SELECT 1700000000 + count(*) FROM messages").fetchone()
    for n, one in enumerate(said):
        row = {"session_id": name, "role": ("user", "assistant")[n % 2], "timestamp": start + n}
        _insert(db, "messages", row | (one if isinstance(one, dict) else {"content": one}))
    db.execute("COMMIT")


def dm(user, source="telegram"):
    return {"source": source, "user_id": user, "chat_id": user, "chat_type": "dm"}


def lived_in(folder):
    forge = {"command": "npx", "args": ["-y", "forge-mcp"], "env": {"FORGE_TOKEN": "${FORGE}"}}
    variables = f"TELEGRAM_BOT_TOKEN={BOT}\nTELEGRAM_ALLOWED_USERS=11\nFORGE={FORGE}\n"
    files = {
        "config.yaml": {
            "model": {"provider": "openrouter", "default": "vendor/big"},
            "timezone": "Asia/Tokyo",
            "mcp_servers": {"forge": forge},
        },
        ".env": f"{variables}export OPENROUTER_API_KEY='{ROUTER}'\nFAL_KEY={UNUSED}\n",
        "SOUL.md": "You are Juniper, and brief.",
        "memories/USER.md": f"Has a dog called Quillon\n§\nThe image key is {UNUSED}",
        "memories/MEMORY.md": "The server runs Debian",
        "skills/home/plants/SKILL.md": skill("plants"),
        "cron/jobs.json": {"jobs": [job("digest", prompt=f"Read the forge with {FORGE}")]},
    }
    with closing(open_state(write(folder, files))) as db:
        add_session(db, "a", f"My key is {ROUTER}", "Keep it safe.")
        add_session(db, "b", "We sail to Madeira in May", "Lovely.", **dm("11"))
    return folder


def fingerprint(folder):
    return {
        path: (
            path.stat().st_mtime_ns,
            path.is_file() and hashlib.sha256(path.read_bytes()).digest(),
        )
        for path in [folder, *folder.rglob("*")]
    }


def rows(site, query):
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        return db.execute(query).fetchall()


async def move(site, folder, *flags, code=0):
    """The items, by kind and name."""
    done = await site.cli("import", "hermes", folder, "--json", *(flags or ["--yes"]))
    assert done.code == code, done.err
    assert not [secret for secret in SECRETS if secret in done.out + done.err]
    return {(item["kind"], item["name"]): item for item in json.loads(done.out)["items"]}


def having(items, status):
    return {key for key, item in items.items() if item["status"] == status}
