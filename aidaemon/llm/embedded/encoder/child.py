"""What the child process does: answers each list of texts with their vectors."""

import base64
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from aidaemon.core.child_main import receive, send
from aidaemon.llm.embedded.encoder import LAYERS_FILE, TOKENS_FILE, layers
from aidaemon.llm.embedded.encoder.tokens import Tokens

# No more, since a message does wait for the vector of a skill that was just added.
_BACKGROUND_NICENESS = 5


class Model:
    def __init__(self, folder: Path) -> None:
        self._tokens = Tokens(folder / TOKENS_FILE)
        self._layers = layers.load(folder / LAYERS_FILE)

    def vector(self, text: str) -> layers.Floats:
        """One text at a time: in a batch, its rounding would depend on the other texts."""
        mean: layers.Floats = self._layers(self._tokens.rows(text)).mean(axis=0)
        mean /= np.linalg.norm(mean)
        return mean


def serve(folder: str, threads: int) -> None:
    model = Model(Path(folder))
    model.vector("hello")
    send(True)

    def encoded(text: str) -> str:
        return base64.b64encode(model.vector(text).tobytes()).decode()

    def answer_later(number: int, texts: list[str]) -> None:
        send((number, list(pool.map(encoded, texts))))

    # The daemon learns of a failure in any thread by the end of the process.
    threading.excepthook = lambda _: os._exit(1)
    pool = ThreadPoolExecutor(threads, initializer=_give_way)
    while True:
        number, texts, background = receive()
        if background:
            threading.Thread(target=answer_later, args=(number, texts), daemon=True).start()
        else:
            send((number, [encoded(text) for text in texts]))


def _give_way() -> None:
    if sys.platform == "linux":  # Elsewhere, a priority is the whole process's.
        with suppress(OSError):  # A service may have the call filtered.
            os.nice(_BACKGROUND_NICENESS)
