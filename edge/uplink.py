"""Moves the spool's messages to the cloud, and the cloud's answers back."""

from __future__ import annotations

import logging
import time
from contextlib import suppress

import zmq

from edge.capture import Capture
from edge.spool import Spool
from edge.status import StatusReports
from protocol.delivery import Front, Sender
from protocol.errors import ProtocolError
from protocol.link import HANDSHAKE_BYTES, Socket
from protocol.messages import Ack, pack, unpack, wire_bytes

log = logging.getLogger(__name__)

POLL_MS = 20
REPORT_ABSENCE_AFTER_S = 3.0


class Uplink:
    def __init__(self, socket: Socket, spool: Spool, capture: Capture) -> None:
        self.bytes_sent = 0
        self._congestion, self._recording = capture.congestion, capture.hello.recording
        self._socket, self._paced = socket, capture.paced
        self._sender = Sender(spool, self._congestion.meter)
        self._reports = StatusReports(capture, spool)
        self._connected_at_s = time.monotonic()
        self._absent = False

    def pump(self) -> None:
        """Sends what is due, then takes in answers for a moment."""
        connected = bool(self._socket.poll(0, zmq.POLLOUT))
        self._report(connected)
        self._reports.log_changes()
        if connected and not self._congestion.connected:
            self.bytes_sent += HANDSHAKE_BYTES
            self._sender.reconnected()
        self._congestion.set_connected(connected, time.monotonic())
        for message in self._due() if connected else ():
            with suppress(zmq.Again):  # the link has just broken; the next ping finds that out
                self._socket.send(message, zmq.NOBLOCK)
                self.bytes_sent += wire_bytes(message)
        wait_ms = POLL_MS
        while self._socket.poll(wait_ms):
            wait_ms = 0
            try:
                answer = unpack(self._socket.recv())
                if isinstance(answer, Ack) and answer.recording == self._recording:
                    self._congestion.acknowledged(answer.number, time.monotonic())
                self._sender.receive(answer, time.monotonic())
            except ProtocolError as error:
                log.warning("ignored an answer from the cloud: %s", error)

    def _due(self) -> list[bytes]:
        now_s = time.monotonic()
        status = self._reports.due(self._recording in self._sender.greeted, self.bytes_sent, now_s)
        front = Front(self._recording, self._congestion.front) if self._paced else None
        return ([pack(status)] if status else []) + self._sender.due(now_s, front)

    def _report(self, connected: bool) -> None:
        now_s = time.monotonic()
        if connected:
            if self._absent:
                log.info("connected to the cloud")
            self._connected_at_s, self._absent = now_s, False
        elif not self._absent and now_s - self._connected_at_s > REPORT_ABSENCE_AFTER_S:
            self._absent = True
            log.warning("the cloud is away or refuses our key; chunks wait in the spool")
