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


class ChatServer:
    """Serves from llama.cpp's own threads for as long as this object lives."""

    def __init__(self, model: ChatModel, *, threads: int | None, context_tokens: int) -> None:
        context_tokens = min(context_tokens, trained_context(model.path) or context_tokens)
        api_key = secrets.token_urlsafe(32)
        params = _server_params(model.path, api_key, threads)
        _configure_chat(params, model, context_tokens)
        self._server = xllamacpp.Server(params)
        address = self._server.listening_address
        self.served = Served(
            base_url=f"{address}/v1",
            api_key=api_key,
            model=model.path.stem,
            calls_tools=not model.demonstration and _template_has_tools(address, api_key),
            demonstration=model.demonstration,
            context_tokens=context_tokens,
        )


class EncoderServer:
    """Answers /v1/embeddings, for texts of up to `text_tokens`."""

    def __init__(self, path: Path, *, threads: int | None, text_tokens: int) -> None:
        api_key = secrets.token_urlsafe(32)
        params = _server_params(path, api_key, threads)
        params.embedding = True
        # An encoder reads a text in one pass, so the text must fit one batch.
        params.n_ctx = params.n_batch = params.n_ubatch = text_tokens
        params.n_parallel = 1
        params.cache_ram_mib = 0
        self._server = xllamacpp.Server(params)
        self.served = Served(
            base_url=f"{self._server.listening_address}/v1",
            api_key=api_key,
            model=path.stem,
            calls_tools=False,
            demonstration=False,
            context_tokens=text_tokens,
        )


def _server_params(path: Path, api_key: str, threads: int | None) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {path.stem}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [api_key]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _LOG_ERRORS_ONLY
    if threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    return params


def _configure_chat(params: xllamacpp.CommonParams, model: ChatModel, context_tokens: int) -> None:
    params.n_ctx = context_tokens
    # One request at a time, with the whole context. The prompt that it displaces is parked in
    # memory, so a skill confirmation doesn't make the next main request start from nothing.
    params.n_parallel = 1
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
