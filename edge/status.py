"""What an edge says about itself, in its log and to the cloud."""

from __future__ import annotations

import logging
from typing import Any

from edge.capture import Capture
from edge.spool import Spool
from protocol.messages import Status

log = logging.getLogger(__name__)

EVERY_S = 2.0


class StatusReports:
    """A source's name is never part of them: a URL may hold a password."""

    def __init__(self, capture: Capture, spool: Spool) -> None:
        self._capture, self._spool = capture, spool
        self._logged: tuple[Any, ...] = ()
        self._sent: tuple[Any, ...] = ()
        self._sent_at_s, self._bytes_then = 0.0, 0

    def _facts(self) -> tuple[Any, ...]:
        return self._capture.source.state, self._capture.tally.detector_backend

    def log_changes(self) -> None:
        if self._capture.source.live and (facts := self._facts()) != self._logged:
            state, backend = self._logged = facts
            log.info("status: camera %s%s", state, f", detector on {backend}" if backend else "")

    def due(self, greeted: bool, bytes_sent: int, now_s: float) -> Status | None:
        """One on each change, and one every so often. A file's wait for its greeting."""
        capture, (state, backend) = self._capture, self._facts()
        seconds = now_s - self._sent_at_s
        if not (greeted or capture.source.live) or (
            (state, backend, greeted) == self._sent and seconds < EVERY_S
        ):
            return None
        bits_per_s = round(8 * (bytes_sent - self._bytes_then) / max(seconds, EVERY_S))
        self._sent, self._sent_at_s, self._bytes_then = (state, backend, greeted), now_s, bytes_sent
        started_s = capture.started_s
        return Status(
            capture.hello.recording,
            capture.hello.camera,
            capture.paced,
            state,
            backend,
            None if started_s is None else round(max(0, now_s - started_s) * 1e6),
            *self._spool.backlog(capture.hello.recording),
            bits_per_s,
            round(capture.congestion.lag_s(now_s) * 1e6),
        )
