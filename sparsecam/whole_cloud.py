"""A cloud with its renderer and viewer, for `cloud` and `bench`. Unused parts are not loaded."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from cloud.options import DecoderName, DecoderOptions
from cloud.service import serve
from cloud.store import Retention
from cloud.web.options import HttpOptions
from trt_engines.backend import Backend

if TYPE_CHECKING:
    from cloud.renderer import Observer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CloudJob:
    store: Path
    bind: str
    decoding: DecoderOptions
    backend: Backend
    web: HttpOptions
    keys: Path | None = None
    boxes: bool = False
    scheduler: str | None = None
    retention: Retention | None = None


def run_cloud(
    job: CloudJob,
    stop: Event,
    on_listening: Callable[[str, str | None], None],
    observer: Observer | None = None,
) -> None:
    """`on_listening` gets the address and the decoder's back end.

    An `observer` hears of the frames in place of the viewer.
    """
    with ExitStack() as stack:
        site = renderer = None
        if not job.web.is_off:
            from cloud.web.listener import listen
            from cloud.web.server import serving
            from cloud.web.site import Site

            listener = stack.enter_context(listen(job.web))
            site = Site(job.store, job.decoding, job.backend)
        if job.decoding.decoder != DecoderName.none:
            from cloud.renderer import Renderer
            from cloud.video_series import VIDEO_SECONDS
            from cloud.web.live import LiveFrames
            from sparsecam.first_use import load_decoder

            renderer = Renderer(
                job.decoding,
                job.backend,
                observer or (site.live if site else LiveFrames()),  # which nobody watches
                boxes=job.boxes,
                video_seconds=VIDEO_SECONDS,
                scheduler=job.scheduler,
            )

        def start_the_rest(address: str) -> None:
            if site:  # only now is there a store to show
                site.renderer = renderer
                log.info("the viewer is at %s", stack.enter_context(serving(site, listener)))
            if renderer:
                stack.enter_context(ThreadPoolExecutor(1)).submit(load_decoder)
            on_listening(address, renderer.backend_name if renderer else None)

        serve(
            job.bind,
            job.store,
            renderer,
            stop,
            keys=job.keys,
            retention=job.retention,
            on_listening=start_the_rest,
            on_trouble=site.note_trouble if site else lambda _: None,
        )
