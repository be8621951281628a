"""Finds the default agent's transcripts: in its database, in archives and in JSONL files."""

import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection, Row
from typing import IO

from aidaemon.features.history import Said
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.openclaw.config import load
from aidaemon.features.moving.openclaw.source import Source, has_table, table
from aidaemon.features.moving.openclaw.transcripts import Transcripts
from aidaemon.features.moving.reading import database

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Not what was deleted, nor checkpoints, backups and trajectories.
_TRANSCRIPT = re.compile(r"([^.]+)\.jsonl(\.reset\..+)?")
_ZSTD = b"\x28\xb5\x2f\xfd"


def read_history(source: Source, found: Found) -> None:
    store = source.get("session", "store") or "agents/{agentId}/sessions/sessions.json"
    index = source.path(store.replace("{agentId}", source.agent))
    found.history.append(_History(source, found, index).messages())


class _History:
    def __init__(self, source: Source, found: Found, index: Path) -> None:
        self._database, self._index, self._found = source.agent_database, index, found
        self._transcripts = Transcripts(source, found)
        # Files that the database has taken over.
        self._stored: set[str] = set()

    def messages(self) -> Iterator[Said]:
        if self._database.is_file():
            with (
                self._found.reading("history", self._database.name),
                database(self._database) as db,
            ):
                yield from self._in_database(db)
        yield from self._in_files()
        self._transcripts.report()

    def _in_database(self, db: Connection) -> Iterator[Said]:
        chats = table(db, "conversations")
        self._transcripts.groups = {c["conversation_id"] for c in chats if c["kind"] != "direct"}
        for window in map(dict, table(db, "session_windows")):
            session = window["session_id"]
            self._stored.add(f"{session}.jsonl")
            if window.get("hook_external_content_source") or window.get("plugin_owner_id"):
                continue
            with self._found.reading("history", f"session {session}"):
                key, kind = window["session_key"], window.get("chat_type")
                yield from self._transcripts.messages(session, key, kind, self._events(db, session))
        for row in _rows(db, "session_transcript_archives", "reason", "reset"):
            self._stored.add(row["archive_name"])
            with self._found.reading("history", row["archive_name"]):
                lines = _lines(io.BytesIO(row["archive_blob"]))
                session, key = row["session_id"], row["session_key"]
                yield from self._transcripts.messages(session, key, None, lines)

    def _events(self, db: Connection, session: str) -> Iterator[str | bytes]:
        for cold in _rows(db, "session_transcript_cold_archives", "session_id", session):
            file = self._database.parent.with_name("sessions") / "cold" / cold["archive_name"]
            blob = cold["archive_blob"]
            with io.BytesIO(blob) if blob else file.open("rb") as stream:
                for record in map(json.loads, _lines(stream)):
                    if record["kind"] == "event":
                        yield record["row"]["event_json"]
        query = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"
        for row in db.execute(query, (session,)):
            yield row["event_json"] or b"".join(_lines(io.BytesIO(row["event_zstd"])))

    def _in_files(self) -> Iterator[Said]:
        known = {}
        with self._found.reading("history", self._index.name):
            for key, entry in load(self._index).items():
                name = Path(entry.get("sessionFile") or f"{entry.get('sessionId')}.jsonl").name
                known[name.removesuffix(".jsonl")] = (key, entry.get("chatType"))
        for file in sorted(self._index.parent.glob("*.jsonl*")):
            if (named := _TRANSCRIPT.fullmatch(file.name)) and file.name not in self._stored:
                key, kind = known.get(named[1], ("", None))
                with self._found.reading("history", file.name), file.open("rb") as stream:
                    yield from self._transcripts.messages(named[1], key, kind, _lines(stream))


def _rows(db: Connection, name: str, column: str, value: str) -> Iterator[Row]:
    """One at a time, since each may hold a whole transcript."""
    if has_table(db, name):
        yield from db.execute(f"SELECT * FROM {name} WHERE {column} = ?", (value,))


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    is_packed = stream.read(len(_ZSTD)) == _ZSTD
    stream.seek(0)
    try:
        yield from filter(bytes.strip, zstd.ZstdFile(stream) if is_packed else stream)
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError("damaged archive") from error
