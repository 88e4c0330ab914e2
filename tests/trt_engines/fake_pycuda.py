"""A strict stand-in for `pycuda.driver`, after PyCUDA's reference manual.

Work on a stream happens only when the stream is synchronised, so a missing wait gives NaNs.
"""

import itertools
import threading
from types import SimpleNamespace

import numpy as np


class Error(Exception):
    """Like PyCUDA's, not a RuntimeError."""


class Misuse(BaseException):
    """A breach of the API. Not an Exception, so that no fallback can hide it from a test."""


def demand(condition, rule):
    if not condition:
        raise Misuse(rule)


class Gpu:
    """The machine behind the stand-ins: what tests set, and what they look at afterwards."""

    def __init__(self):
        self.name = "Stand-in GPU"
        self.present = True
        self.faulted = False
        self.memory = {}
        self.streams = {}
        self.pinned = []
        self.addresses = itertools.count(0x1000, 0x1000)
        self._local = threading.local()

    @property
    def context_stack(self):
        return vars(self._local).setdefault("stack", [])

    def use(self):
        demand(self.context_stack, "no context is current on this thread")
        if self.faulted:
            raise Error("an illegal memory access was encountered")


def make_driver(gpu):
    initialised = []

    def init(flags=0):
        if not gpu.present:
            raise Error("cuInit failed: no CUDA-capable device is detected")
        initialised.append(True)

    class Context:
        def push(self):
            gpu.context_stack.append(self)

        @staticmethod
        def pop():
            demand(gpu.context_stack, "cannot pop non-current context")
            gpu.context_stack.pop()

    class Device:
        def __init__(self, number):
            demand(initialised and number == 0, "init comes first, and there is one device")

        def name(self):
            return gpu.name

        def compute_capability(self):
            return (8, 7)

        def retain_primary_context(self):
            return Context()

    class Stream:
        def __init__(self, flags=0):
            gpu.use()
            self.handle = next(gpu.addresses)
            gpu.streams[self.handle] = []

        def synchronize(self):
            gpu.use()
            while gpu.streams[self.handle]:
                gpu.streams[self.handle].pop(0)()

    class DeviceAllocation:
        def __init__(self, size):
            gpu.use()
            demand(type(size) is int and size > 0, "a size is a positive Python int")
            self._address = next(gpu.addresses)
            gpu.memory[self._address] = np.full(size, 0xFF, np.uint8)

        def __int__(self):
            return self._address

        def free(self):
            gpu.use()
            demand(self._address in gpu.memory, "freed twice")
            del gpu.memory[self._address]

    def pagelocked_empty(shape, dtype, order="C", mem_flags=0):
        gpu.use()
        gpu.pinned.append(np.full(shape, np.nan if dtype == np.float32 else 0xFF, dtype, order))
        return gpu.pinned[-1]

    def enqueue_copy(host, device, stream, *, to_device):
        gpu.use()
        demand(host.flags.c_contiguous, "host memory must be contiguous")
        demand(any(np.shares_memory(host, p) for p in gpu.pinned), "host memory must be pinned")

        def copy():
            demand(int(device) in gpu.memory, "device memory was freed before the copy")
            demand(host.nbytes <= gpu.memory[int(device)].size, "the copy overruns")
            near, far = host.reshape(-1).view(np.uint8), gpu.memory[int(device)][: host.nbytes]
            np.copyto(*((far, near) if to_device else (near, far)))

        gpu.streams[stream.handle].append(copy)

    return SimpleNamespace(
        Error=Error,
        init=init,
        Context=Context,
        Device=Device,
        Stream=Stream,
        mem_alloc=DeviceAllocation,
        pagelocked_empty=pagelocked_empty,
        memcpy_htod_async=lambda dest, src, stream: enqueue_copy(src, dest, stream, to_device=True),
        memcpy_dtoh_async=lambda dest, src, stream: enqueue_copy(
            dest, src, stream, to_device=False
        ),
    )
