"""How close a reconstruction is to its source."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from protocol.pictures import Plane

MAX_PSNR_DB = 100.0  # given to identical planes, so that a mean stays finite


def psnr_db(first: Plane, second: Plane) -> float:
    squared_error = cv2.norm(first, second, cv2.NORM_L2SQR) / first.size
    return 10 * math.log10(255**2 / squared_error) if squared_error else MAX_PSNR_DB


def mean_absolute_error(first: Plane, second: Plane) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


def ssim(first: Plane, second: Plane) -> float:
    """Wang et al.'s structural similarity, under their 11x11 Gaussian window."""

    def local_mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(cv2.GaussianBlur(values, (11, 11), 1.5), np.float64)[5:-5, 5:-5]

    x, y = first.astype(np.float64), second.astype(np.float64)
    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = local_mean(x * y) - product, local_mean(x * x + y * y) - squares
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return float(
        np.mean((2 * product + c1) * (2 * covariance + c2) / (squares + c1) / (variances + c2))
    )
