"""Calls to one server, and all about them that is the same in every wire format."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.providers import MAX_CALLS, Server
from aidaemon.core.errors import ModelError, RequestRejected
from aidaemon.core.events import ModelEvent, ModelReplied, Retrying
from aidaemon.core.messages import Message, total_size
from aidaemon.core.shares import Places
from aidaemon.core.text import clip, well_formed
from aidaemon.llm.budget import Attempt, Budget
from aidaemon.llm.embedded.chat import EmbeddedModel
from aidaemon.llm.failures import Adapted, BadCall, Mistaken, OverAnswerLimit
from aidaemon.llm.providers import Provider, provider_for
from aidaemon.llm.reading import Reading
from aidaemon.llm.sight import Sight, new_images, without_images
from aidaemon.llm.truncation import missed
from aidaemon.llm.wire import Answer, Request
from aidaemon.llm.written_calls import read_calls, written_in

_ABOUT_IMAGES = re.compile("(?i)image|vision|multimodal")
_NO_TOOLS = re.compile("(?i)not support (tool|function)|support tool use|tool.choice.*requires")
_SHORTEST_ANSWER_TOKENS = 256
_MAX_CORRECTIONS = 2
_CORRECTION = (
    "[Not from the user] No tool was called. {why} To call a tool, make a proper call with valid "
    "arguments and no other text. To show a call as an example, put it in a code block."
)


class Connection:
    def __init__(self, server: Server, budget: Budget, embedded: EmbeddedModel | None) -> None:
        self.server = server
        self._budget = budget
        self._embedded = embedded
        self._provider = provider_for(server)
        # These answer one call at a time, so an owner's must not find many in front of it.
        serial = server.is_embedded or server.name == "ollama"
        self._places = Places(1 if serial else MAX_CALLS, owners_wait=False)
        self._sight = Sight(blind=server.is_embedded)
        self._refuse_tools: set[str] = set()
        self._think_unmarked: set[str] = set()
        # By model, where the server has shown that it takes less than the config says.
        self._answer_tokens: dict[str, int] = {}
        # Calls may still be under way in these.
        self._former: list[Provider] = []

    async def prepare(self) -> None:
        if self._embedded:
            self.server = await self._embedded.located(self.server)
        await self._provider.prepare(self.server)

    async def close(self) -> None:
        for provider in (self._provider, *self._former):
            await provider.close()
        if self._embedded:
            await self._embedded.close()

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent]:
        """A call that the model wrote wrongly is put to it, so that it can do better."""
        for corrections_left in range(_MAX_CORRECTIONS, -1, -1):
            try:
                async with aclosing(self._adapting(request)) as events:
                    async for event in events:
                        yield event
                return
            except BadCall as error:
                if not corrections_left:
                    fix = f"If this lasts, choose another model under [{self.server.section}]."
                    raise ModelError(f"{error} {fix}") from error
                yield Retrying(f"Asked again, because {error}")
                written = clip(well_formed(error.written), 4000) or "(A tool call.)"
                told = Message("user", _CORRECTION.format(why=well_formed(str(error))))
                messages = [*request.messages, Message("assistant", written), told]
                request = replace(request, messages=messages)
                self._budget.check(self.server)

    async def _adapting(self, request: Request) -> AsyncGenerator[ModelEvent]:
        """A refused request is sent again without what the model could not take."""
        await self.prepare()
        server = self.server
        model = request.model or (server.fast if request.tier == "fast" else server.primary)
        offered, visible = (
            new_images(request.messages),
            self._sight.visible(model, request.messages),
        )
        request, blinded = replace(request, messages=visible), False
        room, shortened = self._answer_tokens.get(model), 0
        begun = False
        while True:
            takes_tools = server.calls_tools and model not in self._refuse_tools
            if not takes_tools:
                request = replace(request, tools=())
            has_images = any(message.images for message in request.messages)
            blind = blinded or new_images(request.messages) < offered
            server = _asking_at_most(self.server, room)
            if begun:
                yield Retrying("Asked again, because the server refused the request in mid-answer.")
            begun = False
            try:
                async with aclosing(self._attempt(server, model, request, blind)) as events:
                    async for event in events:
                        if blinded and isinstance(event, ModelReplied):
                            self._sight.refused(model, visible)
                        begun = True
                        yield event
                return
            except Mistaken as error:
                self._correct(error.server)
            except Adapted:
                continue
            except BadCall:
                raise
            except ModelError as error:
                rejected = type(error) is RequestRejected
                if shortened < 2 and (less := self._less(server, model, error)):
                    room, shortened = less, shortened + 1
                elif rejected and takes_tools and _NO_TOOLS.search(str(error)):
                    self._refuse_tools.add(model)
                elif has_images and (rejected or _ABOUT_IMAGES.search(str(error))):
                    request = replace(request, messages=list(map(without_images, visible)))
                    blinded = True
                else:
                    raise

    def _correct(self, found: Server) -> None:
        moved = found.api != self.server.api
        self.server = replace(found, settings=self.server.settings)
        if moved:
            self._former.append(self._provider)
            self._provider = provider_for(self.server)

    def _less(self, server: Server, model: str, error: ModelError) -> int | None:
        """How long an answer to allow, if the request was refused for allowing too much."""
        room = error.answer_room
        if room and isinstance(error, OverAnswerLimit):
            self._answer_tokens[model] = room
        elif error.token_limit:
            # The same share as of a context. More would also use up each minute's allowance.
            share = self._answer_tokens[model] = max(error.token_limit // 4, 1)
            room = share if room is None else min(room, share)
        return room if room and _SHORTEST_ANSWER_TOKENS <= room < server.max_answer_tokens else None

    async def _attempt(
        self, server: Server, model: str, request: Request, blind: bool
    ) -> AsyncGenerator[ModelEvent]:
        sent = total_size(request.messages) + len(str(request.tools or ""))
        attempt = Attempt(request.purpose, server.name, model, sent)
        reading = Reading(model in self._think_unmarked, request)
        try:
            async with self._places.taken():
                with self._budget.counting(attempt):
                    async with aclosing(self._provider.stream(server, model, request)) as events:
                        async for event in events:
                            if isinstance(event, Answer):
                                answer = event
                                continue
                            attempt.written, attempt.usage = event.written, event.usage
                            for shown in reading.add(event.text) if event.text else ():
                                yield shown
            said = reading.said(answer.message.content)
        except BadCall as error:
            # The tool itself then says what is wrong with the arguments, if anything is.
            if not (request.tools and (calls := read_calls(error.written, request.tools))):
                raise
            answer, said = Answer(Message("assistant", "", calls, provider=server.name)), ""
        finally:
            if reading.thinks_unmarked:
                self._think_unmarked.add(model)
        if not answer.cut and _ran_out(answer, attempt, server):
            answer = replace(answer, cut="length")
        message = replace(answer.message, content=said)
        if written := written_in(said, request):
            if not (written.calls or message.tool_calls or answer.cut):
                bad = BadCall(f"{model} wrote a tool call as text.")
                bad.written = said
                raise bad
            calls = message.tool_calls or written.calls
            message = replace(message, content=written.before, tool_calls=calls)
        for shown in reading.finish(message.content):
            yield shown
        warnings = (
            f"{model} could not take the images." if blind else "",
            self._cut_short(server, answer),
            missed(answer, request, attempt),
        )
        yield ModelReplied(message, attempt.call, " ".join(filter(None, warnings)), cut=answer.cut)

    def _cut_short(self, server: Server, answer: Answer) -> str:
        if not answer.cut:
            return ""
        if answer.cut == "content_filter":
            cause = f"{server.name}'s content filter"
        elif self._embedded:
            cause = "its length limit"
        elif server.max_answer_tokens < self.server.max_answer_tokens:
            cause = f"{server.name}'s limit on tokens or credit"
        elif server.max_answer_tokens < server.settings.max_output_tokens:
            cause = (
                f"max_output_tokens, which is at most a quarter of {server.section}.context_tokens"
            )
        else:
            cause = f"{server.section}.max_output_tokens"
        return f"The answer was cut short by {cause}."


def _ran_out(answer: Answer, attempt: Attempt, server: Server) -> bool:
    """Some servers say that any answer with a call ended well, even one that hit the limit."""
    if not (attempt.usage and (calls := answer.message.tool_calls)):
        return False
    # They may close the arguments of what they cut. Past the limit, a server may be ignoring it.
    over = attempt.usage.answer - server.max_answer_tokens
    return over == 0 or (over > 0 and calls[-1].parsed_arguments() is None)


def _asking_at_most(server: Server, tokens: int | None) -> Server:
    if tokens is None or tokens >= server.max_answer_tokens:
        return server
    return replace(
        server, settings=server.settings.model_copy(update={"max_output_tokens": tokens})
    )
