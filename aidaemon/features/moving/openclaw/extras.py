"""The time zone and web search, and a word on what has no counterpart here."""

from pydantic import SecretStr

from aidaemon.core.errors import InvalidInput
from aidaemon.core.secrets import secret_values
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.hiding import secrets_in
from aidaemon.features.moving.openclaw.config import dig
from aidaemon.features.moving.openclaw.keys import from_variables, secret
from aidaemon.features.moving.openclaw.source import Source

_POLICY = "Tools differ here: scripts are sandboxed, and commands need an owner's approval."


def read_extras(source: Source, found: Found) -> None:
    if zone := source.get("agents", "defaults", "userTimezone"):
        found.settings["daemon", "timezone"] = zone
    with found.reading("setting", "web search"):
        _search(source, found)
    for name in source.agents:
        if name != source.agent:
            why = f"Only the default agent, {source.agent}, comes. This one may be someone else's."
            found.leave("setting", f"agent {name}", why)
    entries = source.get("plugins", "entries") or {}
    plugins = [name for name, entry in entries.items() if dig(entry, "enabled")]
    plugins += [path.name for path in sorted(source.folder.glob("extensions/*/"))]
    for name in dict.fromkeys(plugins):
        if name not in (source.get("channels") or {}):
            found.leave("setting", f"plugin {name}", "It is code that runs only in OpenClaw.")
    if source.get("hooks", "enabled"):
        found.leave("setting", "webhooks", "Requests are signed differently here. See [hooks].")
    if any(source.get("tools", key) for key in ("allow", "deny", "exec", "elevated")):
        found.leave("setting", "tool policy", _POLICY)
    used = "\n".join(secrets_in(list(found.settings.values())))
    unused = {name: value for name, value in source.variables.items() if value not in used}
    if names := [name for name, value in unused.items() if any(secret_values({name: value}))]:
        why = "Nothing here asks for them. Give a skill its own with `aidaemon secrets set`."
        found.leave("setting", ", ".join(names), why)


def _search(source: Source, found: Found) -> None:
    search = source.get("tools", "web", "search") or {}
    name = search.get("provider", "brave")
    own = search | (source.get("plugins", "entries", name, "config", "webSearch") or {})
    if search.get("enabled") is False:
        return
    if name == "brave" and not own.get("baseUrl"):
        if key := secret(source, own.get("apiKey")) or source.variables.get("BRAVE_API_KEY"):
            found.settings["search",] = {"backend": name, "api_key": SecretStr(key)}
    elif name == "searxng":
        url = own.get("baseUrl") or from_variables(source, "SEARXNG_BASE_URL")
        found.settings["search",] = {"backend": name, "url": url}
    else:
        raise InvalidInput("aidaemon searches only through Brave's own API or SearXNG.")
