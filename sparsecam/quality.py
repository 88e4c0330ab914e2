"""How close a reconstruction is to its source."""

from __future__ import annotations

import math

import cv2

from protocol.pictures import Plane

MAX_PSNR_DB = 100.0  # given to identical planes, so that a mean stays finite


def psnr_db(first: Plane, second: Plane) -> float:
    squared_error = cv2.norm(first, second, cv2.NORM_L2SQR) / first.size
    return 10 * math.log10(255**2 / squared_error) if squared_error else MAX_PSNR_DB
