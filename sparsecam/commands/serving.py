"""`cloud`."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from cloud.options import DecoderName, DecoderOptions
from cloud.store_options import RetentionOptions
from cloud.web.options import HttpOptions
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
    boxes: Annotated[bool, Option(help=BOXES_HELP)] = False,
    scheduler: Scheduler = None,
    backend: BackendOption = Backend.auto,
    web: HttpOptions,
    decoding: DecoderOptions,
    keeping: RetentionOptions,
) -> None:
    """Receive, store and reconstruct any number of cameras, until stopped."""
    stop = stop_on_signal()
    limits = keeping.limits()
    from cloud.service import serve
    from cloud.store import Retention

    with ExitStack() as stack:
        site = renderer = None
        if not web.is_off:
            from cloud.web.listener import listen
            from cloud.web.server import serving
            from cloud.web.site import Site

            listener, site = stack.enter_context(listen(web)), Site(store, decoding, backend)
        if decoding.decoder != DecoderName.none:
            from cloud.renderer import Renderer
            from cloud.video_series import VIDEO_SECONDS
            from cloud.web.live import LiveFrames
            from sparsecam.first_use import load_decoder

            renderer = Renderer(
                decoding,
                backend,
                site.live if site else LiveFrames(),  # which nobody watches
                boxes=boxes,
                video_seconds=VIDEO_SECONDS,
                scheduler=scheduler,
            )

        def on_listening(address: str) -> None:
            if site:  # only now is there a store to show
                site.renderer = renderer
                log.info("the viewer is at %s", stack.enter_context(serving(site, listener)))
            if renderer:
                stack.enter_context(ThreadPoolExecutor(1)).submit(load_decoder)
            log.info("listening on %s", address)

        serve(
            bind,
            store,
            renderer,
            stop,
            keys=keys,
            retention=Retention(*limits) if any(limits) else None,
            on_listening=on_listening,
            on_trouble=site.note_trouble if site else lambda _: None,
        )
