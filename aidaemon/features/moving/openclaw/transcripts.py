"""Picks the owner's messages, and the replies to them, out of a transcript's events.

By default all private chats share one transcript, so each message is judged by its sender.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from aidaemon.core.marks import OUTSIDE, QUOTE
from aidaemon.core.text import counted
from aidaemon.features.history import Said
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.openclaw.config import dig
from aidaemon.features.moving.openclaw.envelopes import Spoken, spoken
from aidaemon.features.moving.openclaw.people import People, everyone, plain_id
from aidaemon.features.moving.openclaw.source import Source

# Parts of a session's key.
_SHARED = {"group", "channel", "room", "openai", "openai-user", "openresponses"}
_UNATTENDED = {"cron", "hook", "subagent", "acp", "heartbeat", "boot"}
# The gateway's own clients, which hold its token.
_LOCAL = re.compile(r"cli|gateway-client|webchat(-ui)?|openclaw-(control-ui|tui|macos|ios|android)")
_DIRECTIVE = re.compile(
    r"\[\[\s*(reply_to|audio_as_voice)[^\]]*\]\]|<think>.*?</think>|</?final>", re.DOTALL
)
_SILENT = ("", "NO_REPLY", "HEARTBEAT_OK")
# What is counted, the rest of its name, and why it is left.
_OTHERS = ("message", "of other people", "Only what an owner said in private becomes your history.")
_UNKNOWN = ("message", "with no sender", "Nothing shows that they are yours.")
_GROUPS = ("chat", "of a group or an API client", _OTHERS[2])
_DAMAGED = ("damaged line", "of a transcript", "The lines around the damage come.")


class Transcripts:
    def __init__(self, source: Source, found: Found) -> None:
        # The ids of group chats, which `session.groupScope` can send to the main transcript.
        self.groups: set[str] = set()
        self._agent = source.agent
        self._heartbeat = str(source.of_agent("heartbeat", "prompt") or "").strip()
        self._found, self._skipped = found, Counter[tuple[str, str, str]]()
        self._people = People([], [], is_open=True)
        with found.reading("history", "who the owner is"):
            self._people = everyone(source)
        found.owners.update(self._people.owners)

    def messages(
        self, session: str, key: str, kind: str | None, events: Iterable[str | bytes]
    ) -> Iterator[Said]:
        """`key` is empty for a file that no index names any more."""
        parts = key.lower().split(":")
        if _UNATTENDED.intersection(parts) or (parts[0] == "agent" and parts[1] != self._agent):
            return
        if _SHARED.intersection(parts) or kind in _SHARED:
            self._skipped[_GROUPS] += 1
            return
        name, answering, mark = f"openclaw:{session}", False, ""
        for line in events:
            try:
                event = json.loads(line)
                if event["type"] != "message":
                    continue
                message, at = event["message"], _seconds(event)
                role, text = message["role"], _text(message)
                if role == "user":
                    said = list(spoken(message, text))
                    own = [one for one in said if self._is_own(one, parts)]
                    answering, mark = bool(own) and own == said, ""
                    for one in own:
                        mark = OUTSIDE if one.forwarded else mark
                        yield Said(name, at, "user", one.text, QUOTE if one.forwarded else "")
                elif role != "assistant":
                    mark = OUTSIDE
                elif answering and message.get("provider") != "openclaw":
                    text = _DIRECTIVE.sub("", text).strip()
                    if text not in _SILENT:
                        yield Said(name, at, "assistant", text, mark)
            except (ValueError, TypeError, LookupError, AttributeError):
                # It may have been someone else's message, so what answers it stays behind too.
                answering = False
                self._skipped[_DAMAGED] += 1

    def report(self) -> None:
        for (noun, which, why), count in self._skipped.items():
            self._found.leave("history", f"{counted(count, noun)} {which}", why)

    def _is_own(self, said: Spoken, key: list[str]) -> bool:
        if self._heartbeat and said.text.startswith(self._heartbeat):
            return False
        peer = next(
            (":".join(key[n + 1 :]) for n, k in enumerate(key) if k in ("direct", "dm")), ""
        )
        sender, why = said.sender or peer, _OTHERS
        # Not looked at earlier, since the config here may have changed them.
        owners = [account.split(":", 1) for account in self._found.owners]
        owners = [owner for owner in owners if said.channel in ("", owner[0])]
        if said.in_group or said.chat in self.groups:
            own = False
        elif sender and not _LOCAL.fullmatch(sender):
            own = any(plain_id(on, sender).lower() == user.lower() for on, user in owners)
            own = own or (bool(said.by_owner) and not (said.channel and owners))
        elif said.by_owner or (sender and said.by_owner is None):
            own = True
        else:
            # Where no owners are named, OpenClaw takes even the only user for none.
            alone = not self._people.is_open and self._found.owners.issuperset(self._people.users)
            own = alone and any(key) and not sender
            why = _UNKNOWN if said.by_owner is None else _OTHERS
        self._skipped.update([] if own else [why])
        return own


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if dig(part, "type") == "text")


def _seconds(event: dict[str, Any]) -> float:
    at = event.get("timestamp") or event["message"]["timestamp"]
    return datetime.fromisoformat(at).timestamp() if isinstance(at, str) else float(at) / 1000
