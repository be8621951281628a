"""The chat model, in a child process that speaks the OpenAI API."""

import asyncio
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

from aidaemon.config.providers import Server
from aidaemon.core.children import Child, ChildEnded
from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.fetching import hub_variables, mark_error_seen
from aidaemon.llm.embedded.progress import ProgressDisplay
from aidaemon.llm.embedded.protocol import Downloading, Launch, Served

_PACKAGES = ("gguf", "huggingface_hub", "numpy", "xllamacpp")
_ADVICE = (
    "The embedded model could not start. Check that there is enough free memory, lower "
    "[embedded] context_tokens, or set [embedded] model_path to another GGUF chat model."
)


def installed() -> bool:
    return all(find_spec(package) for package in _PACKAGES)


class EmbeddedModel:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._child: Child | None = None
        self._startup: asyncio.Task[Served] | None = None
        self._closed = False

    async def serve(self) -> Served:
        """Say where the model answers, starting it if need be. A restart changes port and key."""
        if self._closed:
            raise ModelError("The embedded model has been shut down.")
        running = self._child and self._child.running
        if self._startup is None or (self._startup.done() and not running):
            self._startup = asyncio.create_task(self._start(), name="embedded-model-startup")
            self._startup.add_done_callback(mark_error_seen)
        startup = self._startup
        if not startup.done():
            # Unlike awaiting the task itself, this leaves it running if the caller is cancelled.
            await asyncio.wait([startup])
        if startup.cancelled():
            raise ModelError("The embedded model was shut down while it was starting.")
        return startup.result()

    async def located(self, server: Server) -> Server:
        """The server, with all that is known only once it runs."""
        served = await self.serve()
        return replace(server, fast=served.primary, **vars(served))

    async def close(self) -> None:
        """Stop the model for good."""
        self._closed = True
        if self._startup:
            self._startup.cancel()
            await asyncio.wait([self._startup])
        if self._child:
            await self._child.stop()

    async def _start(self) -> Served:
        if not installed():
            raise ModelError(
                "The embedded model needs packages that are not installed. "
                "Run `pip install '.[local]'` in aidaemon's checkout, or configure a provider."
            )
        if self._child:
            await self._child.stop()
        self._child = child = await Child.start(
            "aidaemon.llm.embedded.child:serve",
            self._launch,
            error=ModelError,
            env=hub_variables(),
            own_session=True,  # Ctrl-C at the prompt must not unload the model.
        )
        try:
            return await _wait_until_served(child)
        except BaseException:
            await child.stop()
            raise


async def _wait_until_served(child: Child) -> Served:
    try:
        with closing(ProgressDisplay()) as display:
            while True:
                message = await child.receive(Served | Downloading | str)
                if isinstance(message, Served):
                    return message
                display.show(message)
    except ChildEnded as end:
        raise ModelError("\n  ".join([f"{_ADVICE} {end}", *end.log])) from None
