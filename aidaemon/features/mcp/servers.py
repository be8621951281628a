"""All the configured servers, as one source of tools."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Collection, Sequence
from itertools import accumulate
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.core.tools import Tool
from aidaemon.features.mcp.parameters import safe_name
from aidaemon.features.mcp.results import Results
from aidaemon.features.mcp.server import Listing, McpServer
from aidaemon.features.mcp.tools import CallTool, McpTool, SearchTools
from aidaemon.ui.findings import Finding

_FIRST_LISTING_SECS = 5
_MOST_LISTED_CHARS = 3000


class McpServers:
    def __init__(
        self,
        config: Config,
        redactor: Redactor,
        results: Results,
        taken: Collection[str],
        clock: Clock = time.monotonic,
    ) -> None:
        """`taken` holds the names of the daemon's other tools."""
        self._servers = [McpServer(name, config, redactor, clock) for name in config.settings.mcp]
        self._results = results
        self._taken = taken
        self._wait_until = 0.0
        self._listed: list[Listing] = []
        self._tools: list[McpTool] = []
        self._offered: Sequence[Tool[Any]] = ()

    async def tools(self) -> Sequence[Tool[Any]]:
        # Only the first turn waits. A slower server's tools appear when it has answered.
        self._wait_until = self._wait_until or time.monotonic() + _FIRST_LISTING_SECS
        left = max(self._wait_until - time.monotonic(), 0)
        listed = await asyncio.gather(*(server.known(left) for server in self._servers))
        if listed != self._listed:
            self._listed, self._tools = listed, self._named()
            sizes = accumulate(len(json.dumps(tool.schema)) for tool in self._tools)
            # This also keeps their number far below what any provider allows.
            many = any(size > _MOST_LISTED_CHARS for size in sizes)
            self._offered = (
                [SearchTools(self._tools), CallTool(self._tools)] if many else self._tools
            )
        return self._offered

    def instructions(self, usable: Collection[str]) -> dict[str, str]:
        """By server, for someone who may use the tools with these names."""
        return {
            tool.server.name: tool.server.listing.instructions
            for tool in self._tools
            if tool.server.listing.instructions and (tool.name in usable or CallTool.name in usable)
        }

    def problems(self) -> list[str]:
        return [server.problem for server in self._servers if server.problem]

    async def check(self) -> AsyncIterator[Finding]:
        """For `doctor`: starts every server, which also renews the saved lists."""
        for finding in await asyncio.gather(*map(_check, self._servers)):
            yield finding

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))

    def _named(self) -> list[McpTool]:
        taken, tools = set(self._taken), []
        for server in self._servers:
            for definition in server.listing.tools:
                names = f"{server.name}_{definition.name}", server.name, definition.name
                name = safe_name(*names, taken=safe_name(*names) in taken)
                taken.add(name)
                tools.append(McpTool(name, server, definition, self._results))
        return tools


async def _check(server: McpServer) -> Finding:
    try:
        await server.ready()
    except AidaemonError as error:
        return Finding("mcp", "error", str(error))
    return Finding("mcp", "ok", f"{server.name} has {counted(len(server.listing.tools), 'tool')}")
