"""One run of some cameras into a cloud, watched from outside."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import jetson
from benchmarks.children import Child, Children, peak_mb
from benchmarks.footage import camera_file
from benchmarks.rig import nodes
from benchmarks.rig.arrivals import MAX_LATENCY_S, Arrivals
from benchmarks.rig.replay import Tape, replay
from benchmarks.rig.timetable import Timetable
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.sizes import Size
from cloud.options import DecoderName
from cloud.store import Recording, StoreReader

POLL_S = 0.01  # a frame is seen in the store at most this late
POWER_EVERY_S = 0.1
UNPACED_PATIENCE = 4  # times the length of the footage; a slower trial is cut short
SETTLE_S = 0.3  # between the warm-up and the start


def timetable_of(setup: Setup, cameras: int, *, paced: bool = True, length: int = 1) -> Timetable:
    """For `length` times --seconds."""
    frames = math.ceil(length * setup.seconds * setup.fps)
    return Timetable(cameras, frames, setup.interval_us, paced)


class Trial:
    """Runs on creation. The cameras are real edges, or copies of a `tape`."""

    def __init__(
        self,
        setup: Setup,
        size: Size,
        timetable: Timetable,
        decoder: DecoderName,
        tape: Tape | None = None,
    ) -> None:
        self.stored, self.written = Arrivals(timetable), Arrivals(timetable)
        self.last = self.stored if decoder == DecoderName.none else self.written
        self._size, self._timetable = size, timetable
        self._ready, self._start_s = 0, 0.0
        self._recordings: dict[int, Recording] = {}
        self._watts: list[float] = []
        with TemporaryDirectory(dir=setup.workspace) as folder, Children() as children:
            store = Path(folder, "store")
            self.cloud = children.start(
                partial(nodes.cloud, store, setup.decoding(decoder), setup.backend)
            )
            address, decoder_backend = children.first_message()
            if tape:
                self.senders = [children.start(partial(replay, tape, timetable, address))]
            else:
                path, spool = camera_file(setup, size), Path(folder, "spool")
                edge = partial(nodes.edge, path, setup.sending(), setup.backend, timetable)
                self.senders = [
                    children.start(partial(edge, camera, address, spool))
                    for camera in range(timetable.cameras)
                ]
            with StoreReader(store) as reader:
                self._watch(partial(self._poll, children, reader))
                backends = {s.status.backend for s in reader.camera_states() if s.status}
        self._backend = ", ".join(sorted(filter(None, {*backends, decoder_backend}))) or "none"

    def _watch(self, poll: Callable[[], None]) -> None:
        table, everyone = self._timetable, [self.cloud, *self.senders]
        while not (
            self._ready == table.cameras
            and all(self.stored.reached)
            and self.last.reached == self.stored.reached
        ):
            poll()
        self._start_s = time.monotonic() + SETTLE_S + table.interval_us / 1e6
        for sender in self.senders:
            sender.pipe.send(self._start_s)
        nodes.sleep_until(self._start_s)

        cpu_before_s = {child: child.cpu_s for child in everyone}
        length_s = replace(table, paced=True).due_s(table.cameras, table.end_frame)
        limit_s = MAX_LATENCY_S + length_s * (1 if table.paced else UNPACED_PATIENCE)
        while not self.last.complete and self._now_s() < limit_s:
            poll()
            if self._now_s() > POWER_EVERY_S * len(self._watts) and (watts := jetson.watts()):
                self._watts.append(watts)
        self._seconds = self._now_s()
        self._cpu_s = {child: child.cpu_s - before_s for child, before_s in cpu_before_s.items()}

    def _now_s(self) -> float:
        return time.monotonic() - self._start_s

    def _poll(self, children: Children, store: StoreReader) -> None:
        time.sleep(POLL_S)
        for message in children.messages(wait_s=0):
            if isinstance(message, nodes.Ready):
                self._ready += message.cameras
            else:
                self.written.note(message.camera, message.frame + 1, message.at_s - self._start_s)
        for camera in range(self._timetable.cameras):
            if camera in self._recordings:
                self.stored.note(camera, store.frame_count(self._recordings[camera]), self._now_s())
            elif recording := store.newest_recording(str(camera)):
                self._recordings[camera] = recording

    def row(self, case: str, arrivals: Arrivals, processes: list[Child]) -> Row:
        """CPU and memory are those of `processes`. Energy is the whole module's."""
        row = arrivals.row(case, self._backend)
        table = self._timetable
        frames = sum(reached - table.warm_up for reached in arrivals.reached)
        # Not by the trial's length: its first and last moments lack some of the cameras.
        seconds = frames / row.value if row.value else self._seconds
        joules = fmean(self._watts) * self._seconds if self._watts else None
        return replace(
            row,
            size=self._size.name,
            cores_used=sum(self._cpu_s[child] for child in processes) / seconds,
            peak_mb=peak_mb(processes),
            joules_per_frame=joules / frames if joules and frames > 0 else None,
        )
