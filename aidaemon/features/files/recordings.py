"""Gives a sound file or a video as its transcript."""

import asyncio
import hashlib
import re

from aidaemon.core.images import is_image
from aidaemon.core.recent import Recent
from aidaemon.core.text import well_formed
from aidaemon.llm.models import Models

_KEPT = 16
# Providers go by the name's ending, so one that is wrong or missing is replaced.
_SIGNATURES = {
    ".ogg": rb"OggS\0",
    ".mp3": rb"ID3[\2-\4]|\xff[\xe3\xf2\xf3\xfa\xfb]",
    ".wav": rb"RIFF....WAVE",
    ".flac": rb"fLaC[\0\x80]",
    ".m4a": rb"\0...ftypM4[AB]",
    ".mp4": rb"\0...ftyp",
    ".webm": rb"\x1a\x45\xdf\xa3",
    ".aac": rb"\xff[\xf1\xf9]",
    ".amr": rb"#!AMR",
}


def sound_suffix(data: bytes) -> str:
    """Empty if it is no recording."""
    found = (suffix for suffix, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL))
    return "" if is_image(data) else next(found, "")


class Recordings:
    def __init__(self, models: Models) -> None:
        self._models = models
        # By content, so that reading on isn't paid for again.
        self._kept: Recent[bytes, str] = Recent(_KEPT)

    async def transcript(self, data: bytes) -> str:
        key = (await asyncio.to_thread(hashlib.sha256, data)).digest()
        if (text := self._kept.get(key)) is None:
            heard = await self._models.transcribe(f"recording{sound_suffix(data)}", data)
            text = f"[Transcript]\n{well_formed(heard) or '(no speech)'}"
            self._kept.put(key, text)
        return text
