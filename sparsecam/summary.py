"""What `run` reports at its end."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from cloud.store.gaps import Gap, by_reason, describe


@dataclass(frozen=True)
class Summary:
    """`pixels` and `measurements` count every plane; `bytes` is all that the edge sent."""

    frames: int
    pixels: int
    measurements: int
    bytes: int
    seconds: float
    bits_per_pixel: float  # of luma
    bits_per_second: float  # of video
    longest_wait: float  # seconds, from the spool to the acknowledgement
    longest_lag: float | None  # seconds, from capture to the live view
    psnr: float | None  # of luma, per frame, then averaged
    gaps: list[Gap]
    objects: dict[str, int]  # boxes of each class, summed over the frames that ran detection
    backends: dict[str, str]
    store: str
    videos: list[str]

    @property
    def fps(self) -> float:
        return self.frames / self.seconds

    @property
    def ratio(self) -> float | None:
        return self.pixels / self.measurements if self.measurements else None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"fps": self.fps, "ratio": self.ratio}

    def as_text(self) -> str:
        objects = ", ".join(f"{count} {label}" for label, count in self.objects.items())
        wait = f"{self.longest_wait:.1f} s"
        wait += "" if self.longest_lag is None else f", longest lag {self.longest_lag:.1f} s"
        rows = [
            ("frames", f"{self.frames} in {self.seconds:.1f} s, {self.fps:.1f} fps"),
            ("bytes on the wire", f"{self.bytes:,} ({self.bits_per_pixel:.3f} bits a pixel)"),
            (
                "link",
                f"{self.bits_per_second / 1000:,.0f} kbit/s, longest wait {wait}",
            ),
            (
                "true ratio",
                f"{self.ratio:.1f} pixels a measurement" if self.ratio else "no measurements",
            ),
            ("luma PSNR", "not measured" if self.psnr is None else f"{self.psnr:.2f} dB"),
            *(("gaps", line) for line in describe(by_reason(self.gaps)) or ["none"]),
            ("objects found", f"{objects} (boxes in all frames)" if objects else "none"),
            (
                "back ends",
                ", ".join(f"{part} on {name}" for part, name in self.backends.items()) or "none",
            ),
            ("store", self.store),
            *(("video", path) for path in self.videos),
        ]
        return "\n".join(f"{name:<19}{value}" for name, value in rows)
