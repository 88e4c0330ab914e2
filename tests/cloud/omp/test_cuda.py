"""The real kernel source and the real launcher, without a GPU."""

import logging
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import omp as benchmark
from benchmarks.setup import Setup
from cloud.omp import Problem, cuda, open_solver, selection
from tests.cloud.omp.problems import solve, unit_dictionary
from tests.cloud.omp.shim_pycuda import Error
from trt_engines.backend import Backend
from trt_engines.errors import EngineError

SMALL = Problem(np.eye(4), 2)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
def test_the_kernel_compiles(architecture, tmp_path):
    cubin = tmp_path / "omp.cubin"
    options = ["-cubin", f"-arch={architecture}", "-Werror", "all-warnings"]
    subprocess.run(["nvcc", *options, cuda.KERNEL_SOURCE, "-o", cubin], check=True)
    assert b".text.pursue\0" in cubin.read_bytes()


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("count", "measurements", "atoms", "steps", "ridge"),
    [
        (3, 85, 256, 21, 0),
        (3, 9, 1024, 12, 0.3),
        (3, 30, 77, 7, 0),
        (1, 1024, 1024, cuda.BLOCK_THREADS + 3, 0.1),
    ],
)
def test_the_kernel_gives_the_cpus_answers(gpu, reverse, count, measurements, atoms, steps, ridge):
    gpu.reverse = reverse
    rng = np.random.default_rng(0)
    problem = Problem(
        unit_dictionary(rng, measurements, atoms), steps, ridge, order_recursive=ridge > 0
    )
    signals = rng.normal(size=(count, measurements))
    codes, expected = solve(problem, signals, Backend.tensorrt), solve(problem, signals)
    assert_array_equal(codes.indices, expected.indices)
    assert_allclose(codes.coefficients, expected.coefficients, atol=1e-4)


def test_a_long_batch_is_split_into_launches_that_fit(gpu, monkeypatch):
    monkeypatch.setattr(cuda, "LAUNCH_BYTES", 200)
    signals = np.random.default_rng(1).normal(size=(7, 4))
    codes = solve(SMALL, signals, Backend.tensorrt)
    assert gpu.launched_blocks == [3, 3, 1]
    assert_array_equal(codes, solve(SMALL, signals))


def test_any_thread_may_solve_and_close(gpu):
    batches = np.random.default_rng(2).normal(size=(6, 2, 4))
    with closing(open_solver(SMALL, Backend.auto)) as solver, ThreadPoolExecutor(3) as callers:
        answers = list(callers.map(solver.solve, batches))
        callers.submit(solver.close).result()
        assert solver.name == "cuda" and not gpu.allocations
    assert_array_equal(answers, [solve(SMALL, batch) for batch in batches])


def test_no_context_stays_current_for_pycuda_to_abort_on_at_exit(gpu):
    with closing(open_solver(SMALL, Backend.tensorrt)) as solver:
        assert not gpu.context_threads
        solver.solve(np.ones((1, 4)))
        assert not gpu.context_threads


@pytest.mark.parametrize(
    ("step", "error", "reason"),
    [
        ("init", Error("no device"), "no usable GPU"),
        ("compile", OSError("no such file"), "nvcc cannot run"),
        ("compile", Error("nvcc fatal:\nunsupported"), "nvcc fatal: unsupported"),
        ("allocate", Error("out of memory"), "out of memory"),
    ],
)
def test_broken_cuda_is_an_error_if_required_and_else_logged_once(gpu, caplog, step, error, reason):
    gpu.failures[step] = error
    with pytest.raises(EngineError, match=reason):
        open_solver(SMALL, Backend.tensorrt)

    selection._log_fallback_once.cache_clear()
    caplog.set_level(logging.INFO, selection.log.name)
    for _ in range(2):
        with closing(open_solver(SMALL, Backend.auto)) as solver:
            assert solver.name == "numba"
    assert len(caplog.messages) == 1 and reason in caplog.messages[0]


@pytest.mark.parametrize("backend", [Backend.auto, Backend.torch])
def test_only_tensorrt_needs_pycuda(monkeypatch, backend):
    for name in ("pycuda", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, name, None)
    with closing(open_solver(SMALL, backend)) as solver:
        assert solver.name == "numba"


def test_torch_takes_the_gpu_too(gpu):
    with closing(open_solver(SMALL, Backend.torch)) as solver:
        assert solver.name == "cuda"


def test_onnxruntime_leaves_the_gpu_alone(gpu):
    with closing(open_solver(SMALL, Backend.onnxruntime)) as solver:
        assert solver.name == "numba" and not gpu.context_threads


def test_a_failed_launch_is_an_engine_error(gpu):
    gpu.failures["launch"] = Error("illegal memory access")
    with pytest.raises(EngineError, match="illegal memory access"):
        solve(SMALL, np.ones((1, 4)), Backend.tensorrt)


def test_a_problem_too_large_for_shared_memory_is_refused(gpu):
    with pytest.raises(EngineError, match="shared memory"):
        open_solver(Problem(np.ones((13_000, 2)), 1), Backend.tensorrt)


def test_the_benchmark_leads_with_cuda_and_checks_it_against_the_cpu(gpu, monkeypatch, caplog):
    for name, value in {"SIGNALS": 2, "GPU_SIGNALS": 2, "ROUNDS": 1}.items():
        monkeypatch.setattr(benchmark, name, value)
    monkeypatch.setitem(sys.modules, "orthogonal_matching_pursuit_gpu", None)
    rows = {row.case: row for row in benchmark.measure(Setup([], None, None, Backend.tensorrt))}
    assert (rows["85x256"].backend, rows["85x256-1-thread"].backend) == ("cuda", "numba")
    assert rows["85x256-beside-cpu-agreement"].value == 100
    assert "pip install orthogonal-matching-pursuit-gpu" in caplog.text
