"""The file that says who the assistant is, in place of the built-in identity."""

import asyncio
import hashlib
import logging
import os
import stat
from collections.abc import AsyncIterator
from dataclasses import dataclass

from aidaemon.config.load import Config
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, InvalidInput, StorageError, TooLarge
from aidaemon.core.files import opened, write_atomically
from aidaemon.core.people import Actor
from aidaemon.core.stamps import check_stamp, stamp
from aidaemon.core.text import counted, well_formed
from aidaemon.core.turns import Turn
from aidaemon.engine.agent.prompt import IDENTITY, room_for_persona
from aidaemon.llm.models import Models
from aidaemon.ui.findings import Finding

log = logging.getLogger(__name__)

MAX_CHARS = 16_000
_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class PersonaFile:
    path: str
    text: str = ""
    # Stands for its bytes. Empty if there is no file, and None if it can't be read.
    revision: str | None = ""
    # Why the built-in identity is used in its place.
    problem: str = ""

    @property
    def stamp(self) -> str:
        return stamp(self.revision)


class Persona:
    built_in = IDENTITY

    def __init__(self, config: Config, models: Models) -> None:
        self._path = config.persona_file
        self._is_named = config.settings.daemon.persona is not None
        self._models = models
        self._last = PersonaFile(str(self._path))
        self._saving = asyncio.Lock()

    async def show(self, actor: Actor) -> PersonaFile:
        actor.require_owner("see the persona")
        return await self._current()

    async def save(self, actor: Actor, text: str, shown: str) -> None:
        """`shown` is the stamp of the file that was edited."""
        actor.require_owner("change the persona")
        text = well_formed(text).replace("\r\n", "\n").strip()
        if len(text) > MAX_CHARS:
            raise TooLarge(f"The persona {_too_long(text)}")
        async with self._saving:
            await asyncio.to_thread(self._write, text and f"{text}\n", shown)
        await self._current()

    async def identity(self, turn: Turn) -> str:
        file = await self._current()
        if file.problem:
            turn.trace.note("The persona could not be used. `aidaemon doctor` says why.")
        elif len(file.text) > room_for_persona(self._models.window_chars):
            turn.trace.note("The persona was too long for this model, which saw only part of it.")
        return "" if file.problem else file.text

    async def look(self) -> None:
        await self._current()

    def problems(self) -> list[str]:
        """As of the last look."""
        return [self._last.problem] if self._last.problem else []

    async def check(self) -> AsyncIterator[Finding]:
        file = await asyncio.to_thread(self._read)
        room = room_for_persona(self._models.window_chars)
        if file.problem:
            yield Finding("persona", "error", file.problem)
        elif len(file.text) > room:
            cut = f"This model sees only {room:,} characters of {file.path}. Shorten it."
            yield Finding("persona", "warning", cut)
        elif file.text:
            yield Finding("persona", "ok", f"{file.path}, {counted(len(file.text), 'character')}")
        else:
            yield Finding("persona", "ok", f"the built-in one; {file.path} would replace it")

    async def _current(self) -> PersonaFile:
        """Read each time, since a file's times can stay the same through a change."""
        # To find that there is none takes less than a thread would.
        there = os.path.lexists(self._path)  # noqa: ASYNC240
        file = await asyncio.to_thread(self._read) if there else self._read()
        if file.problem and file.problem != self._last.problem:
            log.warning("%s", file.problem)
        self._last = file
        return file

    def _read(self) -> PersonaFile:
        try:
            data = self._bytes()
        except FileNotFoundError:
            if self._is_named or self._path.is_symlink():
                return self._unusable("does not exist. Write it, or correct daemon.persona.", "")
            return PersonaFile(str(self._path))
        except OSError as error:
            return self._unusable(f"can't be read: {error.strerror or error}. Check the file.")
        if (revision := hashlib.sha256(data).hexdigest()) == (last := self._last).revision:
            return last
        try:
            text = well_formed(decode_text(data)).strip()
        except InvalidInput as error:
            return self._unusable(f"can't be read: {error}", revision)
        if len(text) > MAX_CHARS:
            return self._unusable(_too_long(text), revision, text)
        return PersonaFile(str(self._path), text, revision)

    def _bytes(self) -> bytes:
        # Without O_NONBLOCK, a named pipe would hang the open.
        with opened(self._path, os.O_RDONLY | os.O_NONBLOCK) as file:
            info = os.fstat(file)
            if not stat.S_ISREG(info.st_mode):
                raise OSError("it is not a file")
            if info.st_size > _MAX_BYTES:
                raise OSError(f"it is far over the limit of {MAX_CHARS:,} characters")
            return os.read(file, _MAX_BYTES)

    def _unusable(self, why: str, revision: str | None = None, text: str = "") -> PersonaFile:
        problem = f"The persona {self._path} {why} Until then, the built-in one is used."
        return PersonaFile(str(self._path), text, revision, problem)

    def _write(self, text: str, shown: str) -> None:
        now = self._read()
        if now.revision is None:
            raise Conflict(now.problem)
        check_stamp(shown, now.stamp, "The persona's file")
        try:
            write_atomically(self._path, text.encode())
        except OSError as error:
            raise StorageError(
                f"{self._path} was not written: {error.strerror}. Check that the disk has room "
                "and that the daemon may write there."
            ) from error


def _too_long(text: str) -> str:
    return f"has {len(text):,} characters, and the limit is {MAX_CHARS:,}. Shorten it."
