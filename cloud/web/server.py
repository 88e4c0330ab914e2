"""Runs the HTTP server beside whatever else its process does."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn

from cloud.web.app import make_app
from cloud.web.listener import Listener
from cloud.web.site import Site

MAX_CONNECTIONS = 256


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hangs up, as a stream never ends and a client that has stopped reading never leaves."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


@contextmanager
def serving(site: Site, listener: Listener) -> Iterator[str]:
    """Gives the viewer's URL."""
    config = uvicorn.Config(
        make_app(site, listener.access),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    with site.at_work(), ThreadPoolExecutor(1, "http") as thread:
        running = thread.submit(server.run, [listener.socket])
        try:
            yield listener.url
        finally:
            server.should_exit = True
        running.result()
