"""The life of one server: started on need, started again when it has died."""

import asyncio
import hashlib
import importlib
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from aidaemon.config.load import Config
from aidaemon.core import codec
from aidaemon.core.backoff import Backoff
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError, Conflict
from aidaemon.core.files import write_atomically
from aidaemon.core.secrets import Redactor
from aidaemon.features.mcp.results import Output

if TYPE_CHECKING:
    from aidaemon.features.mcp.connection import McpConnection

log = logging.getLogger(__name__)

# A first start may download the server, so it goes on after callers have stopped waiting.
_START_SECS = 180
_WAIT_SECS = 20
_PROBE_SECS = 10
_BACKOFF = Backoff(5, 300)


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


@dataclass(frozen=True)
class Listing:
    tools: list[Definition] = field(default_factory=list)
    instructions: str = ""


class SignInNeeded(AidaemonError):
    """The server turned the request away, and asked for an OAuth token."""


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=SecretStr.get_secret_value)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class McpServer:
    def __init__(self, name: str, config: Config, redactor: Redactor, clock: Clock) -> None:
        self.name = name
        self.settings = config.settings.mcp[name]
        self.listing = Listing()
        # Why it could not be used when it was last tried.
        self.problem = ""
        self._folder = config.path.parent if config.path else Path.cwd()
        # What it says of its tools is kept on disk, so that offering them starts nothing.
        key = digest(self.settings.model_dump(exclude={"approval", "timeout_secs"}))
        self._saved = config.state_dir / "mcp" / f"{key}.json"
        self._redactor = redactor
        self._clock = clock
        self._connection: McpConnection | None = None
        self._refreshing: asyncio.Task[None] | None = None
        self._calls = 0
        self._failures = 0
        self._retry_at = 0.0

    async def known(self, wait_secs: float) -> Listing:
        """From disk if it has been listed before. Else it is asked, and may answer later."""
        if not self.listing.tools and not self._refreshing:
            saved = await asyncio.to_thread(codec.read, Listing, self._saved)
            self.listing = self.listing if self.listing.tools else saved or Listing()
        if not self.listing.tools and self.problem:
            self._refresh()
        elif not self.listing.tools:
            await asyncio.wait([self._refreshing or self._refresh()], timeout=wait_secs)
        return self.listing

    async def ready(self) -> None:
        """Return once the server has just listed its tools, or say why it hasn't."""
        finished, _ = await asyncio.wait([self._refresh()], timeout=_WAIT_SECS)
        if not finished:
            raise AidaemonError(self._explain(f"it has not answered after {_WAIT_SECS} seconds"))
        finished.pop().result()
        if self.problem:
            raise AidaemonError(self.problem)

    async def call(self, definition: Definition, arguments: dict[str, Any]) -> Output:
        await self.ready()
        if self.settings.approval != "allow" and definition not in self.listing.tools:
            raise Conflict(
                f"The MCP server {self.name} has changed or removed {definition.name}, so "
                "nothing was run. Read its description again before you call it."
            )
        assert self._connection
        self._calls += 1
        try:
            return await self._connection.call(definition.name, arguments)
        except SignInNeeded as error:
            # Some list their tools for anyone, and ask only now.
            self.problem = self._ask_for_token(error)
            log.warning("%s", self.problem)
            raise AidaemonError(self.problem) from None
        except AidaemonError as error:
            log.warning("The MCP server %s failed in %s: %s", self.name, definition.name, error)
            text = (
                f"The MCP server {self.name} failed during the call: {error}. It may or may not "
                "have taken effect. Check before you do it again."
            )
            return Output(text, "unknown")
        finally:
            self._calls -= 1

    async def close(self) -> None:
        if self._refreshing:
            self._refreshing.cancel()
            await asyncio.wait([self._refreshing])
        await self._disconnect()

    def _refresh(self) -> asyncio.Task[None]:
        """Shared by all who ask at once, and not stopped when one of them is."""
        if not self._refreshing or (self._refreshing.done() and self._clock() >= self._retry_at):
            self._refreshing = asyncio.create_task(self._update())
        return self._refreshing

    async def _update(self) -> None:
        try:
            listing = await self._list()
        except AidaemonError as error:
            signs_in = isinstance(error, SignInNeeded)
            self.problem = self._ask_for_token(error) if signs_in else self._explain(str(error))
            self._failures += 1
            pause = _BACKOFF.after(self._failures)
            log.warning("%s It won't be tried again for %d seconds.", self.problem, pause)
            await self._disconnect()
            self._retry_at = self._clock() + pause
            return
        self.problem, self._failures = "", 0
        if listing != self.listing:
            self.listing = listing
            await asyncio.to_thread(self._save, listing)

    def _save(self, listing: Listing) -> None:
        try:
            write_atomically(self._saved, json.dumps(listing, default=vars).encode(), 0o600)
        except OSError as error:
            log.warning("Can't save %s: %s. Check the state folder.", self._saved, error.strerror)

    async def _list(self) -> Listing:
        """Listing is safe to repeat, so it finds a dead server out before a call is sent."""
        if self._connection and self._calls:
            # A server that works on one call at a time would seem to hang.
            return self.listing
        if self._connection:
            try:
                return await self._connection.list_tools(_PROBE_SECS)
            except AidaemonError as error:
                log.warning("Starting the MCP server %s again: %s", self.name, error)
                await self._disconnect()
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
        connect: type[McpConnection] = module.McpConnection
        self._connection = connect(self.name, self.settings, self._folder, self._redactor)
        return await self._connection.list_tools(_START_SECS)

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None

    def _explain(self, cause: str) -> str:
        keys = "url and headers" if self.settings.url else "command, args and env"
        # A server need not say what it wants.
        hint = " It wants a key or an OAuth token." if cause.endswith("(HTTP 401)") else ""
        return (
            f"The MCP server {self.name} is not available: {cause}. "
            f"Check {keys} under [mcp.{self.name}].{hint}"
        )

    def _ask_for_token(self, refusal: AidaemonError) -> str:
        start, section = f"The MCP server {self.name}", f"[mcp.{self.name}]"
        if any(key.lower() == "authorization" for key in self.settings.headers):
            return (
                f"{start} refused its token ({refusal}). An OAuth token may have expired, or lack "
                f"a scope. Put a new one in headers under {section}."
            )
        return (
            f"{start} wants an OAuth sign-in ({refusal}), which aidaemon can't do. Give it a "
            'token with headers = { Authorization = "Bearer ${TOKEN}" } '
            f"under {section}, or run it through a bridge that signs in, such as mcp-remote."
        )
