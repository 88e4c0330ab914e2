"""The simulated link of `run`. Each field is also a command-line option."""

import re
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated

from typer import Option

from protocol.errors import SparsecamError
from protocol.units import bits_per_second


@dataclass(frozen=True)
class Link:
    """It is down for the last `outage_s` of every `period_s`. Only the uplink's rate is limited."""

    bits_per_s: float = float("inf")
    delay_s: float = 0  # each way
    outage_s: float = 0
    period_s: float = 1


class Preset(str, Enum):
    four_g = "4g"
    weak_four_g = "weak-4g"
    three_g = "3g"
    satellite = "satellite"


_PRESETS = {
    Preset.four_g: Link(5e6, 0.03),
    Preset.weak_four_g: Link(1e6, 0.06, outage_s=5, period_s=30),
    Preset.three_g: Link(384e3, 0.1),
    Preset.satellite: Link(512e3, 0.3),
}
_OUTAGE = re.compile(r"(\d+\.?\d*)/(\d+\.?\d*)")


@dataclass(frozen=True)
class LinkOptions:
    link: Annotated[Preset | None, Option(help="Simulate this link; the next three adjust it.")] = (
        None
    )
    link_bandwidth: Annotated[str | None, Option(metavar="500k", help="Bits a second.")] = None
    link_delay: Annotated[int | None, Option(min=0, max=10_000, help="Milliseconds each way.")] = (
        None
    )
    link_outage: Annotated[
        str | None, Option(metavar="5/60", help="Down for 5 seconds in every 60.")
    ] = None

    def simulated(self) -> Link | None:
        link = _PRESETS[self.link] if self.link else Link()
        if self.link_bandwidth is not None:
            link = replace(
                link, bits_per_s=bits_per_second(self.link_bandwidth, "--link-bandwidth")
            )
        if self.link_delay is not None:
            link = replace(link, delay_s=self.link_delay / 1000)
        if self.link_outage is not None:
            match = _OUTAGE.fullmatch(self.link_outage)
            if not match or float(match[1]) + 1 > float(match[2]):
                raise SparsecamError(
                    "--link-outage takes seconds down and seconds in all, like 5/60, "
                    f"with at least one second up, not {self.link_outage!r}"
                )
            link = replace(link, outage_s=float(match[1]), period_s=float(match[2]))
        return None if link == Link() else link
