"""What this machine can run, and how to fix what it cannot."""

from __future__ import annotations

import platform
import shutil
import time
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from sparsecam.extras import has_extra
from trt_engines.errors import one_line
from trt_engines.selection import backend_problems

_BOARD_FILE = Path("/proc/device-tree/model")


class Finding(NamedTuple):
    subject: str
    problem: str | None
    essential: bool = False


def description() -> str:
    board = _BOARD_FILE.read_text().strip("\0\n") if _BOARD_FILE.exists() else platform.machine()
    return f"{board}, Python {platform.python_version()}, NumPy {metadata.version('numpy')}"


def _codec() -> str | None:
    import_module("protocol.codec.sampler")  # numba refuses this if it has nowhere to cache
    return None


def _video() -> str | None:
    has_encoder = "libx264" in import_module("av").codecs_available
    return None if has_encoder else "PyAV lacks libx264: pip install --force-reinstall av"


def _encryption() -> str | None:
    has_curve = import_module("zmq").has("curve")
    return None if has_curve else "ZeroMQ lacks CURVE: pip install --force-reinstall pyzmq"


def _csi_cameras() -> str | None:
    from edge.sources.gstreamer import require_gstreamer

    require_gstreamer("csi://")
    return None


def _clock() -> str | None:
    from cloud.store.clocks import EARLIEST_US

    return None if time.time() * 1e6 > EARLIEST_US else "it is not set: turn on NTP"


def _tried(check: Callable[[], str | None]) -> str | None:
    try:
        return check()
    except Exception as error:  # a library built for another NumPy may raise anything
        return one_line(error)


def findings() -> Iterator[Finding]:
    for subject, check in (("codec", _codec), ("video", _video), ("encryption", _encryption)):
        yield Finding(subject, _tried(check), essential=True)
    for backend, problem in backend_problems().items():
        yield Finding(backend.value, problem, essential=backend.value == "onnxruntime")
    has_nvcc = shutil.which("nvcc") is not None
    yield Finding("nvcc", None if has_nvcc else "OMP on a GPU needs /usr/local/cuda/bin on PATH")
    yield Finding("csi cameras", _tried(_csi_cameras))
    yield Finding("clock", _tried(_clock))
    for subject, extra in (("training", "train"), ("dask", "dask")):
        yield Finding(subject, None if has_extra(extra) else f"install the '{extra}' extra")
