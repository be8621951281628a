"""Makes a picture into what models take."""

import base64
import io
import re
from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG\r\n|RIFF....WEBP|GIF8[79]a", re.DOTALL)
# Providers scale down to about this anyway, and refuse large files.
_LONGEST_SIDE = 1568
_SENT_AS_IT_IS_BYTES = 1_000_000


@dataclass(frozen=True)
class Picture:
    data: bytes
    media_type: str
    # The original's width and height.
    pixels: tuple[int, int]

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


def is_image(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def fitted(data: bytes) -> Picture:
    """Small enough, and of one frame."""
    from PIL import Image, ImageOps

    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        pixels, still = image.size, not getattr(image, "is_animated", False)
        if still and len(data) <= _SENT_AS_IT_IS_BYTES and max(pixels) <= _LONGEST_SIDE:
            # A damaged one would have the provider refuse the whole request.
            image.load()
            return Picture(data, image.get_format_mimetype() or "", pixels)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        upright = ImageOps.exif_transpose(image).convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
        raise InvalidInput("The image is damaged, or has too many pixels.") from None
    flat.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=85)
    return Picture(buffer.getvalue(), "image/jpeg", pixels)
