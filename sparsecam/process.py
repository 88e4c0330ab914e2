"""Set-up that each sparsecam process needs before it imports NumPy."""

import atexit
import gc
import logging
import os
import sqlite3
import sys

from protocol.errors import SparsecamError
from trt_engines.errors import EngineError

# What a user can act on. Anything else is a bug, and keeps its traceback.
USER_ERRORS = (SparsecamError, EngineError, OSError, sqlite3.Error)
_PACKAGES = ("sparsecam", "protocol", "edge", "cloud", "trt_engines", "training", "benchmarks")


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar replaces it to print above itself.
        print(f"sparsecam: {record.getMessage()}", file=sys.stderr, flush=True)


def prepare_process() -> None:
    # Our matrices are small, and OpenBLAS's idle threads spin on cores that the networks need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Libraries leave half a million objects, which a full collection takes 0.1 s to walk. By
    # default there are several while they load, and more at the exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    logging.getLogger().addHandler(_Lines())
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


def describe(error: Exception) -> str:
    """The error as one line."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror and error.filename:
        text = f"{error.filename}: {error.strerror}"
    return " ".join(text.splitlines())
