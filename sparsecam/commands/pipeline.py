"""`run` and `edge`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cloud.options import DecoderOptions
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from sparsecam import DEMO_CLIP
from sparsecam.commands.common import BOXES_HELP, DEFAULT_ADDRESS, Store
from sparsecam.commands.entry import INTERRUPTED, BackendOption, option_groups, stop_on_signal
from sparsecam.link_options import LinkOptions
from trt_engines.backend import Backend

log = logging.getLogger(__name__)

_SOURCE_HELP = "A video file, an image, a folder of images, or a camera's URL or device."


@option_groups
def run(
    *,
    source: Annotated[str | None, Argument(help=f"{_SOURCE_HELP} [default: the demo clip]")] = None,
    configured: Annotated[str | None, Option("--source", hidden=True)] = None,  # for settings
    store: Store,
    boxes: Annotated[bool, Option(help=BOXES_HELP)] = True,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    backend: BackendOption = Backend.auto,
    sending: EdgeOptions,
    field: FieldOptions,
    decoding: DecoderOptions,
    linking: LinkOptions,
) -> None:
    """Run an edge and a cloud on this machine, and print a summary."""
    stop = stop_on_signal()
    from sparsecam.local import run_locally
    from sparsecam.local_cloud import LocalJob

    source = next(each for each in (source, configured, str(DEMO_CLIP)) if each is not None)
    job = LocalJob(source, store, sending, decoding, backend, boxes, linking.simulated(), field)
    summary = run_locally(job, stop)
    if summary is None:
        raise Exit(INTERRUPTED)
    print(json.dumps(summary.as_json()) if as_json else summary.as_text())


@option_groups
def edge(
    *,
    source: Annotated[str, Option(help=_SOURCE_HELP)],
    connect: Annotated[str, Option(metavar="tcp://H:P", help="The cloud.")] = DEFAULT_ADDRESS,
    spool: Annotated[Path, Option(metavar="DIR", help="Where undelivered chunks wait.")] = Path(
        "spool"
    ),
    keys: Annotated[Path | None, Option(metavar="FILE", help="This camera's key file.")] = None,
    backend: BackendOption = Backend.auto,
    sending: EdgeOptions,
    field: FieldOptions,
) -> None:
    """Detect, measure and send one camera. A file ends once the cloud has it all."""
    stop = stop_on_signal()
    from edge.camera import operate
    from edge.capture import Capture
    from edge.sources import open_source
    from protocol.link import Keys, edge_socket

    with (
        edge_socket(connect, Keys.read(keys, of_cloud=False) if keys else None) as socket,
        open_source(source, gray=sending.gray, timeout_s=field.source_timeout) as frames,
    ):
        capture = Capture(frames, sending, backend)
        delivery = operate(capture, socket, spool, field, stop)
    if not delivery.complete or stop.is_set():
        raise Exit(INTERRUPTED)
    log.info("delivered %d frames in %d bytes", capture.tally.frames, delivery.bytes_sent)
