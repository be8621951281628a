"""The route by which `skills test` gets its results, a line each as they come."""

import json
from dataclasses import asdict, dataclass

from aiohttp import web
from pydantic import Field

from aidaemon.engine.app import App
from aidaemon.features.evals.runner import EvalRunner
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.failures import ACTOR


class _Run(Body):
    names: list[str] = Field(default_factory=list)
    yes: bool = False
    project: str = ""


@dataclass(frozen=True)
class Evals:
    services: App

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/internal/evals", self._run)]

    async def _run(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request, _Run)
        response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
        actor = self.services.projects.enter(request[ACTOR], body.project)
        async for result in self.services.operations.offered(EvalRunner).run(
            actor, body.names, body.yes
        ):
            # Only now, so that an unknown name is still an ordinary error.
            await response.prepare(request)
            line = self.services.redactor.known(json.dumps(asdict(result)))
            await response.write(f"{line}\n".encode())
        return response
