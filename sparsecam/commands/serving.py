"""`cloud`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from cloud.options import DecoderOptions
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
    from cloud.store import Retention
    from sparsecam.whole_cloud import CloudJob, run_cloud

    retention = Retention(*limits) if any(limits) else None
    job = CloudJob(store, bind, decoding, backend, web, keys, boxes, scheduler, retention)
    run_cloud(job, stop, lambda address, _: log.info("listening on %s", address))
