"""The daemon's handle on the embedded model: one child, started when first needed."""

import asyncio
from importlib.util import find_spec
from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.process import ChildProcess
from aidaemon.llm.embedded.progress import ProgressDisplay
from aidaemon.llm.embedded.protocol import Downloading, Failed, Launch, Notice, Served

_LOCAL_EXTRA = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


def installed() -> bool:
    return all(find_spec(package) for package in _LOCAL_EXTRA)


class EmbeddedModel:
    def __init__(
        self,
        *,
        cache_dir: Path,
        model_path: Path | None,
        threads: int | None,
        context_tokens: int,
        encoder: bool = False,
    ) -> None:
        self._launch = Launch(
            cache_dir=str(cache_dir.absolute()),
            model_path=str(model_path.absolute()) if model_path else None,
            threads=threads,
            context_tokens=context_tokens,
            encoder=encoder,
        )
        self._child: ChildProcess | None = None
        self._startup: asyncio.Task[Served] | None = None
        self._closed = False

    async def serve(self) -> Served:
        """Say where the model answers, starting it if need be. A restart changes port and key."""
        if self._closed:
            raise ModelError("The embedded model has been shut down.")
        if self._startup is None or (self._startup.done() and not self._running):
            self._startup = asyncio.create_task(self._start(), name="embedded-model-startup")
            self._startup.add_done_callback(_mark_error_seen)
        startup = self._startup
        if not startup.done():
            # Unlike awaiting the task itself, this leaves it running if the caller is cancelled.
            await asyncio.wait([startup])
        if startup.cancelled():
            raise ModelError("The embedded model was shut down while it was starting.")
        return startup.result()

    async def close(self) -> None:
        """Stop the model for good."""
        self._closed = True
        if self._startup:
            self._startup.cancel()
            await asyncio.wait([self._startup])
        if self._child:
            await self._child.stop()

    @property
    def _running(self) -> bool:
        return self._child is not None and self._child.running

    async def _start(self) -> Served:
        if not installed():
            raise ModelError(
                "The embedded model needs packages that are not installed. "
                "Run `pip install '.[local]'` in aidaemon's checkout, or configure a provider."
            )
        if self._child:
            await self._child.stop()
        self._child = child = await ChildProcess.start(self._launch)
        try:
            return await _wait_until_served(child, self._launch)
        except BaseException:
            await child.stop()
            raise


async def _wait_until_served(child: ChildProcess, launch: Launch) -> Served:
    with ProgressDisplay() as display:
        while message := await child.receive():
            match message:
                case Served():
                    return message
                case Failed(reason):
                    raise ModelError(reason)
                case Notice() | Downloading():
                    display.show(message)
    problem = (
        "The embedded encoder could not start. Check that there is enough free memory, or delete "
        f"its file in {launch.cache_dir} to have it fetched again."
        if launch.encoder
        else "The embedded model could not start. Check that there is enough free memory, lower "
        "[embedded] context_tokens, or set [embedded] model_path to another GGUF chat model."
    )
    raise ModelError(f"{problem} {await child.describe_exit()}")


def _mark_error_seen(startup: asyncio.Task[Served]) -> None:
    # If every caller has left, asyncio would log a traceback. The next call tries again anyway.
    if not startup.cancelled():
        startup.exception()
