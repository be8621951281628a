"""The route by which a command calls an operation of the running daemon."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web

from aidaemon.core.errors import Busy
from aidaemon.core.secrets import Redactor
from aidaemon.engine.calls import Calls
from aidaemon.engine.feed import Report
from aidaemon.engine.projects import Projects
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.failures import ACTOR, explained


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
        body = await read_body(request, _Call)
        actor = self.projects.enter(request[ACTOR], body.project)
        call = partial(self.operations.call, actor, request.match_info["name"], body.arguments)
        return await streamed(request, call, self.redactor)


async def streamed(
    request: web.Request, work: Callable[[Report], Coroutine[Any, Any, object]], redactor: Redactor
) -> web.StreamResponse:
    """JSON lines: {"report": ...} for each that the work makes, then its result or its error."""
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    lines, loop = asyncio.Queue[str](), asyncio.get_running_loop()

    def report(text: str) -> None:
        """From any thread."""
        loop.call_soon_threadsafe(lines.put_nowait, json.dumps({"report": redactor.known(text)}))

    async def send(line: str) -> None:
        # Not before it must, so that a refusal still has its own status.
        await response.prepare(request)
        await response.write(f"{line}\n".encode())

    task = asyncio.create_task(work(report))
    task.add_done_callback(lambda _: lines.put_nowait(""))
    try:
        while line := await lines.get():
            await send(line)
        await send(await asyncio.to_thread(_result_line, task.result()))
    except Exception as error:
        if not response.prepared or isinstance(error, ConnectionError):
            raise
        # An end with no result says that the daemon is stopping.
        if not isinstance(error, Busy):
            await send(json.dumps({"error": explained(error, request, redactor).message}))
    finally:
        task.cancel()
    return response


def _result_line(result: object) -> str:
    if isinstance(result, list):
        # Row by row: for thousands of skills, one call would keep the event loop waiting.
        return f'{{"result": [{", ".join(map(json.dumps, result))}]}}'
    return json.dumps({"result": result})
