"""Takes a stored user message apart into who sent it and their own words."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from aidaemon.features.moving.openclaw.config import dig

_LABEL = r"(?:\(untrusted[^)\n]*\):|⟦openclaw:ctx⟧)"
_BLOCK = re.compile(rf"^([^\n]*{_LABEL})\n```json\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_ADDED = re.compile(
    rf"""
      <<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>> .*? (?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)
    | (?:^Context:\n)? <(active_memory_plugin|relevant-memories)> .*? </\1>
    | ^(?:Untrusted\ context\ \(|Context:\ ⟦openclaw:ctx⟧) .*
    | ^[^\n]*{_LABEL}\n .*? (?:\n\n|\Z)
    | ^\[Chat\ messages\ since\ your\ last\ reply .*? \[Current\ message[^\]\n]*\]
    | \[(Replying\ to|Quoting)\ .*? \[/(?:Replying|Quoting)\]
    | <file\ name= .*? </file>
    | ^(?:System(?:\ \(untrusted\))?:\ |\[media\ attached|\[message_id:|To\ send\ an\ image\ back
        |Delivery:\ (?:to\ send|Final\ assistant|No\ visible)) [^\n]*
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# As in "[Telegram Name id:42 2026-01-30 09:00 UTC]", or only a day and a time.
_HEADER = re.compile(r"\[(\w+) ([^\]\n]*?)\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]*\]\s*")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_HEADER_SENDER = re.compile(r"id:(-?\w+)|(\+\d{7,})")
_QUEUED = re.compile(r"\n---\nQueued #\d+[^\n]*\n")
# What OpenClaw itself says in the user's place. Later versions also give these a provenance.
_NOT_SPOKEN = re.compile(
    r"\[(OpenClaw |cron:|Subagent |Inter-session |Internal task |System( Message)?\]|Queued )"
    r"|/[a-z_]+(@\w+)?(\s|$)|Read HEARTBEAT\.md|Follow the heartbeat|Run the following periodic"
    r"|A new session was started|Pre-compaction memory flush|A scheduled (reminder|cron event)"
    r"|An async command (you ran|completion)|A (background|subagent) task |OpenClaw runtime context"
    r"|You are running a boot check"
)


@dataclass(frozen=True)
class Spoken:
    text: str
    sender: str
    channel: str
    chat: str
    # OpenClaw's own verdict, where it stored one.
    by_owner: bool | None
    in_group: bool
    forwarded: bool


def spoken(message: dict[str, Any], text: str) -> Iterator[Spoken]:
    """Nothing for heartbeats and the like, and several for messages that were queued together."""
    if dig(message, "provenance", "kind") in (None, "external_user"):
        is_queue = "[Queued messages while agent was busy]" in text
        for part in _QUEUED.split(text)[1:] if is_queue else [text]:
            said = _opened(message, part)
            if said.text and not _NOT_SPOKEN.match(said.text):
                yield said


def _opened(message: dict[str, Any], text: str) -> Spoken:
    # The first of each name is OpenClaw's. A later one may have been typed.
    blocks = {label.split()[0]: body for label, body in reversed(_BLOCK.findall(text))}
    info, person = (json.loads(blocks.get(name, "{}")) for name in ("Conversation", "Sender"))
    text = _ADDED.sub("", _BLOCK.sub("", text)).strip()
    stored = message.get("__openclaw") or {}
    channel = dig(stored, "transport", "channel") or message.get("sourceChannel") or ""
    senders = [stored.get("senderId"), message.get("senderId"), info.get("sender_id")]
    senders += [dig(info, "sender", "id"), dig(person, "id"), info.get("sender")]
    if header := _HEADER.match(text):
        text = text[header.end() :]
        if header[1] not in _WEEKDAYS:
            channel = channel or header[1].lower()
            senders += [found[1] or found[2] for found in _HEADER_SENDER.finditer(header[2])][-1:]
    return Spoken(
        text=text,
        sender=str(next(filter(None, senders), "")),
        channel=channel,
        chat=dig(stored, "transport", "conversationRef") or "",
        by_owner=stored.get("senderIsOwner"),
        in_group=any(map(info.get, ("is_group_chat", "group_subject", "group_channel"))),
        forwarded="Forwarded" in blocks or text.startswith("[Forwarded from "),
    )
