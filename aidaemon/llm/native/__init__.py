"""What Anthropic's and OpenAI's own APIs share: answers in parts, some of which must go back."""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncGenerator, Set
from contextlib import aclosing
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from aidaemon.config.providers import Server
from aidaemon.core.errors import RequestRejected
from aidaemon.llm.chat.thinking import merged
from aidaemon.llm.failures import Adapted
from aidaemon.llm.native.draft import Draft
from aidaemon.llm.native.history import fit_to_send
from aidaemon.llm.wire import Answer, Piece, Request

log = logging.getLogger(__name__)

_MAX_SPOILED = 10_000

D = TypeVar("D", bound=Draft)


class Native(ABC, Generic[D]):
    # Where the format keeps its own in `Message.extra`.
    key: ClassVar[str]
    # What `extra_body` may not set for a hurried request.
    thinking_keys: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        # By model, the names that `blamed` gave.
        self._refused: defaultdict[str, set[str]] = defaultdict(set)
        # The ids of answers whose reasoning the server would not take back, oldest first.
        self._spoiled: dict[str, None] = {}

    @abstractmethod
    def begin(
        self, server: Server, model: str, request: Request, refused: Set[str]
    ) -> tuple[dict[str, Any], D]:
        """The request's body, and the draft in which its answer will grow."""

    @abstractmethod
    def send(
        self, server: Server, model: str, body: dict[str, Any], draft: D
    ) -> AsyncGenerator[Piece | Answer]: ...

    @abstractmethod
    def blamed(self, body: dict[str, Any], complaint: str) -> str:
        """What the server refused: "history", a name that `begin` knows, or nothing."""

    async def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        messages = fit_to_send(request.messages, self.key, server.name, model, self._spoiled)
        # A copy, since a call beside this one may learn of the same refusal first.
        refused = frozenset(self._refused[model])
        ours, draft = self.begin(server, model, replace(request, messages=messages), refused)
        barred = self.thinking_keys if request.hurried else ()
        extra = {k: v for k, v in server.settings.extra_body.items() if k not in barred}
        body = merged(ours, extra)
        try:
            async with aclosing(self.send(server, model, body, draft)) as events:
                async for event in events:
                    yield event
        except RequestRejected as error:
            if type(error) is not RequestRejected:
                raise
            name = self.blamed(body, str(error))
            if name == "history" and (ids := [m.extra["id"] for m in messages if m.extra]):
                self._spoiled = dict.fromkeys([*list(self._spoiled)[-_MAX_SPOILED:], *ids])
            # What `extra_body` set is not ours to leave out.
            elif name not in ("", "history", *refused) and name == self.blamed(ours, str(error)):
                log.warning("Calls to %s go without %s from now on, because %s", model, name, error)
                self._refused[model].add(name)
            else:
                raise
            raise Adapted(str(error)) from error
