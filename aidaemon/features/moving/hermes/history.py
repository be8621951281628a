"""What the owner and the assistant said to each other in private, from state.db."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from aidaemon.core.marks import OUTSIDE
from aidaemon.core.text import counted
from aidaemon.features.history import Said
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.hermes.home import NEWER
from aidaemon.features.moving.reading import database

# Whoever wrote there had the owner's account on the machine.
LOCAL = ("cli", "tui", "desktop", "acp", "local")
_UNATTENDED = ("cron", "subagent", "tool", "curator", "webhook")
_SCHEMA_VERSION = 22
_WHOSE = ("user_id", "chat_id", "chat_type")
_PARTS = "\0json:"
_YEAR_3000 = 32_503_680_000
# Hermes stores its own notes as messages. What the person wrote follows one of these, if anything.
_NOTE = ("[CONTEXT ", "[PRIOR CONTEXT", "[IMPORTANT: ", "[System: ", "[System note: ")
_AFTER_NOTE = re.compile(
    r"(?:.*(?:not the summary above ---|the skill invocation: )|\[System note: .*?\]\n\n)"
    r"(.*?)(?:\n\n\[Runtime note:.*)?",
    re.DOTALL,
)

_Row = dict[str, Any]


def messages(file: Path, found: Found) -> Iterator[Said]:
    with found.reading("history", file.name):
        if not file.exists():
            return
        with database(file) as db:
            (version,) = db.execute("SELECT max(version) FROM schema_version").fetchone()
            if version > _SCHEMA_VERSION:
                found.leave("history", file.name, NEWER)
            for first, sessions in _conversations(db, found).items():
                with found.reading("history", f"session {first}"):
                    yield from _said(db, f"hermes:{first}", sessions)


def _conversations(db: Connection, found: Found) -> dict[str, list[str]]:
    """Sessions by the first of their line: a long chat goes on in a child of the one before."""
    lines: dict[str, list[str]] = {}
    known: dict[str, _Row] = {}
    left = Counter[tuple[str, str]]()
    for row in map(dict, db.execute("SELECT * FROM sessions ORDER BY started_at")):
        parent = known.get(row.get("parent_session_id") or "", {})
        whose = {key: row.get(key) or parent.get(key) for key in _WHOSE}
        known[row["id"]] = whose | {"first": (first := parent.get("first", row["id"]))}
        if why := _why_not(row | whose, found.owners):
            left[row["source"], why] += 1
        else:
            lines.setdefault(first, []).append(row["id"])
    for (source, why), count in left.items():
        found.leave("history", f"{counted(count, 'session')} of {source}", why)
    return lines


def _why_not(session: _Row, owners: set[str]) -> str:
    source, kind = session["source"], session["chat_type"]
    if source in _UNATTENDED or "_delegate_from" in (session.get("model_config") or ""):
        return "No person took part."
    if source in LOCAL and kind in (None, "dm") and not session["chat_id"]:
        return ""
    if not (session["user_id"] and kind):
        return "Nothing says who wrote there."
    # On Slack, Hermes also calls a private chat of several people a dm.
    if kind != "dm" or (source == "slack" and not str(session["chat_id"]).startswith("D")):
        return "A group's words are not the owner's private past."
    if f"{source}:{session['user_id']}" not in owners:
        return "Whoever wrote there is not known as the owner."
    return ""


def _said(db: Connection, conversation: str, sessions: list[str]) -> Iterator[Said]:
    # To shorten a chat, Hermes stores its start and end once more, with new times.
    seen: set[int] = set()
    has_copies, mark = False, ""
    for session in sessions:
        rows = db.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", (session,))
        for row in map(dict, rows):
            role, at = row["role"], float(row["timestamp"])
            has_copies = has_copies or bool(row.get("compacted"))
            taken_back = not (row.get("active", 1) or row.get("compacted"))
            mark = {"user": "", "tool": OUTSIDE}.get(role, mark)
            if role not in ("user", "assistant") or taken_back or row.get("observed"):
                continue
            text = _text(row["content"] or "")
            if 0 < at < _YEAR_3000 and not (has_copies and hash((role, text)) in seen):
                yield Said(conversation, at, role, text, mark)
            seen.add(hash((role, text)))
        has_copies = True


def _text(content: str) -> str:
    if content.startswith(_PARTS):
        parts = json.loads(content.removeprefix(_PARTS))
        parts = parts if isinstance(parts, list) else [parts]
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        content = "\n".join(text for text in texts if isinstance(text, str))
    if content.startswith(_NOTE):
        return own[1].strip() if (own := _AFTER_NOTE.fullmatch(content)) else ""
    return content
