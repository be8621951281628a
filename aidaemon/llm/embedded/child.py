"""What the child process does: finds the model, and serves it until it is stopped."""

import sys
import threading

from aidaemon.core.child_main import send
from aidaemon.llm.embedded.catalog import ChatModel, default_chat_model, encoder_file
from aidaemon.llm.embedded.protocol import Launch, Served
from aidaemon.llm.embedded.server import chat_server, encoder_server


def serve(launch: Launch) -> None:
    try:
        _server, served = _start(launch)
    except RuntimeError as error:
        # llama.cpp has logged the reason, and a traceback would push it out of the log's tail.
        sys.exit(str(error))
    send(served)
    threading.Event().wait()


def _start(launch: Launch) -> tuple[object, Served]:
    cache_dir, threads, tokens = launch.cache_dir, launch.threads, launch.context_tokens
    if launch.encoder:
        return encoder_server(encoder_file(cache_dir, send), threads, tokens)
    if launch.model_path:
        model = ChatModel(launch.model_path)
    else:
        model = default_chat_model(cache_dir, send)
    return chat_server(model, threads, tokens)
