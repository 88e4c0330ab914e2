"""The receiving loop. It only stores and acknowledges, so it never waits for reconstruction."""

from __future__ import annotations

from collections.abc import Callable

from cloud.intake import Arrival, Intake
from protocol.link import Roster, Socket
from protocol.messages import Refusal, pack

POLL_MS = 50
# Messages that are already waiting share one write to disk.
BATCH_MESSAGES = 256
BATCH_BYTES = 8 << 20


def receive(
    socket: Socket, roster: Roster | None, intake: Intake, keep_on: Callable[[], bool]
) -> None:
    while keep_on():
        peers: list[bytes] = []
        arrivals: list[Arrival] = []
        size = 0
        while len(peers) < BATCH_MESSAGES and size < BATCH_BYTES:
            if not socket.poll(0 if peers else POLL_MS):
                break
            peer, *parts = socket.recv_multipart(copy=False)
            camera = roster.camera(str(parts[0].get("User-Id"))) if roster else None
            if roster and camera is None:
                socket.send_multipart([peer, pack(Refusal("this camera's key has been revoked"))])
                break
            peers.append(peer.bytes)
            # A message has one part, so one with several is as malformed as an empty one.
            arrivals.append(Arrival(parts[0].bytes if len(parts) == 1 else b"", camera))
            size += len(parts[0])
        for identity, answer in zip(peers, intake.answer(arrivals), strict=True):
            if answer is not None:
                socket.send_multipart([identity, pack(answer)])
