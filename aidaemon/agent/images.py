"""Makes attached pictures into what a model takes."""

import base64
import io
from collections.abc import Sequence

from aidaemon.core.errors import AidaemonError
from aidaemon.core.folder import Folder
from aidaemon.core.turns import MAX_UPLOAD_BYTES, Attachment

MAX_IMAGES = 10

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
# Providers scale down to about this anyway, and refuse large files.
_LONGEST_SIDE = 1568
_SENT_AS_IT_IS_BYTES = 1_000_000


def pictures(files: Sequence[Attachment]) -> list[Attachment]:
    return [file for file in files if file.media_type.startswith("image/")]


def data_url(workspace: Folder, file: Attachment) -> str | None:
    """None if it is gone, or no picture that models read."""
    from PIL import Image, ImageOps

    try:
        data = workspace.read(file.name, MAX_UPLOAD_BYTES)
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        kind = image.get_format_mimetype()
        if len(data) > _SENT_AS_IT_IS_BYTES or max(image.size) > _LONGEST_SIDE:
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
            flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
            buffer = io.BytesIO()
            flat.convert("RGB").save(buffer, "JPEG", quality=85)
            data, kind = buffer.getvalue(), "image/jpeg"
    except (AidaemonError, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
