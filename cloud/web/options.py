"""Where HTTP is served. Each field is also a command-line option, so this file stays light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8080
TOKEN_VARIABLE = "SPARSECAM_TOKEN"


@dataclass(frozen=True)
class HttpOptions:
    http: Annotated[
        str | None,
        Option(
            metavar="H:P|off",
            help=f"The viewer and the API. [default: {DEFAULT_HOST}:{DEFAULT_PORT}]",
        ),
    ] = None
    token_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=f"The token for HTTP, made if missing. Or set {TOKEN_VARIABLE}.",
        ),
    ] = None

    @property
    def is_off(self) -> bool:
        return self.http == "off"
