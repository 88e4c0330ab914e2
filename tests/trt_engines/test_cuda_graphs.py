"""On CUDA where there is one, and on the CPU with a stand-in that records and repeats operators."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from trt_engines import cuda_graphs  # noqa: E402
from trt_engines.cuda_graphs import CudaGraphs, padded_batch  # noqa: E402

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class RecordedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        step = partial(operator, *args, **kwargs or {})
        self.steps.append((step, result := step()))
        return result

    @contextmanager
    def capture(self, pool, stream, capture_error_mode):
        pool = pool or object()
        self.pool = lambda: pool
        with self:
            yield

    def replay(self):
        for step, result in self.steps:
            result.copy_(step())

    def reset(self):
        self.steps.clear()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
        monkeypatch.setattr(torch.cuda, "graph", RecordedGraph.capture)
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        monkeypatch.setattr(cuda_graphs, "_capturing_stream", lambda: None)
    yield request.param
    assert not cuda_graphs._alive


def product(tensors):
    return [tensors[0].sin() @ tensors[1].new_ones(tensors[1].shape[1], 3) + tensors[1][:, :3]]


def got_and_wanted(graphs, device, count, width=8):
    tensors = [torch.randn(count, width).to(device) for _ in "ab"]  # a capture owns CUDA's RNG
    return graphs(tensors), product(tensors)


def test_few_batch_sizes_serve_all_with_little_waste():
    counts = np.arange(1, 10_000)
    padded = np.array([padded_batch(int(count)) for count in counts])
    assert ((counts <= padded) & (padded < counts * 1.5)).all()
    assert len(set(padded)) < 30


def test_threads_replay_on_new_values_and_their_outputs_stay(device):
    with closing(CudaGraphs(product)) as graphs, ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(partial(got_and_wanted, graphs, device), [5, 6, 1, 5, 2] * 4))
        assert len(cuda_graphs._alive) == 3
    for answer in answers:
        torch.testing.assert_close(*answer)


def test_shapes_beyond_the_limit_run_without_a_graph(device, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MAX_GRAPHS", 2)
    with closing(CudaGraphs(product)) as graphs:
        for width in [4, 5, 6, 7] * 2:
            torch.testing.assert_close(*got_and_wanted(graphs, device, 1, width))
        assert len(cuda_graphs._alive) == 2


def test_modules_share_a_pool_and_outlive_each_other(device):
    with closing(CudaGraphs(product)) as lasting:
        with closing(CudaGraphs(product)) as passing:
            got_and_wanted(passing, device, 1)
            got_and_wanted(lasting, device, 1)
            assert len({graph.pool() for graph in cuda_graphs._alive}) == 1
        torch.testing.assert_close(*got_and_wanted(lasting, device, 1))


def test_a_capture_that_runs_out_of_memory_can_be_tried_again(device):
    calls = []

    def forward(tensors):
        calls.append(outputs := product(tensors))
        if len(calls) == 2:
            raise torch.cuda.OutOfMemoryError
        return outputs

    with closing(CudaGraphs(forward)) as graphs:
        with pytest.raises(torch.cuda.OutOfMemoryError):
            got_and_wanted(graphs, device, 1)
        torch.testing.assert_close(*got_and_wanted(graphs, device, 1))
