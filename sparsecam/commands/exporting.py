"""`export`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from cloud.options import DecoderOptions
from protocol.errors import SparsecamError
from sparsecam.commands.common import BOXES_HELP, Scheduler, Store
from sparsecam.commands.entry import BackendOption, option_groups
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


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
    since: Annotated[
        str | None, Option(metavar="TIME", help="From here: 90 (seconds) or 2027-01-02T14:30.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Up to here, likewise.")] = None,
    video: Annotated[Path | None, Option(metavar="F.mp4|F.y4m", help="Write a video.")] = None,
    frames: Annotated[Path | None, Option(metavar="DIR", help="Write a PNG a frame.")] = None,
    detections: Annotated[
        Path | None,
        Option(metavar="F.jsonl|F.json|F.csv", help="Write lines, COCO JSON or a table."),
    ] = None,
    boxes: Annotated[bool, Option(help=BOXES_HELP)] = False,
    scheduler: Scheduler = None,
    backend: BackendOption = Backend.auto,
    decoding: DecoderOptions,
) -> None:
    """Write a camera's video, frames or detections out of a store."""
    from cloud.excerpts import choose_excerpts
    from cloud.export import Export, Targets
    from cloud.store import StoreReader
    from cloud.store.gaps import describe
    from sparsecam.progress import progress_bars

    targets = Targets(video, frames, detections, boxes)
    with StoreReader(store) as reader, progress_bars() as bars:
        excerpts = choose_excerpts(reader, camera, recording, since, until)
        total = sum(len(excerpt.frames) for excerpt in excerpts)
        bar = bars.add_task("reconstructed", total=total, visible=bool(video or frames))
        job = Export(reader, excerpts, on_frame=lambda: bars.advance(bar))
        job.write(targets, decoding, backend, scheduler)
    for line in describe(job.gaps):
        log.info("%s", line)
    if job.lost_frames:
        raise SparsecamError(
            f"exported {job.frames} frames; {job.lost_frames} more are missing or damaged"
        )
    log.info("exported %d frames", job.frames)
