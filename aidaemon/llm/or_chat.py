"""For a proxy behind a preset, which may know nothing but chat completions."""

import logging
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from aidaemon.config.providers import Server
from aidaemon.core.errors import ModelError
from aidaemon.llm.wire import Answer, Piece, Request

if TYPE_CHECKING:
    from aidaemon.llm.providers import Provider

log = logging.getLogger(__name__)

# Gateways that list their routes answer any other with 403.
_NO_ROUTE_STATUSES = (403, 404, 405, 501)
_NO_ROUTE = re.compile(r"(?i)(unknown|unexpected|unsupported|invalid) (endpoint|route|path|url)")


class OrChat:
    """Only an answer settles which API it is, since an unknown model is a 404 too."""

    def __init__(self, native: "Provider", chat: "Provider") -> None:
        self._native = native
        self._chat = chat
        self._settled: Provider | None = None

    async def prepare(self, server: Server) -> None:
        await (self._settled or self._native).prepare(server)

    async def close(self) -> None:
        await self._native.close()
        await self._chat.close()

    async def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        refusals: list[ModelError] = []
        for provider in [self._settled] if self._settled else [self._native, self._chat]:
            await provider.prepare(server)
            try:
                async with aclosing(provider.stream(server, model, request)) as events:
                    async for event in events:
                        if isinstance(event, Answer):
                            self._settle(server, provider)
                        yield event
                return
            except ModelError as error:
                if provider is self._settled or not _lacks_route(error):
                    raise
                refusals.append(error)
        # Either may be the one that tells what is wrong.
        raise type(refusals[-1])(" Then, by chat: ".join(dict.fromkeys(map(str, refusals))))

    def _settle(self, server: Server, provider: "Provider") -> None:
        if not self._settled and provider is self._chat:
            log.info("%s has no %s API, so it is called by chat.", server.name, server.api)
        self._settled = self._settled or provider


def _lacks_route(error: ModelError) -> bool:
    status = getattr(error.__cause__, "status_code", None)
    return status in _NO_ROUTE_STATUSES or bool(_NO_ROUTE.search(str(error)))
