"""What the daemon and its child say to each other, as one line of JSON a message."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

# Cached vectors are filed under this name, so it changes whenever they would.
ENCODER_NAME = "paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Launch:
    """The daemon's only message. Everything else is sent by the child."""

    cache_dir: str
    model_path: str | None
    threads: int | None
    context_tokens: int
    # It turns text into vectors instead of answering it.
    encoder: bool = False


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Downloading:
    name: str
    done_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class Served:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    calls_tools: bool
    demonstration: bool
    context_tokens: int


@dataclass(frozen=True)
class Failed:
    reason: str


Message = Launch | Notice | Downloading | Served | Failed
Report = Callable[[Notice | Downloading], None]

_KINDS: dict[str, type[Message]] = {
    kind.__name__: kind for kind in (Launch, Notice, Downloading, Served, Failed)
}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, fields = json.loads(line)
    return _KINDS[kind](**fields)
