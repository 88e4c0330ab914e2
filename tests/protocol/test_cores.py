import subprocess
import sys

ON_ONE_CORE = """
import os
os.sched_setaffinity(0, allowed := {min(os.sched_getaffinity(0))})

import numpy as np
from edge.ccn_yolo.detector import Detector, open_model
from edge.ccn_yolo.model import SHIPPED_MODEL
from protocol.colour import from_rgb
from protocol.cores import cores
from trt_engines.backend import Backend

assert cores() == 1
with Detector(open_model(SHIPPED_MODEL), 0.5, Backend.onnxruntime) as detector:
    detector(from_rgb(np.zeros((32, 32, 3), np.uint8)))
    for thread in os.listdir("/proc/self/task"):
        assert os.sched_getaffinity(int(thread)) == allowed
"""


def test_a_process_keeps_to_the_cores_that_it_was_given(pytestconfig):
    subprocess.run([sys.executable, "-c", ON_ONE_CORE], cwd=pytestconfig.rootpath, check=True)
