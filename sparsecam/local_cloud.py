"""The cloud process of `run`, as its parent sees it."""

from __future__ import annotations

import dataclasses
import multiprocessing
import signal
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from cloud.options import DecoderOptions
from edge.field_options import FieldOptions
from edge.options import EdgeOptions
from protocol.errors import SparsecamError
from sparsecam.link_options import Link
from sparsecam.process import prepare_process
from trt_engines.backend import Backend

EXIT_GRACE_S = 2.0  # then it is killed, which loses nothing that it acknowledged
_DEFAULT_FIELD = FieldOptions()


@dataclass(frozen=True)
class LocalJob:
    source: str = dataclasses.field(repr=False)  # it may hold a password
    store: Path
    sending: EdgeOptions
    decoding: DecoderOptions
    backend: Backend = Backend.auto
    boxes: bool = True
    link: Link | None = None
    field: FieldOptions = _DEFAULT_FIELD


@dataclass(frozen=True)
class Report:
    """The child's progress with the run's recording. `videos` is None until that is finished."""

    address: str = ""
    frames: int = 0
    psnr_sum_db: float = 0.0
    latest_start_s: float | None = None  # the most of a shown frame's monotonic time less its own
    backend: str | None = None
    videos: list[Path] | None = None
    error: str | None = None


def _child(job: LocalJob, parent: Connection) -> None:
    # A terminal or a service manager signals both processes, but the edge must finish first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    prepare_process()
    from sparsecam.reporting_cloud import serve_and_report

    serve_and_report(job, parent)


class LocalCloud:
    """The child ends when the pipe between them closes, so it cannot outlive its parent."""

    def __init__(self, job: LocalJob) -> None:
        self.report = Report()
        self._grace_s = 0.0
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._pipe, childs_end = context.Pipe()
        self._process = context.Process(target=_child, args=(job, childs_end), daemon=True)
        # The child inherits this, and so is deaf to Ctrl-C even while it starts up.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
            childs_end.close()

    def begin(self, recording: bytes, live: bool) -> None:
        """Until now the child has only loaded its libraries, and has written nothing."""
        self._grace_s = EXIT_GRACE_S
        with suppress(ConnectionError):  # `listen` reports it
            self._pipe.send((recording, live))

    @property
    def address(self) -> str:
        while not self.report.address:
            self.listen(wait_s=1)
        return self.report.address

    def listen(self, wait_s: float) -> None:
        """Brings `report` up to date. Raises the child's error, if it had one."""
        while self._pipe.poll(wait_s):
            wait_s = 0
            try:
                self.report = self._pipe.recv()
            except (EOFError, ConnectionError):
                raise SparsecamError("the cloud process ended unexpectedly") from None
            if self.report.error is not None:
                raise SparsecamError(self.report.error)

    def close(self) -> None:
        self._pipe.close()
        self._process.join(self._grace_s)
        self._process.kill()
        self._process.join()

    def __enter__(self) -> LocalCloud:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
