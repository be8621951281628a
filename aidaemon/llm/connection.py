"""Calls to one server, and all about them that is the same in every wire format."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.providers import MAX_CALLS, Server
from aidaemon.core.errors import ModelError, RequestRejected
from aidaemon.core.events import ModelReplied, TextDelta
from aidaemon.core.messages import Message, total_size
from aidaemon.core.shares import Places
from aidaemon.llm.budget import Attempt, Budget, estimated_tokens
from aidaemon.llm.embedded import EmbeddedModel
from aidaemon.llm.failures import Adapted
from aidaemon.llm.providers import provider_for
from aidaemon.llm.wire import Answer, Request

_ABOUT_IMAGES = re.compile("(?i)image|vision|multimodal")
_NO_TOOLS = re.compile("(?i)not support (tool|function)|support tool use|tool.choice.*requires")


class Connection:
    def __init__(self, server: Server, budget: Budget, embedded: EmbeddedModel | None) -> None:
        self.server = server
        self._budget = budget
        self._embedded = embedded
        self._provider = provider_for(server)
        # These answer one call at a time, so an owner's must not find many in front of it.
        serial = server.is_embedded or server.name == "ollama"
        self._places = Places(1 if serial else MAX_CALLS, owners_wait=False)
        self._refuse_tools: set[str] = set()
        self._warned_of_truncation = False

    async def prepare(self) -> None:
        if self._embedded:
            self.server = await self._embedded.located(self.server)
        await self._provider.prepare(self.server)

    async def close(self) -> None:
        await self._provider.close()
        if self._embedded:
            await self._embedded.close()

    async def stream(self, request: Request) -> AsyncGenerator[TextDelta | ModelReplied]:
        """A refused request is sent again without what the model could not take."""
        await self.prepare()
        server = self.server
        model = request.model or (server.fast if request.tier == "fast" else server.primary)
        has_images = any(message.images for message in request.messages)
        blind = has_images and server.is_embedded
        while True:
            takes_tools = server.calls_tools and model not in self._refuse_tools
            if not takes_tools:
                request = replace(request, tools=())
            if blind:
                request = replace(request, messages=list(map(_without_images, request.messages)))
            try:
                async with aclosing(self._attempt(model, request, blind)) as events:
                    async for event in events:
                        yield event
                return
            except Adapted:
                continue
            except ModelError as error:
                rejected = type(error) is RequestRejected
                if rejected and takes_tools and _NO_TOOLS.search(str(error)):
                    self._refuse_tools.add(model)
                # Not remembered, since the fault may lie with this one image.
                elif has_images and not blind and (rejected or _ABOUT_IMAGES.search(str(error))):
                    blind = True
                else:
                    raise

    async def _attempt(
        self, model: str, request: Request, blind: bool
    ) -> AsyncGenerator[TextDelta | ModelReplied]:
        sent = total_size(request.messages) + len(str(request.tools or ""))
        attempt = Attempt(request.purpose, self.server.name, model, sent)
        async with self._places.taken():
            with self._budget.counting(attempt):
                async with aclosing(self._provider.stream(self.server, model, request)) as events:
                    async for event in events:
                        if isinstance(event, Answer):
                            answer = event
                        else:
                            attempt.written, attempt.usage = event.written, event.usage
                            if event.text:
                                yield TextDelta(event.text)
        warning = f"{model} could not take the images." if blind else self._warning(answer, attempt)
        yield ModelReplied(answer.message, attempt.call, warning, cut=answer.cut)

    def _warning(self, answer: Answer, attempt: Attempt) -> str:
        if answer.cut == "length":
            key = f"{self.server.section}.max_output_tokens"
            return f"The answer was cut short by {'its length limit' if self._embedded else key}."
        counted, estimate = attempt.call.prompt_tokens, estimated_tokens(attempt.sent)
        if self._warned_of_truncation or not _looks_truncated(counted, estimate):
            return ""
        # Only an answer's warning reaches the user.
        self._warned_of_truncation = attempt.purpose == "answer"
        return (
            f"{self.server.name} read only {counted:,} of about {estimate:,} tokens, so it "
            "missed part of the prompt. Raise the server's context size; for Ollama, start "
            "it with OLLAMA_CONTEXT_LENGTH=16384."
        )


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, content=f"{message.content}\n[You can't see the images.]", images=())


def _looks_truncated(counted: int, estimate: int) -> bool:
    """Servers that cut silently stop at a context size, or count far less than was sent."""
    at_a_limit = any(size - 8 <= counted <= size + 2 for size in (2048, 4096, 8192, 16384, 32768))
    return counted >= 1000 and estimate > counted * (1.1 if at_a_limit else 2)
