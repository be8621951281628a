"""What the child process does: runs llama.cpp's HTTP server, on loopback and behind a key."""

import json
import secrets
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import xllamacpp

from aidaemon.core.child_main import send
from aidaemon.llm.embedded.catalog import SMALL_FILE, chat_model_file
from aidaemon.llm.embedded.header import trained_context
from aidaemon.llm.embedded.protocol import Launch, Served

_PROMPT_CACHE_MIB = 2048
_LOG_ERRORS_ONLY = 1


def serve(launch: Launch) -> None:
    path = launch.model_path or chat_model_file(launch.cache_dir, send)
    small = path.name == SMALL_FILE
    params = _chat_params(path, launch, small)
    # Read first, since llama.cpp may adjust what it is given.
    key, context_tokens = params.api_keys[0], params.n_ctx
    try:
        # It serves from llama.cpp's own threads for as long as it lives.
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        # llama.cpp has logged the reason, and a traceback would push it out of the log's tail.
        sys.exit(str(error))
    url = f"{server.listening_address}/v1"
    calls_tools = _template_has_tools(url, key)
    send(Served(url, key, path.stem, context_tokens, calls_tools, small))
    threading.Event().wait()


def _chat_params(path: Path, launch: Launch, small: bool) -> xllamacpp.CommonParams:
    trained = trained_context(path)
    params = _server_params(path, launch)
    params.n_ctx = min(launch.context_tokens, trained or launch.context_tokens)
    # The prompt that a request displaces is parked in memory, so a skill confirmation doesn't
    # make the next main request start from nothing.
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.slot_prompt_similarity = 0.5  # Below this much overlap, look among the parked prompts.
    if small:
        # On a CPU, this about halves the time that it takes to write.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.n_ubatch = 128  # Attention then needs memory for each token of a batch.
    params.use_jinja = True
    # On a CPU, thinking would make even a one-word confirmation slow.
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    # Defaults, which a request may override. The small model's likeliest word is its best guess.
    # The rest is what Qwen advises when thinking is off.
    params.n_predict = 1024 if small else 4096
    params.sampling.temp = 0.0 if small else 0.7
    params.sampling.top_p = 0.8
    params.sampling.top_k = 20
    return params


def _server_params(path: Path, launch: Launch) -> xllamacpp.CommonParams:
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.model_alias = {path.stem}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [secrets.token_urlsafe(32)]
    # One request at a time, with the whole context.
    params.n_ctx = launch.context_tokens
    params.n_parallel = 1
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _LOG_ERRORS_ONLY
    if launch.threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = launch.threads
    return params


def _template_has_tools(address: str, api_key: str) -> bool:
    # http.client, because urllib would send this through the user's proxy.
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("GET", "/props", headers={"Authorization": f"Bearer {api_key}"})
        properties = json.load(connection.getresponse())
    return bool(properties["chat_template_caps"]["supports_tool_calls"])
