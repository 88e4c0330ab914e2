"""The receiving loop. It only stores and acknowledges, so it never waits for reconstruction."""

from __future__ import annotations

import time
from collections.abc import Callable

from cloud.intake import Arrival, Intake
from protocol.link import Roster, Socket
from protocol.messages import pack

POLL_MS = 50
# Messages that are already waiting share one write to disk.
BATCH_MESSAGES = 1024
BATCH_BYTES = 16 << 20
EXPIRE_EVERY_S = 1.0
EXPIRE_FOR_S = 0.2  # at a stretch


def receive(
    socket: Socket, roster: Roster | None, intake: Intake, keep_on: Callable[[], bool]
) -> None:
    expire_at_s = 0.0
    while keep_on():
        arrivals = _waiting(socket, roster)
        for arrival, answer in zip(
            arrivals, intake.answer(arrivals, time.monotonic()), strict=True
        ):
            if answer is not None:
                socket.send_multipart([arrival.peer, pack(answer)])
        if (began_s := time.monotonic()) >= expire_at_s:
            while (more := intake.expire()) and time.monotonic() - began_s < EXPIRE_FOR_S:
                pass
            expire_at_s = 0 if more else time.monotonic() + EXPIRE_EVERY_S


def _waiting(socket: Socket, roster: Roster | None) -> list[Arrival]:
    """ZeroMQ takes a message from each connection in turn."""
    arrivals: list[Arrival] = []
    size = 0
    for _ in range(BATCH_MESSAGES):
        if size >= BATCH_BYTES or not socket.poll(0 if arrivals else POLL_MS):
            break
        peer, *parts = socket.recv_multipart(copy=False)
        camera = roster.camera(str(parts[0].get("User-Id"))) if roster else None
        if roster and not roster.is_readable:
            continue  # a refusal would stop every edge; unanswered, they keep their chunks
        # A message has one part, so one with several is as malformed as an empty one.
        data = parts[0].bytes if len(parts) == 1 else b""
        arrivals.append(Arrival(data, camera, peer.bytes, revoked=bool(roster and not camera)))
        size += len(data)
    return arrivals
