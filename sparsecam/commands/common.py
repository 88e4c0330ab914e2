"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_ADDRESS = "tcp://127.0.0.1:5555"
BOXES_HELP = "Draw the detections on the video."

Store = Annotated[Path, Option(metavar="DIR", help="The folder that holds the recordings.")]
Scheduler = Annotated[
    str | None, Option(metavar="tls://H:P", help="Reconstruct on this Dask cluster.")
]
