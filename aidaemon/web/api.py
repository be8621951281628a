"""The routes under /api, and those that only the command line uses."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated

from aiohttp import web
from pydantic import Field, StrictBool
from pydantic_core import to_jsonable_python

from aidaemon.core.assignments import Assignment
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Address, Decision, Incoming, Origin
from aidaemon.engine.commands.table import Commands
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.feed import Report
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.projects import Projects
from aidaemon.engine.transcripts import Transcripts
from aidaemon.ui.pages import ApiRoute, Visit
from aidaemon.web.bodies import Body, Name, WithFiles, read_body
from aidaemon.web.failures import ACTOR
from aidaemon.web.operations import streamed


class _Assigned(WithFiles):
    project: str | None = None
    agent: str | None = None
    kind: str | None = None
    paths: (
        Annotated[list[Annotated[str, Field(max_length=4096)]], Field(max_length=1000)] | None
    ) = None

    @property
    def assignment(self) -> Assignment:
        names = (self.project or "", self.agent or "", self.kind or "")
        return Assignment(*names, tuple(self.paths or ()))


class _Message(_Assigned):
    conversation: Name
    text: str
    id: Name | None = None


class _Question(_Assigned):
    conversation: Name | None = None
    text: str
    id: Name
    # The id of the question that this one stops.
    about: Name | None = None
    piped: bool = False


class _Answer(Body):
    approve: StrictBool
    always: StrictBool = False

    @property
    def decision(self) -> Decision:
        return "no" if not self.approve else "always" if self.always else "once"


@dataclass(frozen=True)
class Api:
    inbox: Inbox
    projects: Projects
    transcripts: Transcripts
    commands: Commands
    conversations: Conversations
    redactor: Redactor
    of_features: Mapping[str, ApiRoute]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/messages", self._message),
            web.get("/api/turns/{turn_id}", self._turn),
            web.post("/api/approvals/{id}", self._approval),
            *(
                web.get(path, partial(self._of_feature, one))
                for path, one in self.of_features.items()
            ),
            web.post("/internal/ask", self._ask),
            web.post("/internal/approvals/{id}", self._asked_approval),
        ]

    async def _message(self, request: web.Request) -> web.Response:
        body = await read_body(request, _Message)
        message = Incoming(Address("http", body.conversation), request[ACTOR], body.text, body.id)
        return web.json_response(await self._answer(message, body))

    async def _ask(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request, _Question)
        address = Address("http", body.conversation or "")
        if not body.conversation:
            address = await self._address_for(body)
        origin = Origin() if body.conversation else Origin("ask")
        message = Incoming(address, request[ACTOR], body.text, body.id, origin, piped=body.piped)
        return await streamed(request, partial(self._answer, message, body), self.redactor)

    async def _answer(
        self, message: Incoming, body: _Assigned, report: Report | None = None
    ) -> object:
        assignment = self.projects.checked(message.actor, body.assignment)
        message = replace(message, assignment=assignment)
        return (await self.inbox.ask(message, body.uploads, report)).public()

    async def _address_for(self, question: _Question) -> Address:
        """Each question stands alone, but a command such as /why is about the one before."""
        is_command = self.commands.kind_of(question.text.strip()) == "command"
        if is_command and (last := await self.conversations.last_used_on("ask")):
            return last
        return Address("ask", question.about or question.id)

    async def _turn(self, request: web.Request) -> web.Response:
        turn_id = well_formed(request.match_info["turn_id"])
        turn = await self.transcripts.turn(request[ACTOR], turn_id)
        tree = {
            "parent": turn.message.origin.parent or None,
            "delegates": [branch.public() for branch in await self.transcripts.branches(turn)],
        }
        return web.json_response(turn.public() | tree | {"trace": asdict(turn.trace)})

    async def _approval(self, request: web.Request) -> web.Response:
        return web.json_response(await self._decide(request))

    async def _asked_approval(self, request: web.Request) -> web.StreamResponse:
        return await streamed(request, partial(self._decide, request), self.redactor)

    async def _decide(self, request: web.Request, report: Report | None = None) -> object:
        body, inbox = await read_body(request, _Answer), self.inbox
        approval_id = well_formed(request.match_info["id"])
        turn = await inbox.decide_and_wait(request[ACTOR], approval_id, body.decision, report)
        return turn.public()

    async def _of_feature(self, answer: ApiRoute, request: web.Request) -> web.Response:
        actor = self.projects.enter(request[ACTOR], request.query.get("project", ""))
        value = await answer(Visit(actor, request.query))
        text = await asyncio.to_thread(json.dumps, value, default=to_jsonable_python)
        return web.json_response(text=text)
