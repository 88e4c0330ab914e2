"""Edges and clouds as real processes that start in milliseconds, and what their store holds."""

import multiprocessing
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import launch
from cloud.store import StoreReader
from protocol.chunks import ChunkDecoder
from protocol.sensing.operators import operator_from_bytes
from tests.processes import PATIENCE_S, free_address, wait_until

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.warm", __name__])


def short_and_full(name, short, full):
    return pytest.mark.parametrize(name, [short, pytest.param(full, marks=pytest.mark.soak)])


def _main(arguments, log, injections):
    file = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(file, stream)
    for inject in injections:
        inject()
    sys.argv = ["sparsecam", *arguments]
    launch.main()


class Process:
    """Runs the command line, after calling each of `injections` there."""

    def __init__(self, arguments, log, injections):
        self._log = log
        log.touch()
        self._process = _FORKS.Process(target=_main, args=([*map(str, arguments)], log, injections))
        self._process.start()
        self.pid, self.is_alive = self._process.pid, self._process.is_alive

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_until(lambda: not self.is_alive() or text in self.log)
        assert text in self.log
        return self

    def signal(self, number):
        os.kill(self.pid, number)

    def finish(self, number=None):
        """Its exit code."""
        if number:
            self.signal(number)
        self._process.join(PATIENCE_S)
        assert "Traceback" not in self.log, self.log
        return self._process.exitcode

    def kill(self):
        self._process.kill()
        self._process.join()

    def usage(self):
        """Megabytes in memory, open descriptors and threads."""
        home = Path(f"/proc/{self.pid}")
        pages = int((home / "statm").read_text().split()[1])
        counts = (len(list((home / part).iterdir())) for part in ("fd", "task"))
        return (pages * os.sysconf("SC_PAGE_SIZE") / 1e6, *counts)


class Rig:
    def __init__(self, folder):
        self.folder, self.store, self.address = folder, folder / "store", free_address()
        self.processes = []

    def start(self, *arguments, inject=()):
        log = self.folder / f"{len(self.processes)}.log"
        self.processes.append(Process(arguments, log, inject))
        return self.processes[-1]

    def cloud(self, *options, decoder="none", inject=(), wait=True):
        where = ("--bind", self.address, "--store", self.store, "--http", "off")
        cloud = self.start("cloud", *where, "--decoder", decoder, *options, inject=inject)
        return cloud.wait_for("listening on") if wait else cloud

    def edge(self, source, *options, camera="gate", spool="spool", inject=()):
        """`source` is a path or a `Camera`."""
        if callable(source):
            source, inject = "rtsp://someone:hunter2@127.0.0.1/stand-in", (source, *inject)
        where = ("--connect", self.address, "--spool", self.folder / spool, "--camera", camera)
        detector = () if "--backend" in options else ("--detector", "none")
        return self.start("edge", "--source", source, *where, *detector, *options, inject=inject)

    def count(self, sql):
        with StoreReader(self.store) as store:
            return store.db.execute(sql).fetchone()[0] or 0

    def frames(self):
        return self.count("SELECT sum(frames) FROM chunks")

    def status(self):
        with StoreReader(self.store) as store, suppress(IndexError):
            return store.camera_states()[0].status


def decoded(store, recording):
    """The notes of each frame that can be decoded."""
    hello, number = recording.hello, 0
    decoder = ChunkDecoder(hello, operator_from_bytes(hello.operator))
    while entry := store.entry_after(recording, number):
        number = entry.number
        if decoder.can_decode(chunk := store.chunk(entry)):
            yield from (frame.notes for frame in decoder.decode(chunk))


def audit(folder, camera="gate"):
    """Holds each recording to the promise. Gives its stored frames, and its lost ones by reason."""
    accounts = []
    with StoreReader(folder) as store:
        for recording in store.recordings(camera):
            numbers, lost = [notes.index for notes in decoded(store, recording)], Counter()
            assert numbers == sorted(set(numbers))
            unexplained = set(range(store.frame_count(recording))) - set(numbers)
            for gap in store.gaps(recording):
                inside = unexplained.intersection(range(gap.first_frame, gap.end_frame))
                assert len(inside) == gap.frames, gap
                unexplained -= inside
                lost[gap.reason.value] += gap.frames
            assert not unexplained
            accounts.append((len(numbers), dict(lost)))
    return accounts
