"""Puts together the tools that a config calls for."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.secrets import Redactor
from aidaemon.core.tools import Tool, ToolSource
from aidaemon.net.guard import Fetcher
from aidaemon.operations.registry import Operations
from aidaemon.operations.scripts.files import SkillFiles
from aidaemon.tools.files import EditFile, ReadFile, SendFile, WriteFile
from aidaemon.tools.improve import ProposeImprovement
from aidaemon.tools.mcp.servers import McpServers
from aidaemon.tools.memory import ForgetFact, RememberFact, SearchHistory
from aidaemon.tools.packages import InstallPackages
from aidaemon.tools.places import PlaceFinder
from aidaemon.tools.plugins import plugin_tools
from aidaemon.tools.schedule import ScheduleTool
from aidaemon.tools.scripts import ReadExecuteSkillFile
from aidaemon.tools.skills import ActivateSkill, ManageSkills
from aidaemon.tools.terminal import Terminal
from aidaemon.tools.web import web_tools


@dataclass(frozen=True)
class Kit:
    tools: list[Tool[Any]]
    sources: list[ToolSource]


def build_kit(
    config: Config,
    operations: Operations,
    redactor: Redactor,
    stack: AsyncExitStack,
    own: Sequence[Tool[Any]],
) -> Kit:
    """What must be closed at the end goes on the stack."""
    settings, memory, skills = config.settings, operations.memory, operations.skills
    files, runner = SkillFiles(config), operations.runner
    places = PlaceFinder(skills, files, runner)
    tools = list(own)
    if settings.skills.enabled:
        tools += [
            ActivateSkill(skills, runner),
            ProposeImprovement(skills, operations.candidates),
            ReadExecuteSkillFile(skills, files, runner, operations.artifacts, redactor),
            ManageSkills(operations),
        ]
    tools += [
        RememberFact(memory),
        ForgetFact(memory),
        SearchHistory(memory, config.timezone),
        ScheduleTool(operations.schedules),
        Terminal(places, runner),
        InstallPackages(places, runner),
        ReadFile(operations.artifacts),
        WriteFile(operations.space),
        EditFile(operations.space),
        SendFile(operations.artifacts),
    ]
    tools += web_tools(settings, Fetcher(settings.network.allow_hosts))
    tools += plugin_tools(taken=[tool.name for tool in tools])
    mcp = McpServers(config, redactor, taken=[tool.name for tool in tools])
    stack.push_async_callback(mcp.close)
    return Kit(tools, sources=[mcp])
