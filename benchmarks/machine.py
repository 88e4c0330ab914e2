"""What the figures were measured on."""

from __future__ import annotations

import platform
import re
from functools import cache
from pathlib import Path

import psutil

from protocol.cores import cores


def _found(pattern: str, files: str) -> list[str]:
    texts = (path.read_text(errors="replace") for path in sorted(Path("/").glob(files)))
    return [match[1].strip() for text in texts if (match := re.search(pattern, text))]


@cache
def hardware() -> str:
    boards = _found(r"([^\0]+)", "proc/device-tree/model")
    processors = _found(r"model name\s*: (.+)", "proc/cpuinfo")
    gpus = _found(r"Model:(.+)", "proc/driver/nvidia/gpus/*/information")
    name = [*boards, *processors, platform.machine()][0]
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    return ", ".join([name, f"{cores()} cores", memory, *gpus[:1]])
