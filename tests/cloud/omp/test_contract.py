"""What both solvers promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cloud.omp import Problem
from tests.cloud.omp.problems import dense, solve, unit_dictionary

BOTH_RULES = pytest.mark.parametrize("recursive", [False, True])


@BOTH_RULES
def test_sparse_signals_come_back_exactly_and_with_no_extra_atoms(backend, recursive):
    rng = np.random.default_rng(0)
    dictionary = unit_dictionary(rng, 85, 256)
    truth = np.zeros((4, 256))
    for row, count in zip(truth, (0, 1, 4, 7), strict=True):
        atoms = rng.choice(256, count, replace=False)
        row[atoms] = rng.uniform(1, 3, count) * rng.choice([-1, 1], count)
    codes = solve(Problem(dictionary, 21, order_recursive=recursive), truth @ dictionary.T, backend)
    assert_allclose(dense(codes, 256), truth, atol=1e-5)
    assert_array_equal((codes.indices >= 0).sum(axis=1), [0, 1, 4, 7])


@pytest.mark.parametrize("ridge", [0, 1])
def test_a_zero_dictionary_gives_no_atoms(backend, ridge):
    codes = solve(Problem(np.zeros((5, 7)), 3, ridge), np.ones((1, 5)), backend)
    assert_array_equal(codes.indices, [[-1, -1, -1]])
    assert_array_equal(codes.coefficients, [[0, 0, 0]])


@BOTH_RULES
def test_zero_and_dependent_atoms_stop_the_pursuit_at_the_rank(backend, recursive):
    rng = np.random.default_rng(1)
    span = unit_dictionary(rng, 12, 3)
    dictionary = np.hstack([np.zeros((12, 2)), span, span, span @ rng.normal(size=(3, 4))])
    signals = rng.normal(size=(3, 12))
    codes = solve(Problem(dictionary, 10, order_recursive=recursive), signals, backend)
    assert (codes.indices[:, :3] >= 2).all() and (codes.indices[:, 3:] == -1).all()
    projection = signals @ span @ np.linalg.pinv(span)
    assert_allclose(dense(codes, 12) @ dictionary.T, projection, atol=1e-4)


def test_a_nearly_dependent_atom_is_not_amplified(backend):
    dictionary = np.array([[1, 1], [0, 1e-3]])
    codes = solve(Problem(dictionary, 2), np.array([[1.0, 1.0]]), backend)
    assert_array_equal(codes.indices, [[1, -1]])


def test_without_a_ridge_atoms_are_limited_to_the_measurements(backend):
    rng = np.random.default_rng(2)
    dictionary, signals = unit_dictionary(rng, 6, 40), rng.normal(size=(2, 6))
    codes = solve(Problem(dictionary, 100), signals, backend)
    assert codes.indices.shape == (2, 6)
    assert_allclose(dense(codes, 40) @ dictionary.T, signals, atol=1e-4)


def test_with_a_ridge_taking_every_atom_is_ridge_regression(backend):
    rng = np.random.default_rng(3)
    dictionary, signal = unit_dictionary(rng, 4, 10), rng.normal(size=4)
    codes = solve(Problem(dictionary, 100, ridge=0.5), signal[None], backend)
    expected = np.linalg.solve(dictionary.T @ dictionary + 0.5 * np.eye(10), signal @ dictionary)
    assert_allclose(dense(codes, 10)[0], expected, atol=1e-5)


@BOTH_RULES
def test_ties_go_to_the_lower_index(backend, recursive):
    signal = np.zeros((1, 200))
    signal[0, [3, 4, 70, 131, 199]] = [-1, 1, 1, -1, 1]
    codes = solve(Problem(np.eye(200), 5, order_recursive=recursive), signal, backend)
    assert_array_equal(codes.indices, [[3, 4, 70, 131, 199]])


def test_an_empty_batch_gives_empty_codes(backend):
    codes = solve(Problem(np.eye(4), 2), np.empty((0, 4)), backend)
    assert codes.indices.shape == codes.coefficients.shape == (0, 2)


@pytest.mark.parametrize("signals", [np.ones(4), np.ones((2, 5)), np.full((1, 4), np.inf)])
def test_unusable_signals_are_refused(backend, signals):
    with pytest.raises(ValueError, match=r"expected .*signals"):
        solve(Problem(np.eye(4), 2), signals, backend)
