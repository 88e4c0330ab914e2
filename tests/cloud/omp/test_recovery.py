import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cloud.omp import BlockRecovery, recovery
from protocol.bases import dct, dct_1d, haar, picture_covariance
from tests.cloud.omp.problems import CPU
from trt_engines.backend import Backend


def bernoulli(block, count):
    return np.random.default_rng(0).choice([-1, 1], (count, block * block)) / block


def smoothing(block, count):
    """A 3x3 kernel of unit sum, at evenly spread positions."""
    taps = np.eye(block, k=-1) + 2 * np.eye(block) + np.eye(block, k=1)
    taps /= taps.sum(axis=1, keepdims=True)
    steps = np.arange(count) + 0.5
    rows, columns = (steps / count * block).astype(int), (steps * 0.618 % 1 * block).astype(int)
    return np.kron(taps, taps)[rows * block + columns]


def near_dct(block, count):
    noise = np.random.default_rng(0).normal(scale=0.003, size=(block, block))
    axis = np.linalg.qr((dct_1d(block) + noise).T)[0].T
    by_frequency = np.argsort(np.hypot(*np.mgrid[:block, :block]).ravel(), kind="stable")
    return np.kron(axis, axis)[by_frequency[:count]]


def pictures(block, count=40):
    noise = np.random.default_rng(1).normal(size=(count, block * block))
    return noise @ np.linalg.cholesky(picture_covariance(block)).T


def wiener(matrix, measurements):
    cross = matrix @ picture_covariance(round(matrix.shape[1] ** 0.5))
    return measurements @ np.linalg.solve(cross @ matrix.T + np.eye(len(matrix)), cross)


def recover(matrix, measurements, backend=CPU, **options):
    with BlockRecovery(matrix.astype(np.float32), backend=backend, **options) as blocks:
        return blocks(measurements.astype(np.float32))


def error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


@pytest.mark.parametrize("operator", [bernoulli, smoothing, near_dct])
@pytest.mark.parametrize(("block", "count"), [(16, 85), (32, 9)])
def test_gaussian_pictures_come_back_near_the_optimum(operator, block, count):
    matrix, truth = operator(block, count), pictures(block)
    measurements = truth @ matrix.T
    pixels = recover(matrix, measurements)
    assert pixels.shape == truth.shape and pixels.dtype == np.float32
    assert error(pixels, truth) < 1.1 * error(wiener(matrix, measurements), truth)
    assert error(pixels, truth) < error(recover(matrix, measurements, textbook=True), truth)


def test_the_pursuit_beats_the_linear_estimate_on_strong_gratings():
    matrix, truth = bernoulli(16, 85), 300 * dct(16)[[5, 34, 67, 80]]
    measurements = truth @ matrix.T
    linear_error = error(wiener(matrix, measurements), truth)
    assert error(recover(matrix, measurements), truth) < 0.8 * linear_error


def test_textbook_recovers_blocks_of_few_wavelets_exactly():
    matrix = bernoulli(16, 85)
    truth = np.array([[400, -90, 60], [0, 50, 70]]) @ haar(16)[[0, 7, 200]]
    assert_allclose(recover(matrix, truth @ matrix.T, textbook=True), truth, atol=1e-3)


def test_orthonormal_measurements_are_kept_as_the_transpose_keeps_them():
    matrix, truth = near_dct(16, 200), pictures(16)
    measurements = truth @ matrix.T
    pixels = recover(matrix, measurements, noise_variance=50)
    assert_allclose(pixels @ matrix.T, measurements, atol=1e-2)
    assert error(pixels, truth) < 1.01 * error(measurements @ matrix, truth)


def test_a_complete_orthonormal_matrix_is_inverted_without_a_pursuit(gpu):
    matrix, truth = near_dct(32, 1024), pictures(32, 4)
    assert_allclose(recover(matrix, truth @ matrix.T, Backend.tensorrt), truth, atol=1e-2)
    assert not gpu.launched_blocks


def test_declaring_the_noise_helps():
    matrix, truth = bernoulli(16, 200), pictures(16)
    noisy = truth @ matrix.T + np.random.default_rng(2).normal(scale=20, size=(len(truth), 200))
    declared = error(recover(matrix, noisy, noise_variance=400), truth)
    assert declared < 0.5 * error(recover(matrix, noisy, noise_variance=0), truth)


@pytest.mark.parametrize("textbook", [False, True])
def test_residuals_of_any_size_and_sign_are_treated_alike(textbook):
    matrix = bernoulli(16, 25)
    measurements = pictures(16, 1) @ matrix.T
    scales = np.array([[1], [-(2.0**-12)], [0]])
    pixels = recover(matrix, scales * measurements, textbook=textbook)
    assert_allclose(pixels[1] / scales[1], pixels[0], atol=1e-3)
    assert_array_equal(pixels[2], 0)


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("matrix", [np.zeros((3, 256)), np.full((12, 256), 1 / 256)])
def test_zero_and_repeated_rows_are_safe_without_noise(matrix, textbook):
    measurements = np.full((1, 256), 50) @ matrix.T
    pixels = recover(matrix, measurements, textbook=textbook, noise_variance=0)
    assert_allclose(pixels @ matrix.T, measurements, atol=0.1)


def test_a_batch_may_be_empty_or_take_several_passes(monkeypatch):
    matrix = smoothing(16, 85)
    measurements = pictures(16) @ matrix.T
    at_once = recover(matrix, measurements)
    monkeypatch.setattr(recovery, "PASS_BLOCKS", 7)
    assert_allclose(recover(matrix, measurements), at_once, atol=1e-2)
    assert recover(matrix, measurements[:0]).shape == (0, 256)


def test_cuda_gives_the_same_pixels(gpu):
    matrix = smoothing(16, 85)
    measurements = pictures(16, 3) @ matrix.T
    with BlockRecovery(matrix) as blocks:
        assert blocks.backend_name == "cuda"
        assert_allclose(blocks(measurements), recover(matrix, measurements), atol=1e-2)


@pytest.mark.parametrize(
    ("matrix", "noise_variance"),
    [
        (np.ones((4, 64)), 1),
        (np.ones((0, 256)), 1),
        (np.ones(256), 1),
        (np.full((4, 256), np.nan), 1),
        (np.ones((4, 256)), -1),
    ],
)
def test_unusable_settings_are_refused(matrix, noise_variance):
    with pytest.raises(ValueError, match="expected"):
        BlockRecovery(matrix, noise_variance=noise_variance, backend=CPU)


def test_measurements_of_another_operator_are_refused():
    with pytest.raises(ValueError, match=r"\(n, 25\), got \(1, 85\)"):
        recover(bernoulli(16, 25), np.ones((1, 85)))
