"""The listening socket. It is opened first, so that a wrong option stops a command at once."""

from __future__ import annotations

import errno
import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cloud.web.guard import Access
from cloud.web.options import DEFAULT_HOST, DEFAULT_PORT, TOKEN_VARIABLE, HttpOptions
from cloud.web.tokens import read_token
from protocol.errors import SparsecamError
from protocol.link import is_loopback

log = logging.getLogger(__name__)

_ADDRESS = re.compile(r"(?:http://)?(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})/?", re.ASCII)


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    access: Access

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def listen(options: HttpOptions) -> Iterator[Listener]:
    address = f"{DEFAULT_HOST}:{DEFAULT_PORT}" if options.http is None else options.http
    if not (match := _ADDRESS.fullmatch(address)) or int(match[3]) > 65_535:
        raise SparsecamError(f"--http takes an address like 127.0.0.1:8080, not {address!r}")
    host, port = match[1] or match[2], int(match[3])
    access = Access(is_loopback(host), read_token(options.token_file))
    if not (access.on_loopback or access.token):
        raise SparsecamError(
            f"{address} is not a loopback address, so HTTP needs a token: "
            f"give --token-file FILE, which is made if it is missing, or set {TOKEN_VARIABLE}"
        )
    try:
        family = socket.AF_INET6 if match[1] else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if options.http is not None or error.errno != errno.EADDRINUSE:
            raise SparsecamError(f"cannot serve HTTP on {address}: {error.strerror}") from None
        log.warning("port %d is taken, so the viewer gets another", port)
        listener = socket.create_server((host, 0))
    # Connections inherit it. Without it, each small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        yield Listener(listener, access)
