"""The provider and its fallbacks, as one model that retries and keeps count."""

import asyncio
import logging
import random
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from aidaemon.config.load import Config
from aidaemon.config.providers import Server
from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import ContextOverflow, LimitReached, ModelError
from aidaemon.core.events import ModelEvent, ModelReplied, Retrying
from aidaemon.core.trace import ModelCall
from aidaemon.llm.embedded import EmbeddedModel
from aidaemon.llm.failures import Transient
from aidaemon.llm.provider import Provider
from aidaemon.llm.wire import Request

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECS = 120
_BACKOFF = Backoff(0.5, _LONGEST_WAIT_SECS)
_LONGEST_WAIT_BEFORE_FALLBACK_SECS = 5
# Fewer than English needs, so that code and other languages fit too.
_CHARS_PER_TOKEN = 3


class Meter(Protocol):
    def spent_today(self, provider: str | None) -> int: ...

    def record(self, call: ModelCall) -> None: ...


class Models:
    def __init__(self, providers: Sequence[Provider], meter: Meter) -> None:
        self.providers = providers
        self._meter = meter
        for provider in providers:
            provider.on_waste = meter.record

    @classmethod
    def from_config(cls, config: Config, meter: Meter) -> "Models":
        return cls([_provider(server, config) for server in config.servers], meter)

    @property
    def window_chars(self) -> int:
        """How much text a request may hold, leaving room for the answer."""
        first = self.providers[0]
        return (first.endpoint.context_tokens - first.max_answer_tokens) * _CHARS_PER_TOKEN

    def describe(self) -> str:
        first, *fallbacks = self.providers
        endpoint = first.endpoint
        text = f"{endpoint.primary or 'not started yet'} ({first.server.name})"
        if endpoint.fast != endpoint.primary:
            text += f", fast model {endpoint.fast}"
        if fallbacks:
            text += f", falling back to {', '.join(p.server.name for p in fallbacks)}"
        if endpoint.demonstration:
            text += (
                ". This is a demonstration model: it can't use tools and is often wrong. "
                "For real use, set a provider or [embedded] model_path in config.toml"
            )
        return text

    async def prepare(self) -> None:
        """Get the first provider ready. If it can't be, the call says why or falls back."""
        try:
            await self.providers[0].prepare()
        except ModelError as error:
            log.error("%s", error)

    async def close(self) -> None:
        for provider in self.providers:
            await provider.close()

    async def transcribe(self, name: str, data: bytes) -> str:
        self._check_cap(self.providers[0])
        failure = ModelError("No model is set for speech. Set provider.models.transcription.")
        for provider in self.providers:
            if provider.server.transcription:
                try:
                    return await provider.transcribe(name, data)
                except ModelError as error:
                    failure = error
        raise failure

    async def embed(self, provider: Provider, texts: Sequence[str]) -> list[bytes]:
        """One attempt and no fallback, since two models' vectors can't be compared."""
        self._check_cap(self.providers[0])
        self._check_cap(provider)
        vectors, call = await provider.embed(provider.server.settings.models.embedding, texts)
        self._meter.record(call)
        return vectors

    async def complete(self, request: Request) -> ModelReplied:
        async with aclosing(self.stream(request)) as events:
            return [event async for event in events if isinstance(event, ModelReplied)][-1]

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent]:
        """Fails over within the one call, so nothing before it is ever done again."""
        self._check_cap(self.providers[0])
        failures: list[ModelError] = []
        for provider in self.providers:
            last = provider is self.providers[-1]
            try:
                async with aclosing(self._with_retries(provider, request, last)) as events:
                    async for event in events:
                        if isinstance(event, ModelReplied):
                            self._meter.record(event.call)
                        yield event
                return
            except ContextOverflow:
                raise
            except ModelError as error:
                log.warning("%s", error)
                failures.append(error)
            if not last:
                yield Retrying(f"Fell back, because {failures[-1]}")
                request = replace(request, model=None)
        raise type(failures[0])(" Then: ".join(map(str, failures)))

    async def _with_retries(
        self, provider: Provider, request: Request, last: bool
    ) -> AsyncGenerator[ModelEvent]:
        patience = _LONGEST_WAIT_SECS if last else _LONGEST_WAIT_BEFORE_FALLBACK_SECS
        retries = provider.server.settings.retries
        for attempt in range(retries + 1):
            self._check_cap(self.providers[0])
            self._check_cap(provider)
            try:
                async with aclosing(provider.stream(request)) as events:
                    async for event in events:
                        yield event
                return
            except Transient as error:
                wait = error.seconds
                if wait is None:
                    wait = _BACKOFF.after(attempt + 1) * random.uniform(0.5, 1)
                if wait > patience:
                    raise ModelError(f"{error} It asks to wait {wait:,.0f} s.") from error
                if attempt == retries:
                    raise
                yield Retrying(f"Tried again after {wait:.1f} s, because {error}")
                await asyncio.sleep(wait)

    def _check_cap(self, provider: Provider) -> None:
        """The first provider's limit is on all spending; a fallback's is on its own."""
        server = provider.server
        counted_for = None if provider is self.providers[0] else server.name
        limit = server.settings.daily_token_limit
        if limit and self._meter.spent_today(counted_for) >= limit:
            raise LimitReached(
                f"The daily limit of {limit:,} tokens is used up. It resets at midnight; "
                f"to go on now, raise {server.section}.daily_token_limit."
            )


def _provider(server: Server, config: Config) -> Provider:
    if not server.is_embedded:
        return Provider(server)
    settings = config.settings.embedded
    embedded = EmbeddedModel(
        cache_dir=config.cache_dir / "models",
        model_path=settings.model_path,
        threads=settings.threads,
        context_tokens=settings.context_tokens,
    )
    return Provider(server, embedded)
