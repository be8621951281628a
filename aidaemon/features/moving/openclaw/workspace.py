"""The workspace's Markdown files, as a persona, facts and notes to recall."""

import hashlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from aidaemon.core.marks import OUTSIDE
from aidaemon.core.text import counted
from aidaemon.features.history import Said
from aidaemon.features.moving.found import Fact, Found
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.openclaw.templates import Entry, entries, own_entries
from aidaemon.features.moving.reading import read_text

# Not `instructions` for AGENTS.md: that has room for 20, and the file also holds notes on tools.
_CATEGORIES = {"USER.md": "user", "MEMORY.md": "notes", "AGENTS.md": "rules", "TOOLS.md": "tools"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read_workspace(source: Source, found: Found) -> None:
    if not source.workspace.is_dir():
        found.leave("file", str(source.workspace), "The agent's workspace is not there.")
        return
    found.persona = _persona(source, found)
    for name, category in _CATEGORIES.items():
        for entry in _own(source, found, name):
            if "superseded" not in entry.comment:
                found.facts.append(Fact(category, _with_heading(entry)))
    found.history.append(_notes(source.workspace / "memory", found))
    if _own(source, found, "BOOT.md"):
        found.leave("file", "BOOT.md", "aidaemon runs nothing when it starts. Make it a schedule.")


def _own(source: Source, found: Found, name: str) -> list[Entry]:
    generated = {row["sha256"] for row in source.tables["workspace_generated_bootstrap_hashes"]}
    with found.reading("file", name):
        text = read_text(source.workspace / name) or read_text(source.workspace / name.lower())
        if hashlib.sha256(text.encode()).hexdigest() not in generated:
            return list(own_entries(text))
    return []


def _persona(source: Source, found: Found) -> str:
    identity = [e for e in _own(source, found, "IDENTITY.md") if "Avatar:" not in e.text[:12]]
    name = source.of_agent("identity", "name")
    if name and name != source.agent and not any(name in entry.text for entry in identity):
        identity.insert(0, Entry("", f"Name: {name}", is_item=True))
    parts = ["You are:", *_markdown(identity)] if identity else []
    return "\n\n".join([*parts, *_markdown(_own(source, found, "SOUL.md"))])


def _markdown(written: list[Entry]) -> Iterator[str]:
    for heading, section in groupby(written, lambda entry: entry.heading):
        if heading:
            yield f"## {heading}"
        for is_item, run in groupby(section, lambda entry: entry.is_item):
            texts = [entry.text for entry in run]
            yield "- " + "\n- ".join(texts) if is_item else "\n\n".join(texts)


def _with_heading(entry: Entry) -> str:
    text = entry.text.replace("**", "") if entry.is_item else entry.text
    is_title = re.search(r"(?i)\.md\b|^(long.term )?memory$", entry.heading)
    return f"{entry.heading}: {text}" if entry.heading and not is_title else text


def _notes(folder: Path, found: Found) -> Iterator[Said]:
    """Daily notes are too many for the prompt, so they go where recall finds them."""
    copies = 0
    for file in sorted(folder.rglob("*.md")):
        name = file.relative_to(folder)
        if name.parts[0] == "dreaming" or name.parts[0].startswith("."):
            continue
        with found.reading("file", f"memory/{name}"):
            text = read_text(file)
            if text.startswith("# Session: "):
                copies += 1
                continue
            at = file.stat().st_mtime
            if day := _DAY.match(file.name):
                at = datetime.fromisoformat(day[0]).replace(hour=12, tzinfo=UTC).timestamp()
            for entry in entries(text):
                # The agent may have noted a stranger's words.
                yield Said(
                    f"openclaw:memory/{name}", at, "assistant", _with_heading(entry), OUTSIDE
                )
    if copies:
        why = "They are copies of chats, which may be other people's. Your own come as history."
        found.leave("history", f"{counted(copies, 'session note')} in memory/", why)
