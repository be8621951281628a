"""The tools of MCP servers, and the library as such a server."""

from aidaemon.engine.app import App
from aidaemon.features.mcp.instructions import Instructions
from aidaemon.features.mcp.results import Results
from aidaemon.features.mcp.servers import McpServers
from aidaemon.features.mcp.shelf import Shelf


def setup(app: App) -> None:
    app.operations.offer(Shelf(app.config, app.library, app.search, app.redactor))
    results = Results(app.artifacts, app.space)
    servers = McpServers(app.config, app.redactor, results, app.tools.by_name)
    app.stack.push_async_callback(servers.close)
    app.hooks.checks.append(servers.check)
    app.monitor.watched.append(servers.problems)
    app.tools.add_source(servers)
    if app.config.settings.mcp:
        # Ahead of the facts, which change more often.
        app.hooks.sections.insert(
            0, Instructions(servers, app.tools, app.projects, app.models).section
        )
