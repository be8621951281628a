"""Tools that installed packages add through an entry point."""

import logging
from collections.abc import Collection
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel

from aidaemon.core.errors import AidaemonError
from aidaemon.core.tools import Tool, ToolContext, ToolResult
from aidaemon.tools.function import FunctionTool

log = logging.getLogger(__name__)

GROUP = "aidaemon.tools"


class _PluginTool(FunctionTool):
    async def run(self, args: BaseModel, context: ToolContext) -> ToolResult:
        try:
            return await super().run(args, context)
        except SystemExit as stop:  # Code that began as a script would end the daemon.
            raise AidaemonError(f"The plugin {self.name} exited: {stop.code}") from None


def plugin_tools(taken: Collection[str] = ()) -> list[Tool[Any]]:
    """`taken` holds the names of the daemon's other tools."""
    try:
        entries = sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, entry.value))
    except (TypeError, ValueError) as error:
        log.warning("No plugins: a package's entry_points.txt is damaged (%s). Mend it.", error)
        return []
    tools: list[Tool[Any]] = []
    for entry in entries:
        try:
            tools.append(_load(entry, {*taken, *(tool.name for tool in tools)}))
        except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin is anybody's code)
            log.warning(
                "The plugin %s is left out (%s: %s). Mend or uninstall the package %s.",
                *(entry.value, type(error).__name__, error, entry.dist and entry.dist.name),
            )
    return tools


def _load(entry: EntryPoint, taken: Collection[str]) -> Tool[Any]:
    function = entry.load()
    if not callable(function):
        raise TypeError("the entry point must name a function, as module:function")
    tool = _PluginTool(
        function,
        read_only=bool(getattr(function, "read_only", False)),
        needs_approval=bool(getattr(function, "needs_approval", False)),
    )
    if tool.name in taken:
        raise ValueError(f"there is a tool called {tool.name} already")
    # Built now, since a type that has no schema would otherwise fail every turn.
    _ = tool.schema
    return tool
