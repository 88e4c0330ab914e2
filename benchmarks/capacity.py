"""Finds how many cameras keep up, by trials, and says so in words."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence

from benchmarks.children import skipped_without_memory, spare_bytes
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from protocol.cores import cores

MOST_CAMERAS = 16
ON_THE_WAY = 4  # a count that gets its trial if more are possible
MOST_TRIALS = 5
HEADROOM = 0.85  # of the cores, or of the rate that an overloaded trial reached
CAMERAS, AT_LEAST = "cameras", "cameras or more"


def _likely(row: Row, fps: float) -> float:
    """How many cameras a trial's use of CPU and memory leaves room for."""
    if not row.keeps_up:
        return HEADROOM * row.value / fps
    by_cpu = HEADROOM * cores() / max(row.cores_used or 0, 1e-3)
    return (row.cameras or 1) * min(by_cpu, spare_bytes() / 1e6 / (row.peak_mb or 1))


def carried(
    setup: Setup, case: str, size: Size, trial: Callable[[str, int], Row], first: int = 1
) -> Generator[Row, None, Row]:
    """Yields each trial's row, then the answer, which it also returns.

    The answer is always a count that kept up in a trial. Without --cameras, each trial's result
    picks the next count, from `first` on.
    """
    counts, most = list(setup.cameras or [first]), max(setup.cameras or [MOST_CAMERAS])
    good, ceiling, backend = 0, most, "none"
    for count in counts:
        likely = count / 2
        with skipped_without_memory(f"{case}-x{count}"):
            yield (row := trial(f"{case}-x{count}", count))
            likely, backend = _likely(row, setup.fps), row.backend
            good = max(good, count) if row.keeps_up else good
        following = min(max(int(likely), 1), ceiling)
        if good != count:
            following = ceiling = min(following, count - 1)
        if not setup.cameras and following > good and len(counts) < MOST_TRIALS:
            counts.append(ON_THE_WAY if count < ON_THE_WAY < following else following)
    yield (
        answer := Row(case, good, AT_LEAST if good == most else CAMERAS, backend, size=size.name)
    )
    return answer


def _in_words(answers: Sequence[Row]) -> str:
    some = [f"{r.value:.0f}{r.unit.removeprefix(CAMERAS)} of {r.size}" for r in answers if r.value]
    none = [f"none of {r.size}" for r in answers if not r.value]
    return "; ".join(filter(None, [", or ".join(some), *none]))


def verdict(setup: Setup, results: Mapping[str, Sequence[Row]]) -> str | None:
    detecting = "every frame" if setup.detect_every == 1 else f"one frame in {setup.detect_every}"
    roles = {
        ("edge", ""): "an edge"
        if setup.detector == "none"
        else f"an edge that detects on {detecting}",
        ("cloud", "-video"): "a cloud that reconstructs",
        ("cloud", "-stored"): "a cloud that only stores",
    }
    lines = []
    for (name, suffix), role in roles.items():
        rows = [row for row in results.get(name, ()) if row.unit in (CAMERAS, AT_LEAST)]
        if answers := [row for row in rows if row.case.endswith(suffix)]:
            lines.append(f"  as {role}: {_in_words(answers)}")
    return (
        "\n".join([f"Cameras at {setup.fps} fps that this machine carries", *lines])
        if lines
        else None
    )
