"""ZeroMQ sockets and CURVE keys: the one module of this package that touches the outside."""

from __future__ import annotations

import ipaddress
import json
import logging
import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from protocol.errors import SparsecamError
from protocol.messages import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

Socket = zmq.Socket[bytes]

HANDSHAKE_BYTES = 107  # ZeroMQ's greeting and READY command, from an edge without keys
_ADDRESS = re.compile(r"tcp://(?P<host>[^\s;/]+):(?:(?P<port>\d{1,5})|\*)")
_KEY_BYTES = 32


def require_private(path: Path, secret: str) -> None:
    if path.stat().st_mode & 0o007:
        raise SparsecamError(f"{path} holds {secret}, but is open to all: chmod 600 it")


@dataclass(frozen=True)
class Keys:
    """One end's key pair, and by name the public keys that it trusts."""

    public: str
    secret: str = field(repr=False)
    cameras: dict[str, str] = field(default_factory=dict)  # in a cloud's file
    cloud: str | None = None  # in a camera's file

    @classmethod
    def generate(cls, cloud: str | None = None) -> Keys:
        public, secret = zmq.curve_keypair()
        return cls(public.decode(), secret.decode(), cloud=cloud)

    @classmethod
    def read(cls, path: Path, *, of_cloud: bool) -> Keys:
        try:
            keys = cls(**json.loads(path.read_bytes()))
            texts = (keys.public, keys.secret, keys.cloud or keys.public, *keys.cameras.values())
            if any(len(z85.decode(text)) != _KEY_BYTES for text in texts):
                raise ValueError
        except (ValueError, TypeError, AttributeError, KeyError, struct.error):
            raise SparsecamError(f"{path} is not a file from `sparsecam keys`") from None
        require_private(path, "a secret key")
        if (keys.cloud is None) != of_cloud:
            wanted, found = ("the cloud", "a camera") if of_cloud else ("a camera", "the cloud")
            raise SparsecamError(f"{path} holds the keys of {found}, not of {wanted}")
        return keys

    def write(self, path: Path) -> None:
        """Replaces the file in one step. A new one is for its owner alone."""
        with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            with suppress(FileNotFoundError):  # or root would take it from a running service
                before = path.stat()
                os.fchown(file.fileno(), before.st_uid, before.st_gid)
                os.fchmod(file.fileno(), before.st_mode & 0o660)
            json.dump(asdict(self), file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)


class Roster:
    """The cameras in a cloud's key file. It is read at each use, so changes need no restart."""

    def __init__(self, path: Path) -> None:
        self.keys = Keys.read(path, of_cloud=True)
        self._path = path
        self._stamp: tuple[int, int] | None = (0, 0)
        self._names: dict[str, str] = {}

    def camera(self, public_key: str) -> str | None:
        """Nobody is let in while the file cannot be read."""
        try:
            status = self._path.stat()
            if (stamp := (status.st_ino, status.st_ctime_ns)) != self._stamp:
                cameras = Keys.read(self._path, of_cloud=True).cameras
                self._names, self._stamp = {key: name for name, key in cameras.items()}, stamp
        except (OSError, SparsecamError) as error:
            if self._stamp is not None:
                log.error("no camera is let in until the key file can be read: %s", error)
            self._names, self._stamp = {}, None
        return self._names.get(public_key)

    @property
    def is_readable(self) -> bool:
        return self._stamp is not None

    def callback(self, _domain: str, public_key: bytes) -> bool:
        """What pyzmq's authenticator asks."""
        return self.camera(public_key.decode()) is not None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def check_address(address: str, *, keyed: bool) -> None:
    if not (match := _ADDRESS.fullmatch(address)) or int(match["port"] or 0) > 65535:
        raise SparsecamError(f"expected an address like tcp://127.0.0.1:5555, got {address!r}")
    if not is_loopback(match["host"]) and not keyed:
        raise SparsecamError(
            f"{address} is not a loopback address, so the link needs --keys: "
            "see `sparsecam keys --help`"
        )


@contextmanager
def _socket(kind: int, address: str) -> Iterator[Socket]:
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger = 0  # whatever is unsent is still in the spool
        socket.maxmsgsize = MAX_MESSAGE_BYTES
        socket.ipv6 = "[" in address
        # A link can die without a word. TCP's own probes notice, and unlike ZeroMQ's heartbeats
        # they do not wait behind a large message.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 20, 5
        socket.tcp_maxrt = 60_000
        yield socket


@contextmanager
def edge_socket(address: str, keys: Keys | None) -> Iterator[Socket]:
    check_address(address, keyed=keys is not None)
    with _socket(zmq.DEALER, address) as socket:
        socket.immediate = True  # queue nothing for a cloud that is away
        socket.reconnect_ivl_max = 2000
        if keys is not None:
            socket.curve_publickey, socket.curve_secretkey = (
                keys.public.encode(),
                keys.secret.encode(),
            )
            socket.curve_serverkey = str(keys.cloud).encode()
        try:
            socket.connect(address)
        except zmq.ZMQError as error:
            raise SparsecamError(
                f"cannot connect to {address}: {zmq.strerror(error.errno or 0)}"
            ) from error
        yield socket


@contextmanager
def cloud_socket(address: str, roster: Roster | None) -> Iterator[Socket]:
    check_address(address, keyed=roster is not None)
    with _socket(zmq.ROUTER, address) as socket, ExitStack() as stack:
        socket.rcvhwm = 8  # messages for each camera; a faster one waits in TCP
        if roster is not None:
            authenticator = ThreadAuthenticator(socket.context)
            authenticator.configure_curve_callback(credentials_provider=roster)
            authenticator.start()
            stack.callback(authenticator.stop)
            socket.curve_server, socket.curve_secretkey = True, roster.keys.secret.encode()
        try:
            socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            raise SparsecamError(
                f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}"
            ) from error
        yield socket
