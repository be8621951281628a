"""Reads the folder of Hermes Agent. The formats are those of its version 0.19."""

import os
import re
from pathlib import Path

from aidaemon.config.values import expand_home
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Fact, Found
from aidaemon.features.moving.hermes import channels, history, jobs, providers, skills, tools
from aidaemon.features.moving.hermes.home import Home
from aidaemon.features.moving.reading import read_text

_SIGNS = ("config.yaml", "SOUL.md", "state.db", "memories", "cron/jobs.json")
_MEMORIES = {"USER.md": "user", "MEMORY.md": "notes"}
# The one paragraph that it starts with, or the heading of an older template.
_STOCK_SOUL = re.compile(r"You are Hermes Agent, [^\n]*investigations\.|# Hermes Agent Persona|")
_WITHOUT_A_PLACE = {
    "plugins": "They are code for Hermes Agent alone.",
    "hooks": "They are code for Hermes Agent alone.",
    "scripts": "Scripts run only as part of a skill here. Put them in one.",
    "webhook_subscriptions.json": "Webhooks are set up anew here, in [hooks] of the config.",
}


def default_folder() -> Path:
    root = expand_home(os.environ.get("HERMES_HOME", "").strip() or "~/.hermes")
    profile = read_text(root / "active_profile").strip()
    return root if profile in ("", "default") else root / "profiles" / profile


def read(folder: Path) -> Found:
    if not any(os.path.lexists(folder / sign) for sign in _SIGNS):
        raise InvalidInput(
            f"{folder} is not a folder of Hermes Agent, or can't be read. "
            "Name the one that holds its config.yaml."
        )
    found = Found()
    home = Home(folder, found)
    for part in (providers, channels, tools, skills, jobs):
        with found.reading("file", f"its {part.__name__.rpartition('.')[2]}"):
            part.read(home, found)
    _read_memory(home, found)
    found.history.append(history.messages(folder / "state.db", found))
    with found.reading("file", "the rest"):
        _list_the_rest(home, found)
    return found


def _read_memory(home: Home, found: Found) -> None:
    with found.reading("persona", "SOUL.md"):
        soul = re.sub(r"(?s)<!--.*?-->", "", read_text(home.folder / "SOUL.md")).strip()
        found.persona = "" if _STOCK_SOUL.fullmatch(soul) else soul
    for name, category in _MEMORIES.items():
        with found.reading("fact", f"memories/{name}"):
            entries = read_text(home.folder / "memories" / name).split("\n§\n")
            found.facts += [Fact(category, entry) for entry in entries if entry.strip()]
    if service := home.table("memory").get("provider"):
        found.leave("fact", str(service), "That service keeps its memories outside this folder.")


def _list_the_rest(home: Home, found: Found) -> None:
    for name, why in _WITHOUT_A_PLACE.items():
        if (path := home.folder / name).is_file() or any(path.glob("*")):
            found.leave("file", name, why)
    for profile in sorted(home.folder.glob("profiles/*/")):
        why = f"A profile is an assistant of its own: `aidaemon import hermes {profile}`"
        found.leave("file", f"profiles/{profile.name}", why)
    if names := home.unused_secrets():
        why = "No setting that comes uses them. Give a skill its own with `aidaemon secrets set`."
        found.leave("setting", ", ".join(names), why)
    if keys := home.unused_keys():
        why = "These keys of config.yaml have no counterpart here, or mean something else."
        found.leave("setting", ", ".join(keys), why)
