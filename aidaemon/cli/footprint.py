"""Keeps the program's start quick and its memory small. Not for use inside another program."""

import atexit
import gc
import os
import sys

from aidaemon.cli.deferring import defer

_USUAL_THRESHOLDS = gc.get_threshold()


def starting() -> None:
    """Imports make many objects and almost no garbage, so collecting now or at exit is wasted."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Looking for them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Our arrays are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Hundreds of models of an API that we never call, and over half of openai's cost to import.
    defer("openai.types", "openai.types.responses")


def started() -> None:
    gc.collect()
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)
    if sys.platform == "linux":
        import ctypes

        # glibc keeps what start-up freed, unless it is asked to give it back.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
