"""The provider and its fallbacks, as one model that retries."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.load import Config
from aidaemon.config.providers import Server
from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import ContextOverflow, ModelError
from aidaemon.core.events import ModelEvent, ModelReplied, Retrying
from aidaemon.llm.budget import Budget, Meter
from aidaemon.llm.connection import Connection
from aidaemon.llm.embedded.chat import EmbeddedModel
from aidaemon.llm.embedded.protocol import Launch
from aidaemon.llm.embedded.speech import Whisper
from aidaemon.llm.failures import OverAllowance, Transient
from aidaemon.llm.openai_client import OpenAIClient
from aidaemon.llm.wire import Request

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECS = 120
_BACKOFF = Backoff(0.5, _LONGEST_WAIT_SECS)
_LONGEST_WAIT_BEFORE_FALLBACK_SECS = 5
_LONGEST_HURRIED_WAIT_SECS = 1
# Fewer than English needs, so that code and other languages fit too.
_CHARS_PER_TOKEN = 3


class Models:
    def __init__(self, connections: Sequence[Connection], budget: Budget, whisper: Whisper) -> None:
        self._connections = connections
        self.budget = budget
        self.whisper = whisper

    @classmethod
    def from_config(cls, config: Config, meter: Meter) -> "Models":
        budget = Budget(config.servers[0], meter)
        connections = [Connection(s, budget, _embedded(s, config)) for s in config.servers]
        return cls(connections, budget, Whisper.from_config(config))

    @property
    def server(self) -> Server:
        """The first provider's. The embedded one names no model until it has started."""
        return self._connections[0].server

    @property
    def window_chars(self) -> int:
        """How much text a request may hold, leaving room for the answer."""
        return (self.server.context_tokens - self.server.max_answer_tokens) * _CHARS_PER_TOKEN

    def apart(self) -> list["Models"]:
        """Each provider with no fallback."""
        return [Models([connection], self.budget, self.whisper) for connection in self._connections]

    def describe(self) -> str:
        first, *fallbacks = (connection.server for connection in self._connections)
        text = f"{first.primary or 'not started yet'} ({first.name})"
        if first.fast != first.primary:
            text += f", fast model {first.fast}"
        if fallbacks:
            text += f", falling back to {', '.join(server.name for server in fallbacks)}"
        if first.small:
            text += (
                ". This is a small model: it manages simple requests, and is often wrong. "
                "For more, set a provider or [embedded] model_path in config.toml"
            )
        return text

    async def prepare(self) -> None:
        """Get the first provider ready. If it can't be, the call says why or falls back."""
        try:
            await self._connections[0].prepare()
        except ModelError as error:
            log.error("%s", error)

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()
        await self.whisper.close()

    async def transcribe(self, name: str, data: bytes) -> str:
        """By the first provider that can, or else on this machine. Empty if nobody speaks."""
        self.budget.check(self.server)
        failures: list[ModelError] = []
        for connection in self._connections:
            if connection.server.transcription:
                client = OpenAIClient()
                try:
                    return await client.transcribe(connection.server, name, data)
                except ModelError as error:
                    log.warning("%s", error)
                    failures.append(error)
                finally:
                    await client.close()
        if not failures or self.whisper.setup.size != "off":
            try:
                return await self.whisper.transcribe(data)
            except ModelError as error:
                failures.append(error)
        raise ModelError(" Then: ".join(map(str, failures)))

    async def complete(self, request: Request) -> ModelReplied:
        async with aclosing(self.stream(request)) as events:
            return [event async for event in events if isinstance(event, ModelReplied)][-1]

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent]:
        """Fails over within the one call, so nothing before it is ever done again."""
        self.budget.check(self.server)
        failures: list[ModelError] = []
        for connection in self._connections:
            last = connection is self._connections[-1]
            try:
                async with aclosing(self._with_retries(connection, request, last)) as events:
                    async for event in events:
                        yield event
                return
            except ModelError as error:
                if isinstance(error, ContextOverflow) and not isinstance(error, OverAllowance):
                    raise
                log.warning("%s", error)
                failures.append(error)
            if not last:
                yield Retrying(f"Fell back, because {failures[-1]}")
                request = replace(request, model=None)
        raise type(failures[0])(" Then: ".join(map(str, failures)))

    async def _with_retries(
        self, connection: Connection, request: Request, last: bool
    ) -> AsyncGenerator[ModelEvent]:
        patience = _LONGEST_WAIT_SECS if last else _LONGEST_WAIT_BEFORE_FALLBACK_SECS
        retries = connection.server.settings.retries
        if request.hurried:
            patience, retries = _LONGEST_HURRIED_WAIT_SECS, min(retries, 1) if last else 0
        for attempt in range(retries + 1):
            self.budget.check(connection.server)
            try:
                async with aclosing(connection.stream(request)) as events:
                    async for event in events:
                        yield event
                return
            except Transient as error:
                wait = error.seconds
                if wait is None:
                    jitter = 0 if request.hurried else random.uniform(0.5, 1)
                    wait = _BACKOFF.after(attempt + 1) * jitter
                if wait > patience:
                    raise ModelError(f"{error} It asks to wait {wait:,.0f} s.") from error
                if attempt == retries:
                    raise
                yield Retrying(f"Tried again after {wait:.1f} s, because {error}")
                await asyncio.sleep(wait)


def _embedded(server: Server, config: Config) -> EmbeddedModel | None:
    if not server.is_embedded:
        return None
    own, folder = config.settings.embedded, config.cache_dir.absolute() / "models"
    return EmbeddedModel(Launch(folder, own.model_path, own.threads, own.context_tokens))
