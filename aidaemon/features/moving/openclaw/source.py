"""Where OpenClaw keeps things: its config, variables, shared database and default agent."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.core.secrets import secret_values
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.openclaw.config import dig, expanded, load_config
from aidaemon.features.moving.reading import database, read_dotenv

_CONFIGS = ("openclaw.json", "clawdbot.json")
_STATE_NAME = re.compile(r"\.(openclaw(-.+)?|clawdbot)")
_CREDENTIAL = re.compile(r"(?i)(api.?key|token|secret|password|recoveryKey|privateKey)$")
_TABLES = (
    "channel_pairing_allow_entries",
    "config_machine_state",
    "cron_job_scratch",
    "cron_jobs",
    "secret_store_entries",
    "workspace_generated_bootstrap_hashes",
)


def default_folder() -> Path:
    home = _home()
    if given := _variable("OPENCLAW_STATE_DIR"):
        return _from_home(given, home)
    if (profile := _variable("OPENCLAW_PROFILE")) and profile.lower() != "default":
        return home / f".openclaw-{profile}"
    folders = [home / ".openclaw", home / ".clawdbot"]
    return next(filter(Path.is_dir, folders), folders[0])


def table(db: Connection, name: str) -> list[Row]:
    """Empty if the version that wrote the database had no such table."""
    return db.execute(f"SELECT * FROM {name}").fetchall() if has_table(db, name) else []


def has_table(db: Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


class Source:
    def __init__(self, folder: Path, found: Found) -> None:
        self.folder = folder = folder.absolute()
        self.home = folder.parent if _STATE_NAME.fullmatch(folder.name) else _home()
        file = next(filter(Path.is_file, (folder / name for name in _CONFIGS)), None)
        file = self._overridden("OPENCLAW_CONFIG_PATH") or file
        if not file and not any((folder / name).is_dir() for name in ("agents", "workspace")):
            raise InvalidInput(
                f"{folder} is not an OpenClaw folder: it has no openclaw.json. "
                "Name the folder that has, which is usually ~/.openclaw."
            )
        config = load_config(file, found) if file else {}
        # With no config to go by, nothing shows who was let in.
        self.is_damaged = bool(found.left)
        self.variables = self._variables(config, found)
        self.config: dict[str, Any] = expanded(config, self.variables)
        self.tables: dict[str, list[Row]] = {name: [] for name in _TABLES}
        if (shared := folder / "state" / "openclaw.sqlite").is_file():
            with found.reading("file", shared.name), database(shared) as db:
                self.tables = {name: table(db, name) for name in _TABLES}
            self.is_damaged = self.is_damaged or any(x.name == shared.name for x in found.left)
        self.agents: dict[str, dict[str, Any]] = {"main": {}}
        with found.reading("setting", "agents"):
            self.agents = self._agents() or self.agents
        marked = [name for name, agent in self.agents.items() if agent.get("default")]
        self.agent = (marked or (["main"] if "main" in self.agents else list(self.agents)))[0]
        stored = [row["value"] for row in self.tables["secret_store_entries"] if _is_secret(row)]
        found.secrets += [*secret_values(self.variables), *_credentials(self.config), *stored]

    def get(self, *keys: str) -> Any:
        return dig(self.config, *keys)

    def of_agent(self, *keys: str) -> Any:
        own = dig(self.agents[self.agent], *keys)
        return self.get("agents", "defaults", *keys) if own is None else own

    def machine_state(self, key: str) -> Any:
        rows = self.tables["config_machine_state"]
        return next((json.loads(r["value_json"]) for r in rows if r["state_key"] == key), None)

    def path(self, written: str) -> Path:
        """If the folder was copied from elsewhere, paths into the original lead into the copy."""
        path = self.folder / _from_home(expanded(written, os.environ), self.home)
        is_profile = _STATE_NAME.fullmatch(self.folder.name)
        for at, part in enumerate([] if path.is_relative_to(self.folder) else path.parts):
            # One profile may really use another's workspace.
            if part == self.folder.name if is_profile else _STATE_NAME.fullmatch(part):
                inner = path.parts[at + 1 :]
                if self.folder.joinpath(*inner[:1]).exists():
                    return self.folder.joinpath(*inner)
        return path

    @property
    def workspace(self) -> Path:
        if own := self.agents[self.agent].get("workspace"):
            return self.path(own)
        if common := self.get("agents", "defaults", "workspace"):
            choices = [self.path(common) / self.agent, self.path(common)]
        else:
            usual = self._overridden("OPENCLAW_WORKSPACE_DIR") or self.folder / "workspace"
            choices = [self.folder / f"workspace-{self.agent}", usual]
        # Versions differ in whether the first of several agents has a folder of its own.
        return choices[0] if len(self.agents) > 1 and choices[0].is_dir() else choices[1]

    @property
    def agent_folder(self) -> Path:
        given = self.agents[self.agent].get("agentDir")
        return self.path(given) if given else self.folder / "agents" / self.agent / "agent"

    @property
    def agent_database(self) -> Path:
        return self.agent_folder / "openclaw-agent.sqlite"

    def _overridden(self, name: str) -> Path | None:
        """The environment speaks of the default folder only."""
        given = _variable(name)
        applies = given and self.folder.resolve() == default_folder().resolve()
        return _from_home(given, _home()) if applies else None

    def _variables(self, config: dict[str, Any], found: Found) -> dict[str, str]:
        variables: dict[str, str] = {}
        for block in (config.get("env"), dig(config, "env", "vars")):
            if isinstance(block, dict):
                variables |= {name: v for name, v in block.items() if v and isinstance(v, str)}
        files = [self.folder / ".env"]
        if self.folder.name == ".openclaw":
            files.insert(0, self.home / ".config" / "openclaw" / "gateway.env")
        for file in files:
            with found.reading("file", file.name):
                variables |= read_dotenv(file)
        return variables

    def _agents(self) -> dict[str, dict[str, Any]]:
        listed = {agent["id"]: agent for agent in self.get("agents", "list") or []}
        agents = self.get("agents", "entries") or listed
        return {name.lower(): {**agent} for name, agent in agents.items()}


def _is_secret(row: Row) -> bool:
    return bool(row["kind"] == "secret" and row["value"])


def _credentials(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        if name in ("env", "headers"):
            yield from secret_values({k: v for k, v in value.items() if isinstance(v, str)})
        for key, item in value.items():
            yield from _credentials(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _credentials(item, name)
    elif value and isinstance(value, str) and _CREDENTIAL.search(name) and value[0] != "$":
        yield value


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    return "" if value in ("undefined", "null") else value


def _home() -> Path:
    return Path(_variable("OPENCLAW_HOME") or "~").expanduser()


def _from_home(path: str, home: Path) -> Path:
    return home / path[2:] if path == "~" or path.startswith("~/") else Path(path)
