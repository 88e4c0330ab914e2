"""A Jetson's power mode, and the power that its module draws. Elsewhere there is neither."""

from __future__ import annotations

import logging
import re
import subprocess
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

NVPMODEL = Path("/usr/sbin/nvpmodel")
MONITORS = Path("/sys/bus/i2c/drivers/ina3221")
# The rails that add up to the module's input: on Orin Nano and NX, then on AGX Orin. Every other
# rail is fed by one of these, and would count twice.
_TOTALS = (("VDD_IN",), ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"))


@cache
def power_mode() -> str | None:
    if not NVPMODEL.exists():
        return None
    said = subprocess.run([NVPMODEL, "-q"], capture_output=True, text=True, check=False)
    if found := re.search(r"NV Power Mode: *(.+)", said.stdout):
        return found[1].strip()
    log.warning("`nvpmodel -q` gives no power mode: %s", " ".join(said.stderr.split()))
    return None


@cache
def _input_rails() -> list[tuple[Path, Path]]:
    """The files of each one's millivolts and milliamperes."""
    try:
        labels = MONITORS.glob("*/hwmon/hwmon*/in[123]_label")
        rails = {path.read_text().strip(): (path.parent, path.name[2]) for path in labels}
        names = next((names for names in _TOTALS if rails.keys() >= set(names)), ())
        files = [
            (at / f"in{n}_input", at / f"curr{n}_input") for at, n in map(rails.__getitem__, names)
        ]
        _watts(files)
    except OSError as error:
        log.warning("no joules a frame, as %s cannot be read: %s", error.filename, error.strerror)
        return []
    if NVPMODEL.exists() and not files:
        log.warning("no joules a frame, as %s holds no known rails", MONITORS)
    return files


def _watts(rails: list[tuple[Path, Path]]) -> float:
    return sum(int(mv.read_text()) * int(ma.read_text()) for mv, ma in rails) / 1e6


def watts() -> float | None:
    return _watts(rails) if (rails := _input_rails()) else None
