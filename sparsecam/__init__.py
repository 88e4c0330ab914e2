"""What needs both ends: the commands, `run`, measures of quality, and the Python API."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol.errors import SparsecamError

if TYPE_CHECKING:
    from sparsecam.api import Store, measurements, read_frames, reconstruct, sense

DEMO_CLIP = Path(__file__).with_name("demo.mp4")

__all__ = [
    "DEMO_CLIP",
    "SparsecamError",
    "Store",
    "measurements",
    "read_frames",
    "reconstruct",
    "sense",
]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that the command line starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'sparsecam' has no attribute {name!r}")
    from sparsecam import api

    return getattr(api, name)
