"""All the configured servers, as one source of tools."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.core.tools import Tool
from aidaemon.features.mcp.server import Definition, McpServer, digest
from aidaemon.features.mcp.tools import CallTool, McpTool, SearchTools
from aidaemon.ui.findings import Finding

_FIRST_LISTING_SECS = 5
_MOST_LISTED_CHARS = 3000
_NAME_CHARS = 64


class McpServers:
    def __init__(
        self,
        config: Config,
        redactor: Redactor,
        taken: Collection[str] = (),
        clock: Clock = time.monotonic,
    ) -> None:
        """`taken` holds the names of the daemon's other tools."""
        self._servers = [McpServer(name, config, redactor, clock) for name in config.settings.mcp]
        self._taken = taken
        self._wait_until = 0.0
        self._listed: list[list[Definition]] = []
        self._offered: Sequence[Tool[Any]] = ()

    async def tools(self) -> Sequence[Tool[Any]]:
        # Only the first turn waits. A slower server's tools appear when it has answered.
        self._wait_until = self._wait_until or time.monotonic() + _FIRST_LISTING_SECS
        left = max(self._wait_until - time.monotonic(), 0)
        listed = await asyncio.gather(*(server.known_tools(left) for server in self._servers))
        if listed != self._listed:
            self._listed, self._offered = listed, self._offer()
        return self._offered

    async def check(self) -> AsyncIterator[Finding]:
        """For `doctor`: starts every server, which also renews the saved lists."""
        for finding in await asyncio.gather(*map(_check, self._servers)):
            yield finding

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))

    def _offer(self) -> Sequence[Tool[Any]]:
        taken, tools = set(self._taken), []
        for server in self._servers:
            for definition in server.definitions:
                name = _free_name(server.name, definition.name, taken)
                taken.add(name)
                tools.append(McpTool(name, server, definition))
        if len(json.dumps([tool.schema for tool in tools])) > _MOST_LISTED_CHARS:
            return [SearchTools(tools), CallTool(tools)]
        return tools


async def _check(server: McpServer) -> Finding:
    try:
        await server.ready()
    except AidaemonError as error:
        return Finding("mcp", "error", str(error))
    return Finding("mcp", "ok", f"{server.name} has {counted(len(server.definitions), 'tool')}")


def _free_name(server: str, tool: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}")
    if len(name) > _NAME_CHARS or name in taken:
        return f"{name[: _NAME_CHARS - 9]}_{digest(server, tool)[:8]}"
    return name
