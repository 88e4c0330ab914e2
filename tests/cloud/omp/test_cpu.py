import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp

from cloud.omp import Problem, open_solver
from tests.cloud.omp.problems import CPU, dense, solve, unit_dictionary


@pytest.mark.parametrize(
    ("measurements", "atoms", "steps"),
    [(85, 256, 21), (25, 256, 6), (9, 1024, 2), (204, 1024, 51), (1024, 1024, 70), (30, 77, 7)],
)
def test_textbook_omp_agrees_with_scikit_learn(measurements, atoms, steps):
    rng = np.random.default_rng(0)
    dictionary = unit_dictionary(rng, measurements, atoms)
    signals = rng.normal(size=(12, measurements))
    codes = solve(Problem(dictionary, steps), signals)
    expected = orthogonal_mp(dictionary, signals.T, n_nonzero_coefs=steps).T
    assert_array_equal(dense(codes, atoms) != 0, expected != 0)
    assert_allclose(dense(codes, atoms), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_each_step_is_greedy_and_the_fit_is_least_squares(seed):
    rng = np.random.default_rng(seed)
    measurements, atoms = rng.integers(8, 60), rng.integers(8, 300)
    ridge = rng.choice([0, 0.05, 2])
    dictionary = unit_dictionary(rng, measurements, atoms) * rng.uniform(0.2, 5, atoms)
    signal = rng.normal(size=measurements) * 10.0 ** rng.integers(-8, 9)
    problem = Problem(dictionary, rng.integers(1, measurements // 2), ridge)
    (indices,), (coefficients,) = solve(problem, signal[None])

    assert len(set(indices)) == problem.max_atoms and indices.min() >= 0
    residual = signal
    for step, atom in enumerate(indices):
        correlations = np.abs(residual @ dictionary)
        correlations[indices[:step]] = 0
        assert correlations[atom] >= 0.999 * correlations.max()
        chosen = dictionary[:, indices[: step + 1]]
        fit = np.linalg.solve(chosen.T @ chosen + ridge * np.eye(step + 1), signal @ chosen)
        residual = signal - chosen @ fit
    assert_allclose(coefficients, fit, atol=1e-4 * np.abs(fit).max())


@pytest.mark.parametrize("seed", range(6))
def test_each_order_recursive_step_lowers_the_objective_most(seed):
    rng = np.random.default_rng(seed)
    atoms, ridge = rng.integers(20, 100), rng.choice([0, 0.5])
    dictionary = unit_dictionary(rng, 16, atoms) * rng.uniform(0.2, 5, atoms)
    signals = rng.normal(size=(3, 16))
    codes = solve(Problem(dictionary, rng.integers(1, 7), ridge, order_recursive=True), signals)

    def explained(signal, support):
        chosen = dictionary[:, support]
        normal = chosen.T @ chosen + ridge * np.eye(len(support))
        return signal @ chosen @ np.linalg.solve(normal, signal @ chosen)

    for signal, indices in zip(signals, codes.indices, strict=True):
        for step, atom in enumerate(indices):
            others = set(range(atoms)) - set(indices[:step])
            assert atom == max(others, key=lambda a: explained(signal, [*indices[:step], a]))


def test_answers_do_not_depend_on_threads_or_other_callers():
    rng = np.random.default_rng(1)
    problem = Problem(unit_dictionary(rng, 25, 256), 6)
    batches = rng.normal(size=(4, 700, 25))
    with closing(open_solver(problem, CPU, threads=2)) as solver, ThreadPoolExecutor(4) as callers:
        answers = list(callers.map(solver.solve, batches))
    for batch, codes in zip(batches, answers, strict=True):
        assert_allclose(dense(codes, 256), dense(solve(problem, batch), 256), atol=1e-5)


def test_a_signals_answer_does_not_depend_on_its_place_in_the_batch():
    rng = np.random.default_rng(3)
    problem, signals = Problem(unit_dictionary(rng, 12, 70), 5), rng.normal(size=(47, 12))
    signals[::7] = 0  # These stop at once, beside others that go on.
    whole = solve(problem, signals)
    for start in range(len(signals)):
        assert_array_equal(solve(problem, signals[start:]), [part[start:] for part in whole])


def test_a_long_batch_needs_little_more_memory_than_its_answers():
    rng = np.random.default_rng(2)
    signals = rng.normal(size=(30_000, 9)).astype(np.float32)
    with closing(open_solver(Problem(unit_dictionary(rng, 9, 1024), 2), CPU)) as solver:
        last_alone = solver.solve(signals[-1:])
        tracemalloc.start()
        codes = solver.solve(signals)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak_bytes < 8 * 2**20  # All the correlations at once would take 117 MiB.
    assert_array_equal(codes.indices[-1:], last_alone.indices)


@pytest.mark.parametrize(
    "arguments",
    [
        (np.ones(4), 1),
        (np.ones((0, 4)), 1),
        (np.full((2, 2), np.nan), 1),
        (np.eye(2), 0),
        (np.eye(2), 1, -1.0),
        (np.eye(2), 1, np.nan),
    ],
)
def test_an_unusable_problem_is_refused(arguments):
    with pytest.raises(ValueError, match="expected"):
        Problem(*arguments)


def test_zero_threads_are_refused():
    with pytest.raises(ValueError, match="at least one thread"):
        open_solver(Problem(np.eye(2), 1), CPU, threads=0)
