"""llama.cpp's HTTP server, on loopback and behind a key."""

import json
import secrets
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import xllamacpp

from aidaemon.llm.embedded.catalog import ChatModel
from aidaemon.llm.embedded.header import trained_context
from aidaemon.llm.embedded.protocol import Served

_PROMPT_CACHE_MIB = 2048
_LOG_ERRORS_ONLY = 1


def chat_server(
    model: ChatModel, threads: int | None, context_tokens: int
) -> tuple[xllamacpp.Server, Served]:
    """It serves from llama.cpp's own threads for as long as the first of these lives."""
    context_tokens = min(context_tokens, trained_context(model.path) or context_tokens)
    params = _server_params(model.path, threads, context_tokens)
    _configure_chat(params, model)
    server = xllamacpp.Server(params)
    url, key = f"{server.listening_address}/v1", params.api_keys[0]
    tools = not model.demonstration and _template_has_tools(url, key)
    return server, Served(url, key, model.path.stem, context_tokens, tools, model.demonstration)


def encoder_server(
    path: Path, threads: int | None, text_tokens: int
) -> tuple[xllamacpp.Server, Served]:
    """Answers /v1/embeddings, for texts of up to `text_tokens`."""
    params = _server_params(path, threads, text_tokens)
    params.embedding = True
    # An encoder reads a text in one pass, so the text must fit one batch.
    params.n_batch = params.n_ubatch = text_tokens
    params.cache_ram_mib = 0
    server = xllamacpp.Server(params)
    url = f"{server.listening_address}/v1"
    return server, Served(url, params.api_keys[0], path.stem, text_tokens)


def _server_params(path: Path, threads: int | None, context_tokens: int) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {path.stem}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [secrets.token_urlsafe(32)]
    # One request at a time, with the whole context.
    params.n_ctx = context_tokens
    params.n_parallel = 1
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _LOG_ERRORS_ONLY
    if threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    return params


def _configure_chat(params: xllamacpp.CommonParams, model: ChatModel) -> None:
    # The prompt that a request displaces is parked in memory, so a skill confirmation doesn't
    # make the next main request start from nothing.
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.slot_prompt_similarity = 0.5  # Below this much overlap, look among the parked prompts.
    params.use_jinja = True
    # On a CPU, thinking would make even a one-word confirmation slow.
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.n_predict = model.sampling.max_reply_tokens
    params.sampling.temp = model.sampling.temperature
    params.sampling.top_p = model.sampling.top_p
    params.sampling.top_k = model.sampling.top_k
    params.sampling.penalty_repeat = model.sampling.repeat_penalty


def _template_has_tools(address: str, api_key: str) -> bool:
    # http.client, because urllib would send this through the user's proxy.
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("GET", "/props", headers={"Authorization": f"Bearer {api_key}"})
        properties = json.load(connection.getresponse())
    return bool(properties["chat_template_caps"]["supports_tool_calls"])
