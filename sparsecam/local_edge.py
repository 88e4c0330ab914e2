"""The edge of `run`, which also shows the progress of both ends and sums it up."""

from __future__ import annotations

import logging
import time
from threading import Event

from cloud.options import DecoderName
from cloud.store import StoreReader
from cloud.store.gaps import by_reason, describe
from edge.camera import operate
from edge.capture import Capture
from edge.sources import open_source
from protocol.link import edge_socket
from sparsecam.link_simulation import simulate
from sparsecam.local_cloud import LocalCloud, LocalJob
from sparsecam.progress import progress_bars
from sparsecam.summary import Summary

log = logging.getLogger(__name__)


def run_edge(job: LocalJob, cloud: LocalCloud, stop: Event, started_s: float) -> Summary | None:
    reconstructs = job.decoding.decoder != DecoderName.none
    timeout_s = job.field.source_timeout
    with open_source(job.source, gray=job.sending.gray, timeout_s=timeout_s) as source:
        capture = Capture(source, job.sending, job.backend)
        tally = capture.tally
        cloud.begin(capture.hello.recording, source.live)
        capture.warm_up()  # while the cloud starts
        with (
            simulate(job.link, cloud.address) as address,
            edge_socket(address, None) as socket,
            progress_bars() as bars,
        ):
            expected = min(filter(None, (source.frame_count, job.sending.limit)), default=None)
            captured = bars.add_task("captured")
            restored = bars.add_task("reconstructed", visible=reconstructs)

            def show(wait_s: float = 0) -> None:
                cloud.listen(wait_s)
                bars.update(captured, completed=tally.frames, total=expected)
                bars.update(restored, completed=cloud.report.frames, total=expected)

            delivery = operate(capture, socket, job.store / "spool", job.field, stop, show)
            expected = tally.frames
            while reconstructs and cloud.report.videos is None and not stop.is_set():
                show(wait_s=0.1)
            show()
    cloud.close()
    with StoreReader(job.store) as store:
        recording = store.recording_with(capture.hello.recording)
        gaps = store.gaps(recording) if recording else []
    if stop.is_set():
        for line in describe(by_reason(gaps)):
            log.info("%s", line)
        return None

    report = cloud.report
    lag_s = report.latest_start_s and report.latest_start_s - (capture.started_s or 0)
    backends = {"detector": tally.detector_backend, job.decoding.decoder.value: report.backend}
    return Summary(
        frames=tally.frames,
        pixels=tally.pixels,
        measurements=tally.measurements,
        bytes=delivery.bytes_sent,
        seconds=time.monotonic() - started_s,
        bits_per_pixel=8 * delivery.bytes_sent / tally.luma_pixels,
        bits_per_second=8e6 * delivery.bytes_sent / tally.duration_us,
        longest_wait=capture.congestion.longest_wait_s,
        longest_lag=lag_s,
        psnr=report.psnr_sum_db / report.frames if report.frames and not source.live else None,
        gaps=gaps,
        objects=dict(tally.objects.most_common()),
        backends={part: name for part, name in backends.items() if name},
        store=str(job.store),
        videos=[str(path) for path in report.videos or ()],
    )
