"""Starts the encoder's child process, and passes texts to it and vectors back."""

import asyncio
import base64
import itertools
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from aidaemon.core.children import Child, ChildEnded
from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.encoder import LAYERS_FILE
from aidaemon.llm.embedded.fetching import fetch_in_child, mark_error_seen

T = TypeVar("T")

_PACKAGES = ("gguf", "huggingface_hub", "numpy", "onnx")
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would otherwise keep the weights as they were read, beside their rearranged copies.
    "MALLOC_MMAP_THRESHOLD_": "131072",
}
# A child that is silent for this long is stuck, and is replaced.
_PATIENCE_SECS = 60
_SHUT_DOWN = "The embedded encoder has been shut down."
# The number of a request, and its vectors in base 64.
_Answer = tuple[int, list[str]]


def installed() -> bool:
    return all(map(find_spec, _PACKAGES))


class EncoderProcess:
    def __init__(self, folder: Path, threads: int) -> None:
        self._folder = folder
        self._threads = threads
        # One child's life: from its download to its end, whose reason is the task's error.
        self._life: asyncio.Task[None] | None = None
        self._child: asyncio.Future[Child]
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[list[str]]] = {}
        self._closed = False

    async def start(self) -> None:
        await self._started()

    async def encode(self, texts: list[str], background: bool) -> list[bytes]:
        """What is not for the `background` has a thread of its own, and never waits for that."""
        child, life = await self._started()
        number = next(self._numbers)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            child.send((number, texts, background))
            async with asyncio.timeout(_PATIENCE_SECS):
                return [base64.b64decode(vector) for vector in await _while_alive(answer, life)]
        except TimeoutError:
            life.cancel()
            await asyncio.wait([life])
            raise ModelError(f"The embedded encoder was silent for {_PATIENCE_SECS} s.") from None
        finally:
            del self._asked[number]

    async def close(self) -> None:
        self._closed = True
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    async def _started(self) -> tuple[Child, asyncio.Task[None]]:
        if self._closed:
            raise ModelError(_SHUT_DOWN)
        if self._life is None or self._life.done():
            self._child = asyncio.get_running_loop().create_future()
            self._life = asyncio.create_task(self._live(self._child), name="embedded-encoder")
            self._life.add_done_callback(mark_error_seen)
        life = self._life
        return await _while_alive(self._child, life), life

    async def _live(self, started: asyncio.Future[Child]) -> None:
        if not await asyncio.to_thread((self._folder / LAYERS_FILE).is_file):
            advice = "The embedded encoder could not be fetched. Check the free memory."
            await fetch_in_child(f"{__package__}.weights:fetch", self._folder, advice)
        child = await Child.start(
            f"{__package__}.child:serve",
            *(str(self._folder), self._threads),
            error=ModelError,
            env=_ENVIRONMENT,
            own_session=True,  # Ctrl-C at the prompt must not unload it.
        )
        async with child:
            try:
                await child.receive(bool)
                started.set_result(child)
                while True:
                    number, vectors = await child.receive(_Answer)
                    if number in self._asked:  # Unless its caller has given up.
                        self._asked[number].set_result(vectors)
            except ChildEnded as end:
                advice = (
                    "The embedded encoder stopped. Check that there is enough free memory, or "
                    f"delete {self._folder} to have it fetched again."
                )
                # Once it has been given texts, its log could quote one.
                log = [] if started.done() else end.log[-1:]
                raise ModelError(" ".join([advice, str(end), *log])) from None


async def _while_alive(awaited: asyncio.Future[T], life: asyncio.Task[None]) -> T:
    """Neither is cancelled if the caller is."""
    if not awaited.done():
        either: list[asyncio.Future[Any]] = [awaited, life]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if awaited.done():
        return awaited.result()
    raise ModelError(_SHUT_DOWN if life.cancelled() else str(life.exception()))
