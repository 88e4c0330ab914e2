"""How an edge rides out outages. Each field is also a command-line option."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from protocol.errors import SparsecamError
from protocol.units import size_bytes


@dataclass(frozen=True)
class FieldOptions:
    spool_limit: Annotated[
        str,
        Option(metavar="SIZE", help="When full, a camera loses its oldest frames; a file waits."),
    ] = "2G"
    source_timeout: Annotated[
        float, Option(metavar="SECONDS", help="A camera silent for this long is opened again.")
    ] = 10

    def __post_init__(self) -> None:
        size_bytes(self.spool_limit, "--spool-limit")
        if not 0.1 <= self.source_timeout <= 3600:
            raise SparsecamError(
                f"--source-timeout must be from 0.1 to 3600 seconds, not {self.source_timeout}"
            )

    @property
    def spool_bytes(self) -> int:
        return size_bytes(self.spool_limit, "--spool-limit")
