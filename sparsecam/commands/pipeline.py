"""`run`, `edge`, `cloud` and `export`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cloud.options import DecoderName, DecoderOptions
from cloud.store_options import RetentionOptions
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from protocol.errors import SparsecamError
from sparsecam import DEMO_CLIP
from sparsecam.commands.entry import INTERRUPTED, BackendOption, option_groups, stop_on_signal
from sparsecam.link_options import LinkOptions
from trt_engines.backend import Backend

log = logging.getLogger(__name__)

DEFAULT_ADDRESS = "tcp://127.0.0.1:5555"

Store = Annotated[Path, Option(metavar="DIR", help="The folder that holds the recordings.")]
_SOURCE_HELP = "A video file, an image, a folder of images, or a camera's URL or device."
_BOXES_HELP = "Draw the detections on the video."


@option_groups
def run(
    *,
    source: Annotated[str | None, Argument(help=f"{_SOURCE_HELP} [default: the demo clip]")] = None,
    store: Store,
    boxes: Annotated[bool, Option(help=_BOXES_HELP)] = True,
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

    source = str(DEMO_CLIP) if source is None else source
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
    from edge.spool import Spool
    from edge.uplink import Uplink
    from protocol.link import Keys, edge_socket

    with (
        edge_socket(connect, Keys.read(keys, of_cloud=False) if keys else None) as socket,
        open_source(source, gray=sending.gray, timeout_s=field.source_timeout) as frames,
    ):
        capture = Capture(frames, sending, backend)
        with Spool(spool, sending.camera, field.spool_bytes) as waiting:
            uplink = Uplink(socket, waiting, capture)
            if not operate(capture, waiting, uplink, stop) or stop.is_set():
                raise Exit(INTERRUPTED)
    log.info("delivered %d frames in %d bytes", capture.tally.frames, uplink.bytes_sent)


@option_groups
def cloud(
    *,
    store: Store,
    bind: Annotated[
        str, Option(metavar="tcp://H:P", help="Where edges connect.")
    ] = DEFAULT_ADDRESS,
    keys: Annotated[Path | None, Option(metavar="FILE", help="The cloud's key file.")] = None,
    http: Annotated[str, Option(metavar="off", help="There is no HTTP server yet.")] = "off",
    boxes: Annotated[bool, Option(help=_BOXES_HELP)] = False,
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

    renderer = Renderer(decoding, backend, Observer(), boxes=boxes, video_seconds=VIDEO_SECONDS)
    serve(
        bind,
        store,
        None if decoding.decoder == DecoderName.none else renderer,
        stop,
        keys=keys,
        retention=Retention(*limits) if any(limits) else None,
        on_listening=lambda address: log.info("listening on %s", address),
    )


@option_groups
def export(
    *,
    store: Store,
    camera: Annotated[
        str | None, Option(metavar="NAME", help="Needed if there are several.")
    ] = None,
    recording: Annotated[
        int | None, Option(min=1, help="Only the camera's Nth recording. [default: all, in order]")
    ] = None,
    video: Annotated[Path | None, Option(metavar="F.mp4|F.y4m", help="Write a video.")] = None,
    frames: Annotated[Path | None, Option(metavar="DIR", help="Write a PNG a frame.")] = None,
    detections: Annotated[
        Path | None, Option(metavar="F.jsonl", help="Write a line a frame.")
    ] = None,
    boxes: Annotated[bool, Option(help=_BOXES_HELP)] = False,
    backend: BackendOption = Backend.auto,
    decoding: DecoderOptions,
) -> None:
    """Write a camera's video, frames or detections out of a store."""
    from cloud.export import Export, Targets, choose_recordings
    from cloud.store import StoreReader
    from cloud.store.gaps import describe
    from sparsecam.progress import progress_bars

    targets = Targets(video, frames, detections, boxes)
    with StoreReader(store) as reader, progress_bars() as bars:
        recordings = choose_recordings(reader, camera, recording)
        total = sum(map(reader.frame_count, recordings))
        bar = bars.add_task("reconstructed", total=total, visible=bool(video or frames))
        job = Export(reader, recordings, on_frame=lambda: bars.advance(bar))
        job.write(targets, decoding, backend)
    for line in describe(job.gaps):
        log.info("%s", line)
    if job.lost_frames:
        raise SparsecamError(
            f"exported {job.frames} frames; {job.lost_frames} more are missing or damaged"
        )
    log.info("exported %d frames", job.frames)
