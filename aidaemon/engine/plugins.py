"""What installed packages add through entry points: whole features, or single functions."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel

from aidaemon.core.errors import AidaemonError
from aidaemon.core.tools import Tool, ToolContext, ToolResult
from aidaemon.engine.app import App
from aidaemon.engine.function_tool import FunctionTool

log = logging.getLogger(__name__)

FEATURES, TOOLS = "aidaemon.features", "aidaemon.tools"


class _PluginTool(FunctionTool):
    async def run(self, args: BaseModel, context: ToolContext) -> ToolResult:
        try:
            return await super().run(args, context)
        except SystemExit as stop:  # Code that began as a script would end the daemon.
            raise AidaemonError(f"The plugin {self.name} exited: {stop.code}") from None


def set_up_plugins(app: App) -> None:
    kinds: dict[str, Callable[[Any], None]] = {
        FEATURES: lambda package: package.setup(app),
        TOOLS: lambda function: app.tools.add(_tool_of(function)),
    }
    for entry in installed():
        with left_out_if_broken(entry):
            kinds[entry.group](entry.load())


@contextmanager
def left_out_if_broken(entry: EntryPoint) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin is anybody's code)
        log.warning(
            "The plugin %s is left out (%s: %s). Mend or uninstall the package %s.",
            *(entry.value, type(error).__name__, error, entry.dist and entry.dist.name),
        )


def installed() -> list[EntryPoint]:
    try:
        known = entry_points()
    except (TypeError, ValueError) as error:
        log.warning("No plugins: a package's entry_points.txt is damaged (%s). Mend it.", error)
        return []
    found = [*known.select(group=FEATURES), *known.select(group=TOOLS)]
    return sorted(found, key=lambda entry: (entry.name, entry.value))


def _tool_of(function: object) -> Tool[Any]:
    if not callable(function):
        raise TypeError("the entry point must name a function, as module:function")
    tool = _PluginTool(
        function,
        read_only=bool(getattr(function, "read_only", False)),
        needs_approval=bool(getattr(function, "needs_approval", False)),
    )
    # Built now, since a type that has no schema would otherwise fail every turn.
    _ = tool.schema
    return tool
