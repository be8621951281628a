"""A small folder in the shapes that OpenClaw writes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from aidaemon.features.moving.openclaw import read

AGENT_DB = "agents/main/agent/openclaw-agent.sqlite"
STATE_DB = "state/openclaw.sqlite"
TOKEN = "123456:telegram-token-for-tests"


class Folder:
    def __init__(self, home: Path):
        self.path = home / ".openclaw"
        (self.path / "workspace").mkdir(parents=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    def config(self, **keys):
        self.write("openclaw.json", keys)

    def telegram(self, *users, owners=(), **keys):
        account = {"botToken": TOKEN, "allowFrom": users, **keys}
        self.config(channels={"telegram": account}, commands={"ownerAllowFrom": owners})

    def insert(self, database, table, **row):
        file = self.path / database
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
            values = [json.dumps(v) if isinstance(v, dict) else v for v in row.values()]
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)

    def read(self):
        """With its history read, and its secrets in the open."""
        found = read(self.path)
        found.said = [said for part in found.history for said in part]
        found.texts = [said.text for said in found.said]
        found.why = {left.name: left.why for left in found.left}
        found.values = {".".join(place): _opened(v) for place, v in found.settings.items()}
        return found


def _opened(value):
    if isinstance(value, dict):
        return {key: _opened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_opened, value))
    return f"secret:{value.get_secret_value()}" if isinstance(value, SecretStr) else value
