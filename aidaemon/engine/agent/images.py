"""Puts pictures before the model: those that were attached, and those that tools read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.folder import Folder
from aidaemon.core.images import Picture, fitted
from aidaemon.core.messages import Message
from aidaemon.core.turns import MAX_UPLOAD_BYTES
from aidaemon.engine.agent.history import split_turns

MAX_IMAGES = 10
_MAX_READ_IMAGES = 8
# Of several turns together. Some servers take no more than five in a request.
_MAX_KEPT_IMAGES = 4

_GONE = "\n[The image is not attached now. Read it again if you need to see it.]"


def picture(folder: Folder, name: str) -> Picture | None:
    """None if it is gone, or no picture that models read."""
    try:
        return fitted(folder.read(name, MAX_UPLOAD_BYTES))
    except AidaemonError:
        return None


def illustrated(messages: Sequence[Message], shrinks: int) -> list[Message]:
    """With their images. Those may be what made a request too long, so each shrink has fewer."""
    turns = split_turns(messages)
    first = len(turns) - 1 if shrinks else _first_with_images(turns)
    shown = []
    for number, turn in enumerate(turns):
        read = [file for step in turn[1:] for file in step.image_files]
        latest = {*turn[0].image_files, *read[::-1][: _MAX_READ_IMAGES >> shrinks]}
        shown += [_loaded(message, latest if number >= first else set()) for message in turn]
    return shown


def _first_with_images(turns: Sequence[Sequence[Message]]) -> int:
    """Images stay where they are, so caches hit, until new ones make too many."""
    first = held = 0
    for number, turn in enumerate(turns):
        new = sum(len(message.image_files) for message in turn)
        held += new
        if new and held > _MAX_KEPT_IMAGES:
            first, held = number, new
    return first


def _loaded(message: Message, wanted: set[str]) -> Message:
    if not message.image_files:
        return message
    files = (Path(file) for file in message.image_files if file in wanted)
    pictures = (picture(Folder(file.parent, "the copies"), file.name) for file in files)
    urls = tuple(one.url for one in pictures if one)
    gone = _GONE if len(urls) < len(message.image_files) else ""
    return replace(message, content=message.content + gone, images=urls, image_files=())
