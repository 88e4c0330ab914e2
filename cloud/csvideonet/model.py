"""CSVideoNet's weights: a folder with one ONNX file for each of its modules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cloud.csvideonet.on_host import OnHost
from cloud.workers import NO_WORKERS, Threads
from protocol.cores import cores
from trt_engines.backend import Backend
from trt_engines.runner import Network
from trt_engines.selection import open_runner

if TYPE_CHECKING:
    import torch

    from cloud.csvideonet.on_device import OnDevice

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
PARTS = ("key", "motion", "synthesis")
REFINER = "refiner"  # both sizes share it
BEST = "best"  # the folder of the larger size, inside that of the live one
GPU_THREADS = 16  # they mostly wait, and what they ask at the same time makes one batch


def part_path(folder: Path, part: str) -> Path:
    return folder / f"{part}.onnx"


def _module(name: str, best: bool) -> torch.nn.Module:
    from cloud.csvideonet.network import CsVideoNet, Refiner

    return Refiner() if name == REFINER else CsVideoNet(best).get_submodule(name)


class Parts:
    """A runner for each of a network's modules, and the workers that may call them.

    On the CPU, whole jobs on a core each are faster than one job on all of them.
    """

    def __init__(self, networks: Sequence[Network], backend: Backend, threads: int | None) -> None:
        with ExitStack() as stack:
            self.runners = [
                stack.enter_context(open_runner(n, backend, threads=1)) for n in networks
            ]
            self.workers = NO_WORKERS
            if self.backends in ({Backend.onnxruntime}, {Backend.torch}):
                usual = GPU_THREADS if self.backend == Backend.torch else cores()
                self.workers = Threads(threads or usual)
                for runner in self.runners:
                    runner.share()
            stack.callback(self.workers.close)
            self._stack = stack.pop_all()

    @property
    def backends(self) -> set[Backend]:
        return {runner.backend for runner in self.runners}

    @property
    def backend(self) -> Backend:
        """The slowest, if `auto` has moved some modules on."""
        return max(self.backends, key=list(Backend).index)

    def close(self) -> None:
        self._stack.close()


class Model(Parts):
    def __init__(
        self, folder: Path, backend: Backend, *, best: bool = False, threads: int | None = None
    ) -> None:
        paths = [part_path(folder / BEST if best else folder, name) for name in PARTS]
        networks = [
            Network(path, partial(_module, path.stem, best))
            for path in (*paths, part_path(folder, REFINER))
        ]
        super().__init__(networks, backend, threads)
        self.best = best
        self._host = OnHost(self.runners, self.workers, best)
        self._device = None
        if self.backends == {Backend.torch} and (device := self.runners[0].device):
            from cloud.csvideonet.on_device import OnDevice

            self._device = OnDevice(self.runners, device, best)

    @property
    def place(self) -> OnHost | OnDevice:
        """Where a new track keeps its pictures. It leaves a GPU that `auto` has given up on."""
        return self._device if self._device and self.backends == {Backend.torch} else self._host
