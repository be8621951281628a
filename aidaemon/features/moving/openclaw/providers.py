"""The default agent's model and fallbacks, each with its server and key."""

import json
import re
from typing import Any

from pydantic import SecretStr

from aidaemon.config.presets import PRESETS
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.openclaw.config import dig, load
from aidaemon.features.moving.openclaw.keys import from_variables, secret
from aidaemon.features.moving.openclaw.source import Source, table
from aidaemon.features.moving.reading import database, with_secrets

_PRESETS = {name: name for name in PRESETS if name != "gemini"} | {"google": "gemini"}
_APIS = {
    "openai-completions": "chat",
    "openai-responses": "responses",
    "anthropic-messages": "anthropic",
    "ollama": "ollama",
}
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)")
_LOGIN = "It uses a subscription's login, which only OpenClaw can use. Set an API key instead."

Profiles = dict[str, dict[str, Any]]


def read_provider(source: Source, found: Found) -> None:
    profiles = _profiles(source, found)
    model = source.of_agent("model")
    primary = model if isinstance(model, str) else source.of_agent("model", "primary")
    primary = primary or source.get("agents", "defaults", "model")
    primary = primary.get("primary") if isinstance(primary, dict) else primary
    servers, used = [], set()
    for written in dict.fromkeys(filter(None, [primary, *(dig(model, "fallbacks") or [])])):
        with found.reading("setting", f"model {written}"):
            provider, name = _split(source, written)
            used.add(provider)
            servers.append(_server(source, provider, name, profiles))
    found.add_providers(servers)
    known = [*(source.get("models", "providers") or {}), *map(_provider, profiles.values())]
    for provider in dict.fromkeys(name for name in known if name not in used):
        why = "It serves neither the agent's model nor one of its fallbacks."
        found.leave("setting", f"provider {provider}", why)


def _split(source: Source, written: str) -> tuple[str, str]:
    for name, entry in (source.of_agent("models") or {}).items():
        if str(dig(entry, "alias")).lower() == written.lower():
            written = name
    provider, slash, model = written.partition("/")
    if slash:
        return provider.lower(), model
    for provider, entry in (source.get("models", "providers") or {}).items():
        if any(model["id"] == written for model in entry.get("models", [])):
            return provider, written
    raise InvalidInput("It doesn't say whose model it is. Run `aidaemon init` to choose one.")


def _server(source: Source, provider: str, model: str, profiles: Profiles) -> dict[str, Value]:
    entry = source.get("models", "providers", provider) or {}
    details: dict[str, Any] = next((m for m in entry.get("models", []) if m["id"] == model), {})
    preset, url = _PRESETS.get(provider), details.get("baseUrl") or entry.get("baseUrl")
    api = details.get("api") or entry.get("api")
    key = _key(source, provider, entry, profiles)
    server: dict[str, Value] = {"preset": preset} if preset else {}
    if preset == "gemini" and (not url or "//generativelanguage.googleapis.com" in url):
        # The preset reaches the same models through their OpenAI-compatible address.
        url = api = None
    if not preset and not url:
        raise InvalidInput("Its address is built into OpenClaw. Set provider.base_url yourself.")
    if api and api not in _APIS:
        raise InvalidInput(f"aidaemon doesn't speak its API, {api}.")
    if preset and not key and not url and PRESETS[preset].key_variables:
        raise InvalidInput(f"No key for it was found. Set {PRESETS[preset].key_variables[0]}.")
    if api:
        server["api"] = _APIS[api]
    if url:
        url = url.rstrip("/")
        # For these two, OpenClaw's address stops short of the version.
        short = (_APIS.get(api) if api else preset) in ("anthropic", "ollama")
        server["base_url"] = f"{url}/v1" if short and not url.endswith("/v1") else url
    if key and key != "ollama-local":
        server["api_key"] = SecretStr(key)
    if headers := entry.get("headers", {}) | details.get("headers", {}):
        server["headers"] = with_secrets({n: secret(source, v) for n, v in headers.items()})
    if tokens := details.get("contextTokens") or details.get("contextWindow"):
        server["context_tokens"] = tokens
    if tokens := details.get("maxTokens"):
        server["max_output_tokens"] = tokens
    if provider == "openrouter" and "/" not in model:
        model = f"openrouter/{model}"
    # A preset's fast model may be unknown to another server.
    return server | {"models": {"primary": model} | ({"fast": model} if preset and url else {})}


def _key(source: Source, provider: str, entry: dict[str, Any], profiles: Profiles) -> str:
    if key := secret(source, entry.get("apiKey")):
        return secret(source, f"${key}") if _VARIABLE_NAME.fullmatch(key) else key
    order = source.get("auth", "order", provider) or list(profiles)
    own = [profiles[name] for name in order if _provider(profiles.get(name, {})) == provider]
    for profile in own:
        given = profile.get("keyRef") or profile.get("key")
        if profile.get("type") == "api_key" and given:
            return secret(source, given)
    preset = PRESETS.get(_PRESETS.get(provider, ""))
    usual = preset.key_variables if preset else [f"{provider.upper().replace('-', '_')}_API_KEY"]
    key = from_variables(source, *usual)
    if not key and (own or entry.get("auth") in ("oauth", "token")):
        raise InvalidInput(_LOGIN)
    return key


def _provider(profile: dict[str, Any]) -> str:
    return str(profile.get("provider", "")).lower()


def _profiles(source: Source, found: Found) -> Profiles:
    """The agent's own replace shared ones of the same name."""
    profiles: Profiles = {}
    with found.reading("file", "auth-profiles.json"):
        profiles |= load(source.agent_folder / "auth-profiles.json").get("profiles", {})
    with found.reading("setting", "auth profiles"):
        profiles |= dig(source.machine_state("authProfiles.store"), "profiles") or {}
        if source.agent_database.is_file():
            with database(source.agent_database) as db:
                for row in table(db, "auth_profile_store"):
                    profiles |= json.loads(row["store_json"]).get("profiles", {})
    for profile in profiles.values():
        values = map(profile.get, ("key", "token", "access", "refresh"))
        found.secrets += [value for value in values if value and isinstance(value, str)]
    return profiles
