"""Work on demand: on one thread, in turns, only while someone waits, and kept for a while."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Callable, Generator, Hashable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock

from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderName, DecoderOptions
from protocol.errors import SparsecamError
from trt_engines.backend import Backend

AT_ONCE = 3  # each holds a decoder's memory
MAX_WAITING = 64
MAX_KEPT = 4096
PAUSE_AFTER_S, DROP_AFTER_S = 1.5, 30.0  # since it was last asked for
FAILURE_KEPT_S = 2.0
IDLE_S = 0.2

Product = bytes | Path
Steps = Generator[float, None, Product]  # yields the share that is done


class Tools:
    """What jobs share. Each thing is opened when it is first needed, on the workshop's thread."""

    def __init__(self, folder: Path, decoding: DecoderOptions, backend: Backend) -> None:
        self.folder, self._decoding, self._backend = folder, decoding, backend
        self._decoders: dict[DecoderName, Decoder] = {}
        self._resources, self._serials = ExitStack(), count()

    def decoder(self, name: DecoderName) -> Decoder:
        if name not in self._decoders:
            options = self._decoding if name == self._decoding.decoder else DecoderOptions(name)
            opened = closing(open_decoder(options, self._backend))
            self._decoders[name] = self._resources.enter_context(opened)
        return self._decoders[name]

    def backend_name(self, name: DecoderName) -> str | None:
        return self._decoders[name].backend_name if name in self._decoders else None

    def new_path(self) -> Path:
        return self._scratch / str(next(self._serials))

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._resources.enter_context(TemporaryDirectory(prefix="sparsecam-viewer-")))

    def close(self) -> None:
        self._resources.close()


@dataclass(eq=False)
class Job:
    steps: Steps
    progress: float = 0
    outcome: Product | Exception | None = None
    size: int = 0
    asked_s: float = field(default_factory=time.monotonic)


class Workshop:
    def __init__(self, tools: Tools, max_bytes: int) -> None:
        self.tools, self._max_bytes = tools, max_bytes
        self.kept_bytes = 0
        self._waiting: dict[Hashable, Job] = {}
        self._kept: OrderedDict[Hashable, Job] = OrderedDict()
        self._lock, self._asked = Lock(), Event()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def ask(self, key: Hashable, make: Callable[[Tools], Steps]) -> Job:
        """Never blocks. Ask again until the job has an outcome, or it is given up."""
        now_s = time.monotonic()
        with self._lock:
            if job := self._kept.get(key):
                if not isinstance(job.outcome, Exception) or now_s - job.asked_s < FAILURE_KEPT_S:
                    self._kept.move_to_end(key)
                    return job
                del self._kept[key]
            if key not in self._waiting:
                if len(self._waiting) >= MAX_WAITING:
                    raise SparsecamError("too much is waiting to be reconstructed: try again soon")
                self._waiting[key] = Job(make(self.tools))
            self._waiting[key].asked_s = now_s
            self._asked.set()
            return self._waiting[key]

    def run(self, stop: Event) -> None:
        with closing(self.tools):
            while not stop.is_set():
                self._asked.clear()
                if not (due := self._due()):
                    self._asked.wait(IDLE_S)
                for key, job in due:
                    if not stop.is_set():
                        self._step(key, job)
            for job in list(self._waiting.values()):
                job.steps.close()

    def _due(self) -> list[tuple[Hashable, Job]]:
        now_s = time.monotonic()
        with self._lock:
            patience_s = PAUSE_AFTER_S if len(self._waiting) > AT_ONCE else DROP_AFTER_S
            stale = [key for key, job in self._waiting.items() if now_s - job.asked_s > patience_s]
            dropped = [self._waiting.pop(key) for key in stale]
            first = list(islice(self._waiting.items(), AT_ONCE))
        for job in dropped:
            job.steps.close()
        return [(key, job) for key, job in first if now_s - job.asked_s <= PAUSE_AFTER_S]

    def _step(self, key: Hashable, job: Job) -> None:
        try:
            try:
                job.progress = next(job.steps)
                return
            except StopIteration as end:
                outcome = end.value
                job.size = outcome.stat().st_size if isinstance(outcome, Path) else len(outcome)
        except Exception as error:
            outcome = error.with_traceback(None)  # which would keep a decoder's pictures alive
        with self._lock:
            job.outcome, job.asked_s = outcome, time.monotonic()
            self._kept[key] = self._waiting.pop(key)
            self.kept_bytes += job.size
            evicted = []
            while len(self._kept) > (1 if self.kept_bytes > self._max_bytes else MAX_KEPT):
                evicted.append(self._kept.popitem(last=False)[1])
                self.kept_bytes -= evicted[-1].size
        for old in evicted:
            if isinstance(old.outcome, Path):
                old.outcome.unlink(missing_ok=True)
