"""The library as an MCP server, over standard input and output."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor, wait
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import Field, ValidationError

from aidaemon.core.codec import explain
from aidaemon.core.errors import AidaemonError
from aidaemon.core.tools import Arguments, parameters_of
from aidaemon.features import mcp as feature
from aidaemon.ui.session import Session

_LAST_CALL_SECS = 2


class _Search(Arguments):
    query: str = Field(description="The task, in a sentence")
    limit: int = Field(8, ge=1, le=30)


class _Load(Arguments):
    name: str
    offset: int = Field(0, ge=0)


class _Read(_Load):
    path: str = Field(description="Within the skill's folder")


# Each one's operation, arguments and description.
_TOOLS: dict[str, tuple[str, type[Arguments], str]] = {
    "search_skills": (
        "search",
        _Search,
        "Search the user's library of skills: instructions for particular tasks and tools. "
        "Use it before such a task. Gives names and descriptions, nearest first; none may fit.",
    ),
    "load_skill": ("load", _Load, "Get a skill's instructions and the list of its files."),
    "read_skill_file": ("read", _Read, "Read a text file of the named skill. Runs nothing."),
}


def serve(session: Session) -> None:
    """Until the client closes standard input. The library is first read when a tool is called."""
    # Always the same thread, since an encoder's process ends with the thread that started it.
    with ThreadPoolExecutor(1) as worker:

        async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
            if call.name not in _TOOLS:
                raise MCPError(types.INVALID_PARAMS, f"The tools are {', '.join(_TOOLS)}.")
            return await asyncio.wrap_future(worker.submit(_answer, session, call))

        server = Server(
            "aidaemon", version=version("aidaemon"), on_list_tools=_list, on_call_tool=call_tool
        )
        try:
            asyncio.run(_run(server))
        finally:
            # A thread can't be stopped, and its call may wait for ever on a daemon that hangs.
            if wait([worker.submit(int)], _LAST_CALL_SECS).not_done:
                os._exit(0)


async def _run(server: Server[Any]) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _list(*_: Any) -> types.ListToolsResult:
    hints = types.ToolAnnotations(read_only_hint=True)
    tools = [
        types.Tool(name=name, description=text, input_schema=parameters_of(of), annotations=hints)
        for name, (_, of, text) in _TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


def _answer(session: Session, call: types.CallToolRequestParams) -> types.CallToolResult:
    operation, arguments, _ = _TOOLS[call.name]
    try:
        given = arguments.model_validate(call.arguments or {}).model_dump()
        text, failed = session.call(getattr(feature.shelf.Shelf, operation), **given), False
    except ValidationError as error:
        text, failed = explain(error), True
    except AidaemonError as error:
        text, failed = str(error), True
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
