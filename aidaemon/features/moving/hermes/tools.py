"""MCP servers, and web search."""

from typing import Any

from pydantic import SecretStr

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.hermes.home import Home, is_on, table
from aidaemon.features.moving.reading import with_secrets


def read(home: Home, found: Found) -> None:
    for name, server in home.table("mcp_servers").items():
        with found.reading("mcp", str(name)):
            found.settings["mcp", str(name)] = _server(server)
            if any(map(table(server.get("tools")).get, ("include", "exclude"))):
                why = "Here all its tools are offered, and each call asks first."
                found.leave("mcp", f"{name}: the choice of tools", why)
    web = home.table("web")
    chosen = web.get("search_backend") or web.get("backend")
    if chosen in (None, "", "searxng") and (url := home.variable("SEARXNG_URL")):
        found.settings["search",] = {"backend": "searxng", "url": url}
    elif chosen in (None, "", "brave-free") and (key := home.variable("BRAVE_SEARCH_API_KEY")):
        found.settings["search",] = {"backend": "brave", "api_key": SecretStr(key)}
    elif chosen:
        found.leave("setting", f"search by {chosen}", "aidaemon searches by SearXNG or Brave.")


def _server(server: dict[str, Any]) -> dict[str, Value]:
    if not is_on(server.get("enabled", True)):
        raise InvalidInput("It is turned off there.")
    if str(server.get("auth")).lower() == "oauth":
        raise InvalidInput("It signs in with OAuth. Add it by hand, with a token in its headers.")
    if server.get("transport") == "sse":
        raise InvalidInput("It speaks SSE. Add it by hand, with its Streamable HTTP address.")
    keys: dict[str, Value]
    if server.get("url"):
        keys = {"url": str(server["url"]), "headers": with_secrets(server.get("headers") or {})}
    else:
        keys = {
            "command": str(server["command"]),
            "args": [str(argument) for argument in server.get("args") or ()],
            "env": with_secrets(server.get("env") or {}),
        }
    keys["timeout_secs"] = float(server.get("timeout") or 0)
    return {key: value for key, value in keys.items() if value}
