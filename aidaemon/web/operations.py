"""The route by which a command calls an operation of the running daemon."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from aidaemon.core.errors import AidaemonError
from aidaemon.core.secrets import Redactor
from aidaemon.engine.calls import Calls
from aidaemon.engine.projects import Projects
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.failures import ACTOR

JSON = {"Content-Type": "application/json"}


class _Call(Body):
    arguments: dict[str, Any]
    project: str = ""


@dataclass(frozen=True)
class OperationRoutes:
    operations: Calls
    projects: Projects
    redactor: Redactor

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/internal/operations/{name}", self._operation)]

    async def _operation(self, request: web.Request) -> web.StreamResponse:
        """JSON lines: {"report": ...} for each that it makes, and then its result or its error."""
        body, lines = await read_body(request, _Call), asyncio.Queue[dict[str, Any]]()
        actor = self.projects.enter(request[ACTOR], body.project)
        name, response = request.match_info["name"], web.StreamResponse(headers=JSON)

        loop = asyncio.get_running_loop()

        def report(line: str) -> None:
            """From any thread."""
            loop.call_soon_threadsafe(lines.put_nowait, {"report": self.redactor.known(line)})

        call = asyncio.create_task(self.operations.call(actor, name, body.arguments, report))
        call.add_done_callback(lambda _: lines.put_nowait({}))
        try:
            while line := await lines.get():
                await send_line(request, response, line)
            # It may be a list of thousands of skills.
            result = await asyncio.to_thread(json.dumps, {"result": call.result()})
            await _write(request, response, result)
        except AidaemonError as error:
            if not response.prepared:
                raise
            await send_line(request, response, {"error": self.redactor.anything(str(error))})
        finally:
            call.cancel()
        return response


async def send_line(request: web.Request, response: web.StreamResponse, value: object) -> None:
    await _write(request, response, json.dumps(value))


async def _write(request: web.Request, response: web.StreamResponse, line: str) -> None:
    with suppress(ConnectionError):
        # Not before it must, so that a refusal still has its own status.
        await response.prepare(request)
        await response.write(line.encode() + b"\n")
