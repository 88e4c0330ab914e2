"""The OMP solver on picture blocks, beside SPAMS on the CPU and a torch package on a GPU."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.clips import Clip
from benchmarks.rows import Row
from benchmarks.setup import Setup
from benchmarks.timing import quickest_seconds
from cloud.omp import Problem, SparseCodes, open_solver
from cloud.omp.cpu import CpuSolver
from cloud.omp.cuda import CudaSolver
from protocol.bases import haar
from protocol.cores import cores
from protocol.sensing import baseline

log = logging.getLogger(__name__)

CASE, BLOCK, MEASUREMENTS, ATOMS = "85x256", 16, 85, 21
SIGNALS, GPU_SIGNALS = 8192, 32_768
ROUNDS = 8
TOLERANCE = 1e-3  # of a code's length
LEAST_AGREEMENT = 95  # per cent; two solvers part ways where two atoms all but tie
Floats = NDArray[np.float32]


class Peer(NamedTuple):
    name: str
    solve: Callable[[], Any]
    dense: Callable[[Any], Floats]  # its answer as (signals, atoms), which is not timed


def workload(setup: Setup, count: int) -> tuple[Floats, Floats]:
    """Haar wavelets under Bernoulli sensing, of unit length as both peers need; and signals."""
    planes = [picture.planes[0] for picture in Clip.read(setup.clips[0], 50, gray=True).pictures]
    rng, blocks = np.random.default_rng(0), []
    for index in rng.integers(len(planes), size=count):
        top, left = (rng.integers(max(1, side - BLOCK + 1)) for side in planes[index].shape)
        blocks.append(np.resize(planes[index][top : top + BLOCK, left : left + BLOCK], BLOCK**2))
    matrix = baseline("bernoulli", BLOCK).matrix(MEASUREMENTS)
    dictionary = (matrix @ haar(BLOCK).T).astype(np.float32)
    signals = (np.array(blocks, np.float32) - 128) @ matrix.T
    return dictionary / np.linalg.norm(dictionary, axis=0), signals


def dense(codes: SparseCodes) -> Floats:
    full = np.zeros((len(codes.indices), BLOCK**2 + 1), np.float32)  # index -1 is the spare column
    np.put_along_axis(full, codes.indices, codes.coefficients, axis=1)
    return full[:, :-1]


def spams_peer(problem: Problem, signals: Floats, threads: int) -> Peer | None:
    if not find_spec("spams"):
        log.warning("omp has no peer, as SPAMS is missing: pip install spams-bin (x86-64 only)")
        return None
    import spams

    dictionary = np.asfortranarray(problem.dictionary)

    def solve() -> Any:
        # Left out, `eps` and `lambda1` are read from freed memory, and it may find no atoms.
        return spams.omp(signals.T, dictionary, L=ATOMS, eps=0.0, lambda1=0.0, numThreads=threads)

    return Peer("SPAMS", solve, lambda answer: answer.toarray().T)


def torch_peer(problem: Problem, signals: Floats, device: str = "cuda") -> Peer | None:
    """Like ours, it keeps the dictionary and its Gram matrix on the device, and not the signals."""
    name = "orthogonal-matching-pursuit-gpu"
    if not find_spec(name.replace("-", "_")):
        log.warning("omp has no peer on the GPU: pip install %s", name)
        return None
    import torch
    from orthogonal_matching_pursuit_gpu import omp_v0

    if device == "cuda" and not torch.cuda.is_available():
        log.warning("omp has no peer on the GPU: %s needs a CUDA build of torch", name)
        return None
    dictionary, gram = (torch.from_numpy(m).to(device) for m in (problem.dictionary, problem.gram))

    def solve() -> SparseCodes:
        rows = torch.from_numpy(signals).to(device)
        indices, coefficients, _ = omp_v0(dictionary, rows, gram, n_nonzero_coefs=ATOMS)
        return SparseCodes(indices.cpu().numpy(), coefficients[..., 0].cpu().numpy())

    return Peer(name, solve, dense)


def compare(
    case: str, solver: CpuSolver | CudaSolver, signals: Floats, peer: Peer | None
) -> Iterator[Row]:
    """A peer's speed is given only if every run of it had our answers."""
    answers = []
    works: dict[str, Callable[[], object]] = {"ours": lambda: solver.solve(signals)}
    if peer:
        works["peer"] = lambda: answers.append(peer.solve())
    # The first run of a turn finds its own threads asleep, and the other's still spinning.
    seconds = quickest_seconds(works, ROUNDS, runs_a_turn=3)
    rates = {name: len(signals) / s for name, s in seconds.items()}
    row = Row(case, rates["ours"], "signals/s", solver.name)
    if not peer:
        yield row
        return
    ours = dense(solver.solve(signals))
    allowed = TOLERANCE * np.linalg.norm(ours, axis=1)
    distances = (np.linalg.norm(peer.dense(answer) - ours, axis=1) for answer in answers)
    agreement = min(100 * float(np.mean(distance <= allowed)) for distance in distances)
    if agreement >= LEAST_AGREEMENT:
        row = replace(row, peer=peer.name, peer_value=rates["peer"])
    else:
        log.warning("%s gave other answers than ours, so its speed is left out", peer.name)
    yield row
    yield Row(f"{case}-agreement", agreement, "% of answers", solver.name, peer.name)


def measure(setup: Setup) -> Iterator[Row]:
    """Each peer has its own rule for the next atom, and ours takes the same."""
    dictionary, signals = workload(setup, GPU_SIGNALS)
    textbook = Problem(dictionary, ATOMS)
    recursive = Problem(dictionary, ATOMS, order_recursive=True)
    few = signals[:SIGNALS]
    with closing(open_solver(textbook, setup.backend)) as solver:
        on_gpu = isinstance(solver, CudaSolver)
        if on_gpu:
            yield from compare(CASE, solver, signals, torch_peer(textbook, signals))
            with closing(CpuSolver(textbook)) as cpu:
                reference = Peer("numba, 1 thread", lambda: cpu.solve(few), dense)
                yield from compare(f"{CASE}-beside-cpu", solver, few, reference)
    cases = {cores(): f"{CASE}-{cores()}-threads", 1: f"{CASE}-1-thread" if on_gpu else CASE}
    for threads, case in sorted(cases.items()):
        with closing(CpuSolver(recursive, threads)) as solver:
            yield from compare(case, solver, few, spams_peer(recursive, few, threads))
