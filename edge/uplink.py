"""Moves the spool's messages to the cloud, and the cloud's answers back."""

from __future__ import annotations

import logging
import time
from contextlib import suppress

import zmq

from edge.capture import Capture
from edge.spool import Spool
from protocol.delivery import Sender
from protocol.errors import ProtocolError
from protocol.link import HANDSHAKE_BYTES, Socket
from protocol.messages import Ack, unpack, wire_bytes

log = logging.getLogger(__name__)

POLL_MS = 20
REPORT_ABSENCE_AFTER_S = 3.0


class Uplink:
    def __init__(self, socket: Socket, spool: Spool, capture: Capture) -> None:
        self.bytes_sent = 0
        self._congestion, self._recording = capture.congestion, capture.hello.recording
        self._socket = socket
        self._sender = Sender(spool)
        self._connected_at_s = time.monotonic()
        self._absent = False

    def pump(self) -> None:
        """Sends what is due, then takes in answers for a moment."""
        connected = bool(self._socket.poll(0, zmq.POLLOUT))
        self._report(connected)
        self.bytes_sent += HANDSHAKE_BYTES if connected and not self._congestion.connected else 0
        self._congestion.set_connected(connected, time.monotonic())
        for message in self._sender.due(time.monotonic()) if connected else ():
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

    def _report(self, connected: bool) -> None:
        now_s = time.monotonic()
        if connected:
            if self._absent:
                log.info("connected to the cloud")
            self._connected_at_s, self._absent = now_s, False
        elif not self._absent and now_s - self._connected_at_s > REPORT_ABSENCE_AFTER_S:
            self._absent = True
            log.warning("the cloud is away or refuses our key; chunks wait in the spool")
