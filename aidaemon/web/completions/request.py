"""What a client sends, and the history, text and files that are made of it."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from aidaemon.core.errors import InvalidInput
from aidaemon.core.images import fitted
from aidaemon.core.messages import Message
from aidaemon.core.text import one_line
from aidaemon.core.turns import Upload
from aidaemon.engine.agent.images import MAX_IMAGES
from aidaemon.web.bodies import Body, decoded

_DATA_URL = re.compile(r"data:(?:image/([a-z]+))?[^,]{0,200};base64,", re.IGNORECASE)
_URL_CHARS = 2000


class _Image(Body):
    url: str


class _File(Body):
    filename: str | None = None
    file_data: str | None = None


class _Part(Body):
    type: str
    text: str | None = None
    # Some clients give the URL with no object around it.
    image_url: Annotated[
        _Image | None, BeforeValidator(lambda v: {"url": v} if isinstance(v, str) else v)
    ] = None
    file: _File | None = None

    @property
    def inline(self) -> str:
        """The file that it holds itself, still encoded."""
        if self.image_url and self.image_url.url[:5].lower() == "data:":
            return self.image_url.url
        return (self.file and self.file.file_data) or ""

    @property
    def words(self) -> str:
        if self.image_url and not self.inline:
            # Only a tool may fetch it, behind the network guard.
            return f"[An image that was not fetched: {one_line(self.image_url.url, _URL_CHARS)}]"
        return (self.text or "") if self.type == "text" else self.text or f"[{self.type} left out]"

    def upload(self) -> Upload:
        start = _DATA_URL.match(self.inline)
        try:
            data = decoded(self.inline[start.end() if start else 0 :].encode())
        except ValueError:
            raise InvalidInput(
                f"The {self.type} can't be read. Send it as `data:TYPE;base64,DATA`."
            ) from None
        if self.file:
            return Upload(self.file.filename or "file", data)
        return Upload(f"image.{((start and start[1]) or 'png').lower()}", data)


class ClientMessage(Body):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def parts(self) -> list[_Part]:
        if isinstance(self.content, list):
            return self.content
        return [_Part(type="text", text=self.content)]

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.words for part in self.content)
        return self.content or ""

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")


class _StreamOptions(Body):
    include_usage: bool | None = False


class Completion(Body):
    model: str | None = None
    messages: list[ClientMessage] = Field(min_length=1)
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    user: str | None = Field(None, max_length=200)


@dataclass(frozen=True)
class Talk:
    history: list[Message]
    # Those of the last message.
    text: str
    uploads: list[Upload]
    # For each message, a digest of the files in it.
    digests: list[str]


async def read_talk(messages: Sequence[ClientMessage]) -> Talk:
    if messages[-1].role != "user":
        raise InvalidInput("The last message must be the user's.")
    if any(isinstance(message.content, list) for message in messages):
        return await asyncio.to_thread(_talk, messages)
    return _talk(messages)


def _talk(messages: Sequence[ClientMessage]) -> Talk:
    *earlier, last = messages
    room = MAX_IMAGES - sum(bool(part.image_url and part.inline) for part in last.parts)
    history = []
    # The newest images get the room.
    for message in reversed(earlier):
        if message.role == "user" and isinstance(message.content, list):
            history.append(_with_images(message.content, room))
            room -= sum(bool(part.image_url and part.inline) for part in message.content)
        elif message.role != "tool" and message.role != "function":
            role = "system" if message.role == "developer" else message.role
            history.append(Message(role, message.text))
    return Talk(
        history[::-1],
        "\n".join(part.words for part in last.parts if not part.inline),
        [part.upload() for part in last.parts if part.inline],
        [_digest(m.content) if isinstance(m.content, list) else "" for m in messages],
    )


def _with_images(parts: Sequence[_Part], room: int) -> Message:
    lines, images = [], []
    for part in parts:
        url = ""
        if part.image_url and part.inline and (room := room - 1) >= 0:
            url = _fitted_url(part)
        lines.append("[Image]" if url else part.words)
        images.append(url)
    return Message("user", "\n".join(lines), images=tuple(filter(None, images)))


def _fitted_url(part: _Part) -> str:
    """A bad image comes back with every later message, and must not end the conversation."""
    try:
        return fitted(part.upload().data).url
    except InvalidInput:
        return ""


def _digest(parts: Sequence[_Part]) -> str:
    return "".join(hashlib.sha256(p.inline.encode()).hexdigest() for p in parts if p.inline)
