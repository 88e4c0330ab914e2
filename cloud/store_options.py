"""What a cloud keeps. Each field is also a command-line option, so this file stays light."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from protocol.units import seconds, size_bytes


@dataclass(frozen=True)
class RetentionOptions:
    keep_size: Annotated[
        str | None, Option(metavar="500G", help="Delete the oldest footage past this size.")
    ] = None
    keep_for: Annotated[
        str | None, Option(metavar="30d", help="Delete footage this long after it arrived.")
    ] = None

    def limits(self) -> tuple[int | None, float | None]:
        """Bytes and seconds."""
        return (
            None if self.keep_size is None else size_bytes(self.keep_size, "--keep-size"),
            None if self.keep_for is None else seconds(self.keep_for, "--keep-for"),
        )
