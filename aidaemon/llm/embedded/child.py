"""The child process: finds the model, serves it, and lives only as long as the daemon."""

import os
import sys
import threading
from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.catalog import ChatModel, default_chat_model
from aidaemon.llm.embedded.encoder import encoder_file
from aidaemon.llm.embedded.protocol import Failed, Launch, Message, Report, decode, encode
from aidaemon.llm.embedded.server import ChatServer, EncoderServer


def main() -> None:
    # Keep the real stdout for messages, and send whatever libraries print to the log.
    to_daemon = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: Message) -> None:
        to_daemon.write(encode(message))
        to_daemon.flush()

    launch = decode(sys.stdin.buffer.readline())
    assert isinstance(launch, Launch)
    watcher = threading.Thread(target=_exit_with_daemon, daemon=True)
    watcher.start()
    try:
        server = _serve(launch, send)
    except ModelError as error:
        send(Failed(str(error)))
    except RuntimeError as error:
        # llama.cpp has logged the reason, and a traceback would push it out of the log's tail.
        sys.exit(str(error))
    else:
        send(server.served)
        watcher.join()


def _serve(launch: Launch, report: Report) -> ChatServer | EncoderServer:
    cache_dir, threads, tokens = Path(launch.cache_dir), launch.threads, launch.context_tokens
    if launch.encoder:
        return EncoderServer(encoder_file(cache_dir, report), threads=threads, text_tokens=tokens)
    if launch.model_path:
        model = ChatModel(Path(launch.model_path))
    else:
        model = default_chat_model(cache_dir, report)
    return ChatServer(model, threads=threads, context_tokens=tokens)


def _exit_with_daemon() -> None:
    # Not through sys.stdin: a thread that holds its lock aborts the interpreter's shutdown.
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
