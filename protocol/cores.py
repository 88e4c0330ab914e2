"""How many threads are worth running."""

import cv2


def cores() -> int:
    """Those that this process may use, within its CPU affinity and its container's quota."""
    return cv2.getNumberOfCPUs()  # `os` knows nothing of quotas
