"""A TCP relay on loopback that is as slow, as late and as unreliable as a `Link`."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread

from sparsecam.link_options import Link

_SLICE_S = 0.01  # of the link's time, relayed at once


async def _carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, bits_per_s: float, delay_s: float
) -> None:
    loop, free_at_s = asyncio.get_running_loop(), 0.0

    def arrive(data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    with suppress(ConnectionError):
        while data := await reader.read(int(min(bits_per_s * _SLICE_S / 8 + 1, 1 << 16))):
            # A late wake-up must not cost the link its rate, so a little is made up for.
            free_at_s = max(free_at_s, loop.time() - 5 * _SLICE_S) + 8 * len(data) / bits_per_s
            await asyncio.sleep(free_at_s - loop.time())
            loop.call_later(delay_s, arrive, data)


async def _relay(listener: socket.socket, port: int, link: Link, done: Event) -> None:
    loop = asyncio.get_running_loop()
    started_s = loop.time()

    async def connect(from_edge: asyncio.StreamReader, to_edge: asyncio.StreamWriter) -> None:
        up_for_s = link.period_s - link.outage_s - (loop.time() - started_s) % link.period_s
        with suppress(OSError, asyncio.CancelledError), closing(to_edge):
            if up_for_s <= 0:
                return
            from_cloud, to_cloud = await asyncio.open_connection("127.0.0.1", port)
            directions = [
                asyncio.create_task(_carry(from_edge, to_cloud, link.bits_per_s, link.delay_s)),
                asyncio.create_task(_carry(from_cloud, to_edge, float("inf"), link.delay_s)),
            ]
            with closing(to_cloud):
                timeout_s = up_for_s if link.outage_s else None
                await asyncio.wait(
                    directions, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED
                )
            for direction in directions:
                direction.cancel()

    server = await asyncio.start_server(connect, sock=listener)
    await asyncio.to_thread(done.wait)
    server.close()


@contextmanager
def simulate(link: Link | None, address: str) -> Iterator[str]:
    """Gives the address at which an edge reaches the cloud at `address` through `link`."""
    if link is None:
        yield address
        return
    done, listener = Event(), socket.create_server(("127.0.0.1", 0))
    port = int(address.rpartition(":")[2])
    thread = Thread(target=asyncio.run, args=(_relay(listener, port, link, done),))
    thread.start()
    try:
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        done.set()
        thread.join()
