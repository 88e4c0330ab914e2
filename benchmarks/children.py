"""Work in child processes, whose memory is measured and kept within the machine's."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing import connection, forkserver
from multiprocessing.connection import Connection
from multiprocessing.context import ForkServerContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import psutil

from protocol.errors import SparsecamError
from sparsecam.process import USER_ERRORS, describe, prepare_process

log = logging.getLogger(__name__)

RESERVE_BYTES = 500_000_000  # of the machine's memory, which the children may not take
SAMPLE_EVERY_S = 0.05
ROOT = Path(__file__).parents[1]

Result = TypeVar("Result")


class OutOfMemoryError(SparsecamError):
    pass


def spare_bytes() -> int:
    return int(psutil.virtual_memory().available) - RESERVE_BYTES


@cache
def _context() -> ForkServerContext:
    """Children are forks of a process that has done the imports, and has not touched CUDA."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.commands", "benchmarks.rig.nodes", "onnxruntime"])
    here = Path.cwd()
    os.chdir(ROOT)  # the server imports from its own folder first
    try:
        forkserver.ensure_running()
    finally:
        os.chdir(here)
    return context


def _run(work: Callable[[Connection], object], parent: Connection) -> None:
    """Stays until it is killed or orphaned, so that its parent can still read its CPU time."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prepare_process()
    logging.disable(logging.INFO)  # or every child would say which back end it chose

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    watcher = Thread(target=end_with_parent, daemon=True)
    watcher.start()
    try:
        work(parent)
    except USER_ERRORS as error:
        parent.send(SparsecamError(describe(error)))
    watcher.join()


class Child:
    def __init__(self, work: Callable[[Connection], object]) -> None:
        self.pipe, childs_end = _context().Pipe()
        with childs_end:
            self.process: BaseProcess = _context().Process(
                target=_run, args=(work, childs_end), daemon=True
            )
            self.process.start()
        self.private_bytes = self.shared_bytes = 0  # at their peaks
        self._usage = psutil.Process(self.process.pid)

    def sample_memory(self) -> None:
        with suppress(psutil.NoSuchProcess):  # its pipe tells of that
            memory = self._usage.memory_info()
            self.private_bytes = max(self.private_bytes, memory.rss - memory.shared)
            self.shared_bytes = max(self.shared_bytes, memory.shared)

    @property
    def cpu_s(self) -> float:
        return float(sum(self._usage.cpu_times()[:2]))

    def receive(self) -> Any:
        try:
            message = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            if self.process.exitcode == -signal.SIGKILL:
                raise OutOfMemoryError("a process was killed, most likely for its memory") from None
            raise SparsecamError("a process of the benchmark ended unexpectedly") from None
        if isinstance(message, SparsecamError):
            raise message
        return message


def peak_mb(children: list[Child]) -> float:
    """Libraries, which they share, count once."""
    shared_bytes = max(child.shared_bytes for child in children)
    return (sum(child.private_bytes for child in children) + shared_bytes) / 1e6


class Children:
    """Leaving the block kills them."""

    def __init__(self) -> None:
        self._children: dict[Any, Child] = {}  # by pipe
        self._sampled_s = 0.0

    def start(self, work: Callable[[Connection], object]) -> Child:
        """`work` is given a pipe to this process."""
        self._check_memory()
        child = Child(work)
        self._children[child.pipe] = child
        return child

    def messages(self, wait_s: float = SAMPLE_EVERY_S) -> Iterator[Any]:
        """All that has come, or comes first. Raises a child's error, or if memory runs short."""
        self._check_memory()
        while pipes := connection.wait(list(self._children), wait_s):
            wait_s = 0
            yield from (self._children[pipe].receive() for pipe in pipes)

    def first_message(self) -> Any:
        while True:
            for message in self.messages():
                return message

    def _check_memory(self) -> None:
        if time.monotonic() - self._sampled_s >= SAMPLE_EVERY_S:
            self._sampled_s = time.monotonic()
            for child in self._children.values():
                child.sample_memory()
            if spare_bytes() < 0:
                raise OutOfMemoryError(f"under {RESERVE_BYTES // 10**6} MB of memory was left")

    def __enter__(self) -> Children:
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self._children.values():
            child.process.kill()
        for child in self._children.values():
            child.process.join()
            child.pipe.close()


def _answer(work: Callable[[], object], parent: Connection) -> None:
    parent.send(work())


def in_a_child(work: Callable[[], Result]) -> tuple[Result, float]:
    """What `work` returns, and its peak memory in MB."""
    with Children() as children:
        child = children.start(partial(_answer, work))
        result = children.first_message()
        child.sample_memory()
        return result, peak_mb([child])


@contextmanager
def skipped_without_memory(case: str) -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError as error:
        log.warning("%s is left out: %s", case, error)
