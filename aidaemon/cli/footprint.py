"""Keeps the program's start quick and its memory small. Not for use inside another program."""

import gc
import os
import sys

_USUAL_THRESHOLDS = gc.get_threshold()


def starting() -> None:
    """Imports make many objects and almost no garbage, so collecting now is time lost."""
    gc.set_threshold(200_000)
    # Our arrays are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def started() -> None:
    gc.collect()
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)
    if sys.platform == "linux":
        import ctypes

        # glibc keeps what start-up freed, unless it is asked to give it back.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
