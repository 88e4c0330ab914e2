"""`cloud`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from cloud.options import DecoderName, DecoderOptions
from cloud.store_options import RetentionOptions
from protocol.errors import SparsecamError
from sparsecam.commands.common import BOXES_HELP, DEFAULT_ADDRESS, Scheduler, Store
from sparsecam.commands.entry import BackendOption, option_groups, stop_on_signal
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


@option_groups
def cloud(
    *,
    store: Store,
    bind: Annotated[
        str, Option(metavar="tcp://H:P", help="Where edges connect.")
    ] = DEFAULT_ADDRESS,
    keys: Annotated[Path | None, Option(metavar="FILE", help="The cloud's key file.")] = None,
    http: Annotated[str, Option(metavar="off", help="There is no HTTP server yet.")] = "off",
    boxes: Annotated[bool, Option(help=BOXES_HELP)] = False,
    scheduler: Scheduler = None,
    backend: BackendOption = Backend.auto,
    decoding: DecoderOptions,
    keeping: RetentionOptions,
) -> None:
    """Receive, store and reconstruct any number of cameras, until stopped."""
    stop = stop_on_signal()
    if http != "off":
        raise SparsecamError("this version has no HTTP server: use --http off")
    limits = keeping.limits()
    from cloud.renderer import Observer, Renderer
    from cloud.service import serve
    from cloud.store import Retention
    from cloud.video_series import VIDEO_SECONDS

    renderer = Renderer(
        decoding, backend, Observer(), boxes=boxes, video_seconds=VIDEO_SECONDS, scheduler=scheduler
    )
    serve(
        bind,
        store,
        None if decoding.decoder == DecoderName.none else renderer,
        stop,
        keys=keys,
        retention=Retention(*limits) if any(limits) else None,
        on_listening=lambda address: log.info("listening on %s", address),
    )
