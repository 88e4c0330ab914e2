"""Keeps built TensorRT engines on disk.

Loading an engine runs native code, and a damaged or foreign one can crash the process. So a file
is two header lines (the TensorRT version, and a checksum of key and engine) and then the engine,
which is handed out only if both lines are right.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import platform
import uuid
from pathlib import Path

from trt_engines.errors import one_line
from trt_engines.profiles import Profile

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(root) / "sparsecam" / "engines"


class EngineCache:
    """The engines of one graph on one kind of GPU."""

    def __init__(self, name: str, graph: bytes, gpu: str, tensorrt_version: str) -> None:
        self._name = name
        self._key = f"{hashlib.sha256(graph).hexdigest()} {gpu} {platform.machine()}"
        self._version = tensorrt_version

    def load(self, profile: Profile) -> bytes:
        """The stored engine. Raises LookupError with the reason if there is none to trust."""
        try:
            content = self._path(profile).read_bytes()
        except OSError as error:
            raise LookupError("no engine is cached for this graph, GPU and shape") from error
        version, _, rest = content.partition(b"\n")
        checksum, _, plan = rest.partition(b"\n")
        if checksum != self._checksum(version, profile, plan):
            raise LookupError("the cached engine is damaged or foreign")
        if version.decode() != self._version:
            raise LookupError(
                f"the cached engine is for TensorRT {version.decode()}, not {self._version}"
            )
        return plan

    def store(self, profile: Profile, plan: bytes) -> None:
        """Atomic, so that processes can share the folder. A failure only costs a rebuild."""
        path, version = self._path(profile), self._version.encode()
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial.write_bytes(b"\n".join([version, self._checksum(version, profile, plan), plan]))
            partial.replace(path)
        except OSError as error:
            logger.warning("cannot cache the engine of %s: %s", self._name, one_line(error))
            with contextlib.suppress(OSError):
                partial.unlink()

    def _path(self, profile: Profile) -> Path:
        # The version is not in the name, so an upgrade replaces old engines instead of adding.
        digest = hashlib.sha256(f"{self._key} {profile}".encode()).hexdigest()
        return cache_folder() / f"{self._name}-{digest[:24]}.engine"

    def _checksum(self, version: bytes, profile: Profile, plan: bytes) -> bytes:
        digest = hashlib.sha256(version + f" {self._key} {profile}".encode())
        digest.update(plan)
        return digest.hexdigest().encode()
