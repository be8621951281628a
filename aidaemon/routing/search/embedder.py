"""Shares one encoder between messages, which come first, and vectors made in the background."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from itertools import islice

from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import ModelError, RequestRejected
from aidaemon.core.journal import tell
from aidaemon.core.recent import Recent
from aidaemon.llm.encoders import EmbeddedEncoder, Encoder
from aidaemon.llm.failures import Transient
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.terms import ends
from aidaemon.routing.search.vectors import Item, Vector, Vectors, VectorSet, blended
from aidaemon.store.search_cache import SearchCache, key_of

log = logging.getLogger(__name__)

# Of a set's vectors, before meaning counts.
SHARE_NEEDED = 0.9

_UNKNOWN = bytes(4)
# The encoder's time grows with the text.
_MESSAGE_CHARS = 300
# Messages whose vectors are kept, at 2 kB each: all that are on their way to a model at once.
_RECENT = 1024
# Passages wait for a pause of this length, since one message is often soon followed by another.
_LULL_SECS = 0.1
_PATIENCE_SECS = 2
# A single command has no later message that could use what it started.
_COMMAND_PATIENCE_SECS = 8
# A message waits for this many, so that a skill or an example just added counts at once.
_FEW = 8
# After a failure the encoder rests, so that not every message waits for it to fail again.
_REST = Backoff(15, 3600)
_RETRY = Backoff(1, 60)
_PROGRESS_SECS = 5
# Goes with each request to a provider: when its vector changes, the model has been swapped.
SAMPLE_TEXT = "Which model is this?"


class Embedder:
    def __init__(self, encoder: Encoder, cache: SearchCache, background: bool) -> None:
        self._encoder = encoder
        # Replaced when the model is. Until its sample is known, no stored vector is its own.
        self.vectors = Vectors(cache, encoder.identity, _UNKNOWN if encoder.may_change else b"")
        self._cache = cache
        self._sample_key = key_of("sample", encoder.identity)
        # Why the encoder's latest attempt failed, if it did.
        self.failure = ""
        self._started = False
        self._background = background
        self._small_talk: VectorSet | None = None
        self._waiting: dict[bytes, Item] = {}
        self._work: asyncio.Task[None] | None = None
        # Routing and recall both ask for a message's vector, and again when its turn resumes.
        self._recent: Recent[str, Vector] = Recent(_RECENT)
        self._asked: dict[str, asyncio.Task[Vector | None]] = {}
        self._last_message = -math.inf
        self._no_messages = asyncio.Event()
        self._no_messages.set()
        self._rests, self._rest_until = 0, 0.0

    @property
    def percent_made(self) -> int:
        return 100 * len(self.vectors) // max(len(self.vectors) + len(self._waiting), 1)

    @property
    def is_local(self) -> bool:
        return isinstance(self._encoder, EmbeddedEncoder)

    @property
    def model(self) -> str:
        """Tells its vectors from any other model's. Empty until that is known."""
        sample = self.vectors.sample
        return "" if sample == _UNKNOWN else key_of(self._encoder.identity, sample.hex()).hex()

    async def vectors_of(self, items: Sequence[Item]) -> VectorSet:
        if self.vectors.sample == _UNKNOWN:
            stored = await asyncio.to_thread(self._cache.get, [self._sample_key])
            if self.vectors.sample == _UNKNOWN:
                self.vectors.sample = stored.get(self._sample_key, _UNKNOWN)
        vectors = self.vectors
        try:
            keys, missing = await vectors.load(items)
        except ModelError as error:
            # The cache holds vectors of two sizes. With keys that none has, the set stays empty.
            self._failed(error)
            keys, missing = [b""] * len(items), {}
        self._waiting = missing | self._waiting
        return VectorSet(vectors, keys)

    async def small_talk(self) -> VectorSet:
        if self._small_talk is None or not self.holds(self._small_talk):
            lines = await asyncio.to_thread(smalltalk.lines)
            self._small_talk = await self.vectors_of([(line,) for line in lines])
        return self._small_talk

    def holds(self, found: VectorSet | None) -> bool:
        """Not once the model has been swapped."""
        return found is not None and found.vectors is self.vectors

    def resume(self) -> None:
        """Only a start or a message calls this, so an idle daemon never retries."""
        if self._background and not self._resting and (self._waiting or not self._started):
            self._working()

    async def catch_up(self) -> None:
        """Start on the waiting vectors and, if they are few, wait for them."""
        self.resume()
        if self._work and self._started and not self._resting and 0 < len(self._waiting) <= _FEW:
            done, _ = await asyncio.wait([self._work], timeout=_PATIENCE_SECS)
            if not done:
                self._failed(ModelError("It is too slow."))

    async def check_model(self) -> None:
        """For a command that is about to rely on all the stored vectors."""
        if self._encoder.may_change and len(self.vectors):
            try:
                await self._encoded([])
            except ModelError as error:
                self._failed(error)

    async def finish(self) -> None:
        """Returns when every vector is made, or the encoder has failed."""
        self._rest_until = 0
        work = self._working()
        while not (await asyncio.wait([work], timeout=_PROGRESS_SECS))[0]:
            if self._started:
                tell(logging.INFO, f"Making the skills' vectors: {self.percent_made}%")

    async def encode(self, message: str) -> Vector | None:
        if self._resting or (self._background and not self._started):
            return None
        message = ends(message, _MESSAGE_CHARS)
        if (known := self._recent.get(message)) is not None:
            return known
        # Another caller may be waiting for it too.
        return await asyncio.shield(self._asked.get(message) or self._ask(message))

    def expect(self, message: str) -> None:
        """Starts on its vector early. It may not be needed, so only if that is free for all."""
        is_idle = self.is_local and self._started and not (self._asked or self._resting)
        if is_idle and self._recent.get(message := ends(message, _MESSAGE_CHARS)) is None:
            self._ask(message)

    async def lull(self) -> None:
        """Returns once no message has needed the encoder for a moment."""
        while self._asked or time.monotonic() < self._last_message + _LULL_SECS:  # noqa: ASYNC110
            await asyncio.sleep(_LULL_SECS)

    async def encode_all(self, texts: Sequence[str]) -> list[bytes] | None:
        """Vectors for the caller to keep, made while no message waits. None if the encoder fails.

        That of a text which the provider refuses is empty.
        """
        if self._resting:
            return None
        made: list[bytes] = []
        try:
            await self._encoder.start()
            for start in range(0, len(texts), size := self._encoder.batch_size):
                made += await self._made([(text,) for text in texts[start : start + size]])
        except ModelError as error:
            self._failed(error)
            return None
        self._succeeded()
        return made

    async def close(self) -> None:
        if tasks := [task for task in (self._work, *self._asked.values()) if task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self._encoder.close()

    @property
    def _resting(self) -> bool:
        return time.monotonic() < self._rest_until

    def _working(self) -> asyncio.Task[None]:
        if self._work is None or self._work.done():
            self._work = asyncio.create_task(self._make_waiting(), name="skill-vectors")
        return self._work

    def _ask(self, message: str) -> asyncio.Task[Vector | None]:
        self._asked[message] = asyncio.create_task(self._encode(message), name="vector")
        self._no_messages.clear()
        return self._asked[message]

    async def _encode(self, message: str) -> Vector | None:
        patience = _PATIENCE_SECS if self._background else _COMMAND_PATIENCE_SECS
        try:
            async with asyncio.timeout(patience):
                (data,) = await self._encoded([message])
                vector = self.vectors.parse(data)
        except TimeoutError:
            self._failed(ModelError(f"It took over {patience} s."))
        except ModelError as error:
            self._failed(error)
        else:
            self._succeeded()
            self._recent.put(message, vector)
            return vector
        finally:
            del self._asked[message]
            self._last_message = time.monotonic()
            if not self._asked:
                self._no_messages.set()
        return None

    async def _make_waiting(self) -> None:
        try:
            await self._encoder.start()
            self._started = True
            while batch := dict(islice(self._waiting.items(), self._encoder.batch_size)):
                made = zip(batch, await self._made(list(batch.values())), strict=True)
                await self.vectors.add({key: vector for key, vector in made if vector})
                for key in batch:
                    del self._waiting[key]
                self._succeeded()
        except ModelError as error:
            self._failed(error)

    async def _made(self, items: list[Item]) -> list[bytes]:
        """A text that the provider refuses goes without a vector, and holds up no other."""
        await self._no_messages.wait()
        try:
            parts = iter(await self._patiently([text for item in items for text in item]))
        except RequestRejected as error:
            if half := len(items) // 2:
                return await self._made(items[:half]) + await self._made(items[half:])
            # Raises if the provider refuses every text, when this one is not at fault.
            await self._patiently(["hello"])
            log.warning("One skill, example or passage is searched by words alone. %s", error)
            return [b""]
        return [blended([next(parts) for _ in item]) for item in items]

    async def _patiently(self, texts: list[str]) -> list[bytes]:
        """A large library can meet a provider's rate limit."""
        return await _RETRY.retrying(self._encoded, Transient, tries=5)(texts, background=True)

    async def _encoded(self, texts: list[str], background: bool = False) -> list[bytes]:
        if not self._encoder.may_change:
            return await self._encoder.encode(texts, background)
        *made, sample = await self._encoder.encode([*texts, SAMPLE_TEXT], background)
        if not self.vectors.is_of(sample):
            if self.vectors.sample == _UNKNOWN:
                self.vectors.sample = sample
            else:
                log.warning(
                    "%s is another model now, so the vectors are made anew.", self._encoder.name
                )
                self.vectors = Vectors(self._cache, self._encoder.identity, sample)
                self._recent.clear()
            await asyncio.to_thread(self._cache.put, {self._sample_key: sample})
        return made

    def _succeeded(self) -> None:
        self.failure, self._started = "", True
        self._rests, self._rest_until = 0, 0

    def _failed(self, error: ModelError) -> None:
        if not self.failure:
            log.warning("Skills are searched by words alone while the encoder fails. %s", error)
        self.failure = str(error)
        if not self._resting:
            self._rests += 1
            self._rest_until = time.monotonic() + _REST.after(self._rests)
