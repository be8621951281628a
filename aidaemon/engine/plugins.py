"""Others' code: a program's functions, and what installed packages add through entry points."""

import asyncio
import inspect
import re
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, create_model
from pydantic_core import to_json

from aidaemon.core.entry_points import FEATURES, TOOLS, installed, left_out_if_broken
from aidaemon.core.errors import AidaemonError
from aidaemon.core.text import fenced
from aidaemon.core.tools import Question, Tool, ToolContext, ToolResult
from aidaemon.engine.app import App


class FunctionTool(Tool[BaseModel]):
    def __init__(
        self, function: Callable[..., Any], *, read_only: bool, needs_approval: bool
    ) -> None:
        self.name = function.__name__
        if not re.fullmatch(r"[\w-]{1,64}", self.name, re.ASCII):
            raise ValueError(f"A tool's name takes 1 to 64 letters, digits or _, not {self.name}")
        self.description = inspect.getdoc(function) or self.name
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            name: (hints.get(name, str), ... if p.default is p.empty else p.default)
            for name, p in inspect.signature(function).parameters.items()
        }
        self.arguments = create_model(self.name, **fields)
        self._function = function
        self.read_only = read_only
        self._needs_approval = needs_approval

    async def approval(self, args: BaseModel, context: ToolContext) -> Question | None:
        if not self._needs_approval:
            return None
        shown = fenced(args.model_dump_json(indent=2))
        return Question(f"Run {self.name} with these arguments?\n\n{shown}")

    async def run(self, args: BaseModel, context: ToolContext) -> ToolResult:
        if inspect.iscoroutinefunction(self._function):
            value = await self._function(**dict(args))
        else:
            value = await asyncio.to_thread(self._function, **dict(args))
        return ToolResult(
            value if isinstance(value, str) else to_json(value, fallback=str).decode()
        )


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
