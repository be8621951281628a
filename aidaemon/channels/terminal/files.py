"""Reads a file on the user's side, to be attached to a message."""

import base64
from pathlib import Path

from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.turns import MAX_UPLOAD_BYTES


def attachment(path: Path) -> dict[str, str]:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_UPLOAD_BYTES + 1)
    except (OSError, RuntimeError) as error:
        raise InvalidInput(f"{path} can't be read: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_UPLOAD_BYTES:
        raise TooLarge(f"{path} is over the limit of {MAX_UPLOAD_BYTES // 10**6} MB.")
    return {"name": path.name, "base64": base64.b64encode(data).decode()}
