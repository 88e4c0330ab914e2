"""A strict stand-in for the part of PyCUDA that OMP uses, which runs the kernel on the shim."""

import ctypes
import threading
from types import SimpleNamespace

import numpy as np

from cloud.omp.cuda import KERNEL_SOURCE

POISON = 0xFF  # As a float32, NaN.
GUARD_BYTES = 1 << 16


class Error(Exception):
    """Like PyCUDA's, not a RuntimeError."""


class Allocation:
    def __init__(self, gpu, size):
        gpu.require_context()
        assert type(size) is int and size > 0
        self._gpu = gpu
        self._guarded = np.full(size + GUARD_BYTES, POISON, np.uint8)
        self.bytes = self._guarded[:size]
        gpu.allocations.add(self)

    def overrun(self):
        return (self._guarded[-GUARD_BYTES:] != POISON).any()

    def free(self):
        self._gpu.require_context()
        self._gpu.allocations.remove(self)


class ShimGpu:
    """Tests set `reverse`, and make a step fail by naming its error in `failures`."""

    def __init__(self, library):
        self.reverse = False
        self.failures = {}
        self.allocations = set()
        self.context_threads = []
        self.launched_blocks = []
        self._library = library
        library.parameter_kinds.restype = library.launch.restype = ctypes.c_char_p

    def modules(self):
        context = SimpleNamespace(
            push=lambda: self.context_threads.append(threading.get_ident()),
            pop=lambda: self.context_threads.remove(threading.get_ident()),
        )
        driver = SimpleNamespace(
            Error=Error,
            Context=context,
            init=lambda: self._step("init"),
            Device=lambda number: SimpleNamespace(retain_primary_context=lambda: context),
            mem_alloc=self._mem_alloc,
            memcpy_htod=lambda device, host: np.copyto(*self._views(device, host)),
            memcpy_dtoh=lambda host, device: np.copyto(*reversed(self._views(device, host))),
        )
        compiler = SimpleNamespace(SourceModule=self._source_module)
        return {
            "pycuda": SimpleNamespace(driver=driver, compiler=compiler),
            "pycuda.driver": driver,
            "pycuda.compiler": compiler,
        }

    def require_context(self):
        assert threading.get_ident() in self.context_threads, "no context on this thread"

    def _step(self, name):
        if name in self.failures:
            raise self.failures[name]

    def _mem_alloc(self, size):
        self._step("allocate")
        return Allocation(self, size)

    def _views(self, device, host):
        self.require_context()
        assert device in self.allocations and host.flags.c_contiguous
        assert host.nbytes <= device.bytes.size
        return device.bytes[: host.nbytes], host.reshape(-1).view(np.uint8)

    def _source_module(self, source, *, no_extern_c):
        self.require_context()
        self._step("compile")
        assert no_extern_c and source == KERNEL_SOURCE.read_text()
        return SimpleNamespace(get_function={"pursue": self._launch}.__getitem__)

    def _launch(self, *arguments, grid, block, shared):
        self.require_context()
        self._step("launch")
        assert all(type(size) is int for size in (*grid, *block, shared))
        assert grid[0] > 0 and grid[1:] == (1,) and shared <= 48 * 1024
        assert block[0] in range(32, 1025, 32) and block[1:] == (1, 1)
        kinds = "".join("P" if a in self.allocations else a.dtype.char for a in arguments)
        assert kinds == self._library.parameter_kinds().decode()

        values = [np.array(a.bytes.ctypes.data if a in self.allocations else a) for a in arguments]
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        fault = self._library.launch(grid[0], block[0], shared, self.reverse, addresses)
        assert fault is None, fault
        assert not any(allocation.overrun() for allocation in self.allocations)
        self.launched_blocks.append(grid[0])
