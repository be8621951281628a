"""The tools of MCP servers."""

from aidaemon.engine.app import App
from aidaemon.features.mcp.servers import McpServers


def setup(app: App) -> None:
    servers = McpServers(app.config, app.redactor, taken=app.tools.by_name)
    app.stack.push_async_callback(servers.close)
    app.hooks.checks.append(servers.check)
    app.tools.add_source(servers)
