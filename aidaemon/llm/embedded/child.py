"""What the child process does: finds the model, and serves it until it is stopped."""

import sys
import threading

from aidaemon.core.child_main import send
from aidaemon.llm.embedded.catalog import ChatModel, default_chat_model
from aidaemon.llm.embedded.encoder import encoder_file
from aidaemon.llm.embedded.protocol import Launch
from aidaemon.llm.embedded.server import ChatServer, EncoderServer


def serve(launch: Launch) -> None:
    try:
        server = _start(launch)
    except RuntimeError as error:
        # llama.cpp has logged the reason, and a traceback would push it out of the log's tail.
        sys.exit(str(error))
    send(server.served)
    threading.Event().wait()


def _start(launch: Launch) -> ChatServer | EncoderServer:
    cache_dir, threads, tokens = launch.cache_dir, launch.threads, launch.context_tokens
    if launch.encoder:
        return EncoderServer(encoder_file(cache_dir, send), threads=threads, text_tokens=tokens)
    if launch.model_path:
        model = ChatModel(launch.model_path)
    else:
        model = default_chat_model(cache_dir, send)
    return ChatServer(model, threads=threads, context_tokens=tokens)
