"""Puts pictures before the model: those that were attached, and those that tools read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.folder import Folder
from aidaemon.core.images import fitted
from aidaemon.core.messages import Message
from aidaemon.core.turns import MAX_UPLOAD_BYTES, Attachment

MAX_IMAGES = 10
MAX_READ_IMAGES = 8

_GONE = "\n[The image is not attached now. Read it again if you need to see it.]"


def pictures(files: Sequence[Attachment]) -> list[Attachment]:
    return [file for file in files if file.media_type.startswith("image/")]


def data_url(folder: Folder, name: str) -> str | None:
    """None if it is gone, or no picture that models read."""
    try:
        return fitted(folder.read(name, MAX_UPLOAD_BYTES)).url
    except AidaemonError:
        return None


def illustrated(steps: Sequence[Message], most: int) -> list[Message]:
    """A turn's steps, with the images of the latest results that have one."""
    shown = list(steps)
    with_image = [(at, step) for at, step in enumerate(steps) if step.image_file]
    for age, (at, step) in enumerate(reversed(with_image)):
        file = Path(step.image_file)
        if age < most and (url := data_url(Folder(file.parent, "the copies"), file.name)):
            shown[at] = replace(step, images=(url,))
        else:
            shown[at] = replace(step, content=step.content + _GONE)
    return shown
