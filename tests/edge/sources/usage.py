import os
from pathlib import Path

import numpy as np
import pytest

needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs Linux's /proc")


def usage():
    """This process's resident bytes, descriptors and threads."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    handles = [len(list(Path("/proc/self", kind).iterdir())) for kind in ("fd", "task")]
    return np.array([pages * os.sysconf("SC_PAGE_SIZE"), *handles])
