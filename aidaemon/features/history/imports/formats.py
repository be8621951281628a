"""The records of each kind of export, and the messages in them."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from aidaemon.core.errors import InvalidInput
from aidaemon.core.marks import OUTSIDE
from aidaemon.features.history.imports.store import Role, Said

_Time = Annotated[datetime, BeforeValidator(lambda at: at.strip() if isinstance(at, str) else at)]
_Role = Annotated[Role, BeforeValidator(lambda role: str(role).strip().lower())]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Line(_Record):
    conversation: str
    at: _Time
    role: _Role
    text: str

    def messages(self, zone: tzinfo) -> Iterator[Said]:
        yield Said(self.conversation, _seconds(self.at, zone), self.role, self.text, "")


class _ChatGptMessage(_Record):
    author: dict[str, Any]
    create_time: datetime | None = None
    content: dict[str, Any]
    recipient: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def cites_sources(self) -> bool:
        keys = ("citations", "content_references", "search_result_groups")
        return any(map((self.metadata or {}).get, keys))

    @property
    def text(self) -> str:
        """Reasoning, code for tools and custom instructions have no `parts`."""
        hidden = (self.metadata or {}).get("is_visually_hidden_from_conversation")
        parts = self.content.get("parts")
        if hidden or self.recipient not in (None, "all") or not isinstance(parts, list):
            return ""
        # What was spoken is an object with a text. An image is one without.
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        return "\n".join(text for text in texts if isinstance(text, str))


class _ChatGptNode(_Record):
    message: _ChatGptMessage | None = None
    parent: str | None = None


class _ChatGptConversation(_Record):
    id: str | None = None
    conversation_id: str | None = None
    create_time: datetime
    mapping: dict[str, _ChatGptNode]
    current_node: str | None = None

    def messages(self, zone: tzinfo) -> Iterator[Said]:
        at, mark = self.create_time, ""
        name = f"chatgpt:{self.conversation_id or self.id or at.timestamp()}"
        for message in self._thread():
            at, role = message.create_time or at, message.author.get("role")
            if role == "user":
                mark = ""
                yield Said(name, _seconds(at, zone), "user", message.text, mark)
            elif role == "assistant":
                mark = OUTSIDE if message.cites_sources else mark
                yield Said(name, _seconds(at, zone), "assistant", message.text, mark)
            elif role == "tool":
                mark = OUTSIDE

    def _thread(self) -> list[_ChatGptMessage]:
        """Edits and second tries make a tree. This is the branch that was on show."""
        nodes, thread = dict(self.mapping), []
        key = self.current_node if self.current_node in nodes else next(reversed(nodes), None)
        while node := nodes.pop(key or "", None):
            thread.append(node.message)
            key = node.parent
        return [message for message in reversed(thread) if message]


class _ClaudeBlock(_Record):
    type: str
    text: str | None = None


class _ClaudeMessage(_Record):
    sender: Literal["human", "assistant"]
    created_at: datetime
    text: str | None = None
    content: list[_ClaudeBlock] | None = None


class _ClaudeConversation(_Record):
    uuid: str
    chat_messages: list[_ClaudeMessage]

    def messages(self, zone: tzinfo) -> Iterator[Said]:
        for message in self.chat_messages:
            # Where there are blocks, `text` repeats them with the thinking mixed in.
            blocks = message.content or [_ClaudeBlock(type="text", text=message.text)]
            yield Said(
                f"claude:{self.uuid}",
                _seconds(message.created_at, zone),
                "user" if message.sender == "human" else "assistant",
                "\n".join(b.text for b in blocks if b.text and b.type in ("text", "voice_note")),
                OUTSIDE if any(block.type == "tool_result" for block in blocks) else "",
            )


def messages_in(record: object, zone: tzinfo) -> Iterator[Said]:
    """A time that names no zone is in `zone`."""
    if not isinstance(record, dict):
        raise InvalidInput('it must be an object with "conversation", "at", "role" and "text".')
    if "mapping" in record:
        return _ChatGptConversation.model_validate(record).messages(zone)
    if "chat_messages" in record:
        return _ClaudeConversation.model_validate(record).messages(zone)
    return _Line.model_validate(record).messages(zone)


def _seconds(at: datetime, zone: tzinfo) -> float:
    if not 1970 < at.year < 3000:
        raise InvalidInput(f"the year {at.year} can't be right. Give a time as 2025-01-31T09:00Z.")
    return at.replace(tzinfo=at.tzinfo or zone).timestamp()
