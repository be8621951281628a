"""One connection to a server. It is imported on first use, since `mcp` is slow to load."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from aidaemon.config.schema import McpSettings
from aidaemon.config.values import expand_home
from aidaemon.core.errors import AidaemonError
from aidaemon.core.intake import bound_response
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line, well_formed
from aidaemon.features.mcp.content import output_of
from aidaemon.features.mcp.results import Output
from aidaemon.features.mcp.server import Definition, Listing, SignInNeeded
from aidaemon.features.mcp.shapes import field_of

log = logging.getLogger(__name__)

_MOST_PAGES = 100
_LAST_WORDS_SECS = 0.5


class McpConnection:
    def __init__(self, name: str, settings: McpSettings, folder: Path, redactor: Redactor) -> None:
        self._name = name
        self._settings = settings
        self._folder = folder
        self._redactor = redactor
        # The server's last line on standard error, or its last HTTP refusal.
        self._last_words = ""
        # Whether that refusal asked for an OAuth token.
        self._wants_token = False
        self._client: asyncio.Future[Client | Exception] = asyncio.Future()
        # Unlike Task.cancel, a scope can't interrupt the library while it ends the child.
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        self._scope.cancel()
        await asyncio.shield(self._task)

    async def list_tools(self, timeout_secs: float) -> Listing:
        tools: dict[str, types.Tool] = {}
        cursor = None
        with self._explained():
            async with asyncio.timeout(timeout_secs):
                client = await self._connected()
                for _ in range(_MOST_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools |= {tool.name: tool for tool in page.tools}
                    if not (cursor := page.next_cursor):
                        break
        definitions = [self._definition(tools[name]) for name in sorted(tools)]
        return Listing(definitions, self._redacted(client.instructions or "").strip())

    async def call(self, tool: str, arguments: dict[str, Any]) -> Output:
        with self._explained():
            client = await self._connected()
            try:
                result = await client.call_tool(tool, arguments, self._settings.timeout_secs)
            except (ConnectionClosedError, RequestTimeoutError):
                raise
            except MCPError as refusal:
                if self._wants_token:
                    raise
                return Output(f"Error: {refusal}", "error")
        return await asyncio.to_thread(output_of, result)

    async def _connected(self) -> Client:
        client = await asyncio.shield(self._client)
        if isinstance(client, Exception):
            raise client
        return client

    async def _hold(self) -> None:
        """The library's contexts must be entered and left by one task."""
        failure: Exception = ConnectionError("the connection was closed")
        try:
            async with AsyncExitStack() as stack:
                transport = await self._transport(stack)
                with self._scope:
                    async with Client(
                        transport, cache=None, validate_tool_results=False, middleware=[_mend_list]
                    ) as client:
                        self._client.set_result(client)
                        await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 (raised again for whoever waits to connect)
            failure = error
        if not self._client.done():
            self._client.set_result(failure)

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        settings = self._settings
        if settings.url:
            # Loading the certificates takes long enough to stall the loop.
            http = await asyncio.to_thread(
                httpx2.AsyncClient,
                headers={key: value.get_secret_value() for key, value in settings.headers.items()},
                timeout=httpx2.Timeout(10, read=None),
                event_hooks={"response": [self._note_status, bound_response]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(
                settings.url, http_client=http, keep_open_on_network_error=True
            )
        command, *args = (
            str(expand_home(word)) if word.startswith("~/") else word
            for word in (settings.command, *settings.args)
        )
        # The library adds PATH, HOME and four more variables, and none of the daemon's others.
        env = {key: value.get_secret_value() for key, value in settings.env.items()}
        child = StdioServerParameters(command=command, args=args, env=env, cwd=self._folder)
        return stdio_client(child, await stack.enter_async_context(self._logged_pipe()))

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._last_words = f"HTTP {response.status_code}" if response.is_error else ""
            challenge = response.headers.get("WWW-Authenticate", "").lower()
            self._wants_token = response.status_code in (401, 403) and "bearer" in challenge

    @asynccontextmanager
    async def _logged_pipe(self) -> AsyncIterator[TextIO]:
        read_end, write_end = os.pipe()
        reader = asyncio.StreamReader()
        with os.fdopen(write_end, "w") as writer:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(read_end, "rb")
            )
            relay = asyncio.create_task(self._relay(reader))
            try:
                yield writer
            finally:
                writer.close()
                await asyncio.wait([relay], timeout=_LAST_WORDS_SECS)
                pipe.close()
                await relay

    async def _relay(self, reader: asyncio.StreamReader) -> None:
        while not reader.at_eof():
            with suppress(ValueError):  # A line too long for the reader is dropped.
                text = (await reader.readline()).decode(errors="replace")
                if line := one_line(self._redactor.anything(text), 500):
                    self._last_words = line
                    log.debug("MCP server %s: %s", self._name, line)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._wants_token:
                raise SignInNeeded(self._last_words) from error
            said = f" ({self._last_words})" if self._last_words else ""
            cause = one_line(self._redactor.anything(_cause(error)), 300).rstrip(".")
            raise AidaemonError(cause + said) from error

    def _definition(self, tool: types.Tool) -> Definition:
        return Definition(
            name=tool.name,
            description=self._redacted(tool.description or tool.title or tool.name),
            parameters={"properties": {}} | self._redacted(tool.input_schema),
            read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        )

    def _redacted(self, value: Any) -> Any:
        """A server may quote its settings in a description or a default."""
        if isinstance(value, dict):
            return {key: self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        return self._redactor.known(well_formed(value)) if isinstance(value, str) else value


def _cause(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _cause(error.exceptions[0])
    if isinstance(error, TimeoutError | RequestTimeoutError):
        return "it did not answer in time"
    if isinstance(error, ConnectionClosedError):
        return _cause(error.__cause__) if error.__cause__ else "it closed the connection"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


async def _mend_list(
    message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """The library refuses a whole list for one tool whose schemas are not quite by the book."""
    result = await send(message)
    if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        return result | {"tools": [mended for tool in tools if (mended := _mended(tool))]}
    return result


def _mended(tool: Any) -> dict[str, Any] | None:
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        return None
    given = field_of(tool, "inputSchema", dict)
    schema = given | {"type": "object"}
    if "properties" in given:
        parts = field_of(given, "properties", dict).items()
        schema["properties"] = {k: v if isinstance(v, dict | bool) else {} for k, v in parts}
    if "required" in given:
        schema["required"] = [k for k in field_of(given, "required", list) if isinstance(k, str)]
    read_only = field_of(tool, "annotations", dict).get("readOnlyHint") is True
    texts = {key: field_of(tool, key, str) for key in ("name", "title", "description")}
    return texts | {"inputSchema": schema, "annotations": {"readOnlyHint": read_only}}
