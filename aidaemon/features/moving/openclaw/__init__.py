"""Reads an OpenClaw state folder: SQLite in its later versions, and JSON files in earlier ones."""

from pathlib import Path

from aidaemon.features.moving.found import Found
from aidaemon.features.moving.openclaw.channels import read_channels
from aidaemon.features.moving.openclaw.cron import read_schedules
from aidaemon.features.moving.openclaw.extras import read_extras
from aidaemon.features.moving.openclaw.mcp import read_servers
from aidaemon.features.moving.openclaw.providers import read_provider
from aidaemon.features.moving.openclaw.sessions import read_history
from aidaemon.features.moving.openclaw.skills import read_skills
from aidaemon.features.moving.openclaw.source import Source, default_folder
from aidaemon.features.moving.openclaw.workspace import read_workspace

__all__ = ["default_folder", "read"]


def read(folder: Path) -> Found:
    found = Found()
    source = Source(folder, found)
    with found.reading("setting", "provider"):
        read_provider(source, found)
    with found.reading("setting", "channels"):
        read_channels(source, found)
    with found.reading("mcp", "mcp.servers"):
        read_servers(source, found)
    with found.reading("skill", "skills"):
        read_skills(source, found)
    with found.reading("file", "workspace"):
        read_workspace(source, found)
    with found.reading("schedule", "cron"):
        read_schedules(source, found)
    with found.reading("history", "sessions"):
        read_history(source, found)
    with found.reading("setting", "other settings"):
        read_extras(source, found)
    return found
