"""The child process: finds the model, serves it, and lives only as long as the daemon."""

import os
import sys
import threading
from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.catalog import ChatModel, default_chat_model
from aidaemon.llm.embedded.protocol import Failed, Launch, Message, decode, encode
from aidaemon.llm.embedded.server import ChatServer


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
        if launch.model_path:
            model = ChatModel(Path(launch.model_path))
        else:
            model = default_chat_model(Path(launch.cache_dir), send)
        server = ChatServer(model, threads=launch.threads, context_tokens=launch.context_tokens)
    except ModelError as error:
        send(Failed(str(error)))
    except RuntimeError as error:
        # llama.cpp has logged the reason, and a traceback would push it out of the log's tail.
        sys.exit(str(error))
    else:
        send(server.served)
        watcher.join()


def _exit_with_daemon() -> None:
    # Not through sys.stdin: a thread that holds its lock aborts the interpreter's shutdown.
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
