"""Fills in what presets and the environment say about each model server."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from aidaemon.config.presets import EMBEDDED, PRESETS, Preset
from aidaemon.config.schema import ServerSettings, Settings
from aidaemon.config.values import web_address
from aidaemon.config.variables import variable
from aidaemon.core.errors import ConfigError
from aidaemon.core.secrets import is_secret

_CUSTOM = Preset(base_url="", primary="", fast="")
MAX_CALLS = 2000
# Narrower than for a variable, since `eos_token` and `prompt_cache_key` are no secrets.
_CREDENTIAL = re.compile(
    r"(?i)(api.?key|(access|secret).?key|(access|auth|session).?token|secret|password|authorization)$"
)


@dataclass(frozen=True)
class Server:
    name: str
    section: str
    base_url: str
    api_key: str = field(repr=False)
    primary: str
    fast: str
    context_tokens: int
    settings: ServerSettings
    transcription: str = ""
    api: str = "chat"
    # Its preset names the API, but it is a proxy, which may not have that.
    may_be_chat_only: bool = False
    calls_tools: bool = True
    small: bool = False

    @property
    def is_embedded(self) -> bool:
        return self.name == EMBEDDED

    @property
    def max_answer_tokens(self) -> int:
        return min(self.settings.max_output_tokens, self.context_tokens // 4)

    @property
    def headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.settings.headers.items()}

    @property
    def secrets(self) -> list[str]:
        keys = (value for name, value in self.headers.items() if is_secret(name, value))
        return [self.api_key, *keys, *_credentials(self.settings.extra_body)]

    @property
    def key_source(self) -> str:
        """Where the key is set."""
        variables = PRESETS.get(self.name, _CUSTOM).key_variables
        if self.settings.api_key.get_secret_value() or not variables:
            return f"{self.section}.api_key"
        return " or ".join(variables)


def _credentials(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _credentials(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _credentials(item, name)
    elif isinstance(value, str) and _CREDENTIAL.search(name):
        yield value


def resolve_servers(settings: Settings) -> tuple[Server, ...]:
    """The provider, then its fallbacks."""
    provider = settings.provider
    preset = provider.preset
    if not preset and not provider.base_url:
        if provider.api_key.get_secret_value():
            raise ConfigError("provider.api_key is set, but not whose. Add preset or base_url.")
        preset = EMBEDDED if settings.embedded.model_path else _preset_in_environment()
    servers = [_resolve(provider, preset, "provider", settings)]
    for number, fallback in enumerate(provider.fallbacks, 1):
        servers.append(
            _resolve(fallback, fallback.preset, f"provider.fallbacks[{number}]", settings)
        )
    return tuple(servers)


def _preset_in_environment() -> str:
    for name, preset in PRESETS.items():
        if _first_set(*(preset.key_variables or [preset.url_variable])):
            return name
    return EMBEDDED


def _first_set(*variables: str) -> str:
    return next(filter(None, ((variable(name) or "").strip() for name in variables)), "")


def _resolve(server: ServerSettings, name: str | None, section: str, settings: Settings) -> Server:
    if name == EMBEDDED:
        return Server(name, section, "", "", "", "", settings.embedded.context_tokens, server)
    preset = PRESETS[name] if name else _CUSTOM
    base_url = server.base_url or _url_in_environment(preset) or preset.base_url
    if not base_url:
        raise ConfigError(f"{section} names no server. Add preset or base_url.")
    api_key = server.api_key.get_secret_value() or _first_set(*preset.key_variables)
    if not api_key and preset.key_variables and base_url == preset.base_url:
        raise ConfigError(
            f"{section}.preset is {name}, which needs a key. "
            f"Set {preset.key_variables[0]} in the environment, or {section}.api_key."
        )
    if not (api_key.isascii() and api_key.isprintable()):
        raise ConfigError(f"The {name} key in the environment is not plain ASCII. Set it again.")
    primary = server.models.primary or preset.primary
    if not primary:
        raise ConfigError(f"{section}.models.primary is missing. Name the model to use.")
    api, may_be_chat_only = _api(server, preset, base_url)
    base_url = base_url.rstrip("/").removesuffix("/chat/completions")
    if api == "anthropic" and not may_be_chat_only:
        # Its own clients are given the address without /v1, which embeddings and speech need.
        base_url = base_url.removesuffix("/v1/messages").removesuffix("/v1") + "/v1"
    return Server(
        name=name or urlsplit(base_url).netloc.rpartition("@")[2],
        section=section,
        base_url=base_url.removesuffix("/responses"),
        api_key=api_key,
        primary=primary,
        fast=server.models.fast or preset.fast or primary,
        context_tokens=server.context_tokens or preset.context_tokens,
        settings=server,
        transcription=server.models.transcription or preset.transcription,
        api=api,
        may_be_chat_only=may_be_chat_only,
    )


def _api(server: ServerSettings, preset: Preset, base_url: str) -> tuple[str, bool]:
    """The API to call, and whether the server may turn out not to have it."""
    host, vendor = urlsplit(base_url).hostname, urlsplit(preset.base_url).hostname
    # Ollama's own API is at any address of Ollama, and it sees to a proxy by itself.
    if server.api or preset.api in ("chat", "ollama") or f".{host}".endswith(f".{vendor}"):
        return server.api or preset.api, False
    # The variable is set for every program on the machine, and mostly names a chat server.
    if not server.base_url or base_url.rstrip("/").endswith("/chat/completions"):
        return "chat", False
    return preset.api, True


def _url_in_environment(preset: Preset) -> str:
    """Ollama's variable is often a bare host, which its own client completes like this."""
    value = _first_set(preset.url_variable).rstrip("/")
    if not value:
        return ""
    if "://" not in value:
        usual = urlsplit(preset.base_url)
        host = f"{usual.hostname}{value}" if value.startswith(":") else value
        lacks_port = usual.port and ":" not in host.rpartition("]")[2]
        value = f"{usual.scheme}://{host}" + (f":{usual.port}" if lacks_port else "")
    try:
        return value if urlsplit(web_address(value)).path else f"{value}/v1"
    except ValueError as error:
        raise ConfigError(f"{preset.url_variable} in the environment is wrong: {error}.") from None
