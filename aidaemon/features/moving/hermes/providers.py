"""The model, and its fallbacks."""

from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from aidaemon.config.presets import PRESETS
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.hermes.home import Home, table
from aidaemon.features.moving.reading import with_secrets

# By Hermes's name, in the order in which "auto" looks for a key.
_PRESETS = {
    "openrouter": "openrouter",
    "openai-api": "openai",
    "gemini": "gemini",
    "anthropic": "anthropic",
    "deepseek": "deepseek",
}
_ALIASES = {"openai": "openai-api", "google": "gemini", "claude": "anthropic"}
# Those with no preset here: the address, and the variables for the key.
_OTHERS = {
    "alibaba": ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "arcee": ("https://api.arcee.ai/api/v1", "ARCEEAI_API_KEY"),
    "gmi": ("https://api.gmi-serving.com/v1", "GMI_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "kilocode": ("https://api.kilo.ai/api/gateway", "KILOCODE_API_KEY"),
    "kimi-coding": ("https://api.moonshot.ai/v1", "KIMI_API_KEY", "KIMI_CODING_API_KEY"),
    "lmstudio": ("http://127.0.0.1:1234/v1", "LM_API_KEY"),
    "minimax": ("https://api.minimax.io/anthropic", "MINIMAX_API_KEY"),
    "minimax-cn": ("https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY"),
    "nvidia": ("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    "ollama-cloud": ("https://ollama.com/v1", "OLLAMA_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "xiaomi": ("https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY"),
    "zai": ("https://api.z.ai/api/paas/v4", "GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"),
}
_OWN_ADDRESS = ("auto", "custom", "local", "ollama", "vllm", "llamacpp")
_APIS = {"codex_responses": "responses", "anthropic_messages": "anthropic"}
_BY_HAND = "Set up a provider with `aidaemon init`."


def read(home: Home, found: Found) -> None:
    given = home.get("model")
    model = {"default": given} if isinstance(given, str) and given else table(given)
    entries = [model] if model else []
    for key in ("fallback_providers", "fallback_model"):
        more = home.get(key) or []
        entries += more if isinstance(more, list) else [more]
    servers: list[dict[str, Value]] = []
    for entry in entries:
        with found.reading("setting", f"provider {table(entry).get('provider', '')}".strip()):
            if (server := _server(home, entry)) not in servers:
                servers.append(server)
    found.add_providers(servers)


def _server(home: Home, entry: dict[str, Any]) -> dict[str, Value]:
    name = str(entry.get("provider") or "auto").strip().lower()
    name = _ALIASES.get(name, name)
    if name not in _PRESETS and (own := _named(home, name)):
        entry, name = {key: value for key, value in entry.items() if value} | own, "custom"
    url = str(entry.get("base_url") or "").strip()
    if name in _OWN_ADDRESS:
        url = url or home.variable("CUSTOM_BASE_URL")
        name = _by_host(url) if url else _by_key(home)
    model = str(entry.get("default") or entry.get("model") or entry.get("default_model") or "")
    server: dict[str, Value] = {}
    if preset := _PRESETS.get(name):
        server["preset"], variables = preset, PRESETS[preset].key_variables
        url = _proxy(preset, url or home.variable(f"{preset.upper()}_BASE_URL"))
        model = model if preset == "openrouter" else model.rpartition("/")[2]
        model = model.replace(".", "-") if preset == "anthropic" else model
    elif name in _OTHERS:
        url, variables = url or _OTHERS[name][0], _OTHERS[name][1:]
    elif name == "custom":
        variables = ()
    else:
        raise InvalidInput(f"It takes a sign-in or an API that aidaemon doesn't have. {_BY_HAND}")
    key = _key(home, entry, name, variables)
    if variables and not key and name != "lmstudio":
        raise InvalidInput(f"There is no {variables[0]}, and a sign-in can't come. {_BY_HAND}")
    api = "anthropic" if url.rstrip("/").endswith("/anthropic") else ""
    server |= {
        "base_url": url,
        "api": _APIS.get(entry.get("api_mode") or entry.get("transport") or "", api),
        "api_key": SecretStr(key) if key else "",
        "models": {"primary": model} if model else {},
        "context_tokens": entry.get("context_length") or 0,
        "headers": with_secrets(table(entry.get("extra_headers"))),
        "extra_body": table(entry.get("extra_body")),
    }
    return {key: value for key, value in server.items() if value}


def _named(home: Home, name: str) -> dict[str, Any]:
    """A server that the user has described under a name of their own."""
    older = [(table(one).get("name"), one) for one in home.get("custom_providers") or ()]
    for label, one in [*home.table("providers").items(), *older]:
        labels = {str(it).lower().replace(" ", "-") for it in (label, table(one).get("name"))}
        url = next(filter(None, map(table(one).get, ("api", "url", "base_url"))), "")
        if url and name.removeprefix("custom:") in labels:
            return {"api_key": "", **one, "base_url": url}
    return {}


def _by_host(url: str) -> str:
    """A vendor's key goes only to that vendor."""
    addresses = {name: PRESETS[preset].base_url for name, preset in _PRESETS.items()}
    addresses |= {name: other[0] for name, other in _OTHERS.items() if name != "lmstudio"}
    host = urlsplit(url).hostname
    return next((name for name, at in addresses.items() if urlsplit(at).hostname == host), "custom")


def _by_key(home: Home) -> str:
    variables = {name: PRESETS[preset].key_variables for name, preset in _PRESETS.items()}
    variables |= {name: other[1:] for name, other in _OTHERS.items()}
    having = (name for name, keys in variables.items() if home.env.keys() & keys)
    return str(home.auth.get("active_provider") or next(having, "openrouter"))


def _proxy(preset: str, url: str) -> str:
    """Empty for the vendor's own address, and for one left over from another provider."""
    stale = preset == "openrouter" or (preset == "anthropic" and "anthropic" not in url)
    return url if url and not stale and _by_host(url) == "custom" else ""


def _key(home: Home, entry: dict[str, Any], name: str, variables: tuple[str, ...]) -> str:
    own = str(entry.get("key_env") or entry.get("api_key_env") or "")
    pool = table(home.auth.get("credential_pool")).get(name) or ()
    pooled = (one.get("access_token") for one in pool if one.get("auth_type") == "api_key")
    key = entry.get("api_key") or home.key(*filter(None, (own, *variables)))
    return str(key or next(filter(None, pooled), "")).strip()
