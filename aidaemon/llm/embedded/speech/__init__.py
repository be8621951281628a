"""Whisper on this machine. Each recording has a child process, so no memory is held in between.

The daemon imports only this module. The others need the `local` extra, and run in the child.
"""

import asyncio
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from aidaemon.config.load import Config
from aidaemon.core.children import Child, ChildEnded, variables
from aidaemon.core.errors import ModelError
from aidaemon.core.shares import Places, give_way
from aidaemon.llm.embedded.fetching import fetch_in_child, mark_error_seen

MAX_MINUTES = 15

_PACKAGES = ("av", "gguf", "huggingface_hub", "pywhispercpp")
_AT_ONCE = 3
_PATIENCE_SECS = 600
# Threads that spin while they wait make two recordings at once many times slower.
_THREADS = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
_OR_A_PROVIDER = "or set provider.models.transcription."


@dataclass(frozen=True)
class Setup:
    # "tiny", "base", "small" or "off".
    size: str
    file: Path
    # The user's own, which is never fetched.
    is_given: bool = False
    language: str = "auto"
    threads: int | None = None


class Whisper:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._places = Places(_AT_ONCE)
        self._fetching: asyncio.Task[None] | None = None

    @classmethod
    def from_config(cls, config: Config) -> Self:
        own = config.settings.embedded
        size, given = own.speech_model, own.speech_model_path
        file = given or config.cache_dir.absolute() / "models" / f"whisper-{size}-q8_0.bin"
        return cls(Setup(size, file, bool(given), own.speech_language, own.threads))

    def obstacle(self) -> str:
        """Why it can't be used, with the fix. Empty if it can."""
        if self.setup.size == "off":
            return (
                f'No model is set for speech. Set embedded.speech_model = "base", {_OR_A_PROVIDER}'
            )
        if not all(map(find_spec, _PACKAGES)):
            return (
                "Transcribing on this machine needs packages that are not installed. "
                f"Run `pip install '.[local]'` in aidaemon's checkout, {_OR_A_PROVIDER}"
            )
        if self.setup.is_given and not self.setup.file.is_file():
            return f"{self.setup.file} is no file. Correct embedded.speech_model_path."
        return ""

    async def transcribe(self, data: bytes) -> str:
        """Empty if nobody speaks."""
        if obstacle := await asyncio.to_thread(self.obstacle):
            raise ModelError(obstacle)
        # The recording is looked at first, so that one that is refused costs no download.
        while (heard := await self._hear(data)) is None:
            if self._fetching is None or self._fetching.done():
                self._fetching = asyncio.create_task(self._fetch(), name="whisper-download")
                self._fetching.add_done_callback(mark_error_seen)
            # It goes on if the caller gives up, or a slow connection would never finish.
            await asyncio.wait([fetching := self._fetching])
            if fetching.cancelled():
                raise ModelError("The download of the speech model was stopped.")
            fetching.result()
        return heard

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    async def _hear(self, data: bytes) -> str | None:
        async with self._places.taken():
            env = _THREADS | variables("OMP_*", "GGML_*")
            function = f"{__name__}.child:hear"
            child = await Child.start(function, self.setup, data, error=ModelError, env=env)
            try:
                async with child, asyncio.timeout(_PATIENCE_SECS):
                    give_way(child.pid)
                    return await child.receive(str | None)
            except TimeoutError:
                problem = "The recording took too long to transcribe. Send a shorter one."
            except ChildEnded as end:  # Not with its log, which may quote the recording's tags.
                problem = (
                    f"Whisper failed. {end} Check that there is enough free memory, and that "
                    f"{self.setup.file} is a whole whisper.cpp model."
                )
        raise ModelError(problem)

    async def _fetch(self) -> None:
        advice = "The speech model could not be fetched. Check the free memory."
        await fetch_in_child(f"{__name__}.weights:fetch", self.setup, advice)
