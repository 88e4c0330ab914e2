"""The link to a Dask scheduler. Only this file imports Dask."""

from __future__ import annotations

import logging
import time
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from cloud.cluster.job import Decoding, Job, restore_run, weights_digest
from cloud.options import DecoderOptions
from cloud.reconstruction import RestoredFrame
from protocol.errors import SparsecamError
from protocol.link import is_loopback
from trt_engines.backend import Backend

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 10
JOBS_A_THREAD = 2  # of one recording, so that a worker has its next job at hand
RECOUNT_S = 5.0


def _check_address(address: str) -> None:
    try:
        parts = urlsplit(address)
        is_sound = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port
    except ValueError:
        is_sound = False
    if not is_sound:
        raise SparsecamError(f"--scheduler takes tcp://H:P or tls://H:P, not {address!r}")
    if parts.scheme != "tls" and not is_loopback(parts.hostname or ""):
        raise SparsecamError(
            f"{address} is not a loopback address, so it needs tls://: whoever can reach a Dask "
            "cluster can run code on it and on its clients"
        )


class Cluster:
    """Connects on creation, and again when it is needed after the scheduler was lost."""

    def __init__(self, address: str, options: DecoderOptions, backend: Backend) -> None:
        _check_address(address)
        local = replace(options, weights=options.weights and options.weights.resolve())
        self.decoding = Decoding(local, backend, weights_digest(local))
        self._address, self._threads, self._counted_at_s = address, -1, -RECOUNT_S
        self._connect()

    def _connect(self) -> None:
        try:
            from distributed import Client, Security
        except ImportError as error:
            raise SparsecamError("--scheduler needs: pip install 'dask[distributed]'") from error
        has_certificate = Security().get_connection_args("client")["ssl_context"] is not None
        if self._address.startswith("tls") and not has_certificate:
            raise SparsecamError(
                "tls:// needs a certificate: set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, and "
                "..._CLIENT__CERT and ..._CLIENT__KEY"
            )
        try:
            self._client = Client(self._address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except OSError as error:
            raise SparsecamError(f"cannot reach the scheduler {self._address}: {error}") from error

    def _connected(self) -> Any:
        if self._client.status != "running":
            self.close()
            self._connect()
        return self._client

    def room(self) -> int:
        """How many jobs of one recording may be under way."""
        if time.monotonic() > self._counted_at_s + RECOUNT_S:
            threads = sum(self._connected().nthreads().values())
            if self._threads and not threads:
                log.warning("the scheduler %s has no worker: waiting for one", self._address)
            self._threads, self._counted_at_s = threads, time.monotonic()
        return JOBS_A_THREAD * max(1, self._threads)

    def submit(self, job: Job) -> Any:
        """A future. Dropping it cancels the job."""
        return self._connected().submit(restore_run, job, pure=False)

    def result(self, future: Any) -> list[RestoredFrame]:
        from distributed import KilledWorker

        try:
            return list(future.result())
        except (CancelledError, KilledWorker) as error:
            raise SparsecamError(f"the cluster gave a job up: {error}") from error

    def close(self) -> None:
        self._client.close()
