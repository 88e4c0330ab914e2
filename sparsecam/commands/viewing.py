"""`view`."""

import logging
import time

from cloud.options import DecoderOptions
from cloud.web.options import HttpOptions
from protocol.errors import SparsecamError
from sparsecam.commands.common import Store
from sparsecam.commands.entry import BackendOption, option_groups, stop_on_signal
from trt_engines.backend import Backend

log = logging.getLogger(__name__)


@option_groups
def view(
    *,
    store: Store,
    backend: BackendOption = Backend.auto,
    web: HttpOptions,
    decoding: DecoderOptions,
) -> None:
    """Serve a store's viewer and API, until stopped."""
    stop = stop_on_signal()
    if web.is_off:
        raise SparsecamError("`view` only serves HTTP, so --http cannot be off")
    from cloud.web.listener import listen
    from cloud.web.server import serving
    from cloud.web.site import Site

    site = Site(store, decoding, backend)
    # An open reader keeps SQLite's shared memory, which could not be made again on a full disk.
    with site.store(), listen(web) as listener, serving(site, listener) as url:
        site.open_decoder()
        log.info("the viewer is at %s", url)
        while not stop.is_set():  # waiting on it would deadlock with the signal's handler
            time.sleep(0.1)
