"""The command line, run as real processes."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

LAUNCH = [sys.executable, str(Path(__file__).parents[1] / "launch.py")]
PATIENCE_S = 180  # a first run compiles numba's kernels


def sparsecam(*arguments, expect=0):
    done = subprocess.run(
        [*LAUNCH, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def started(*arguments):
    command = [*LAUNCH, *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    """Its exit code and the rest of its standard error."""
    errors = process.communicate(timeout=PATIENCE_S)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


def wait_for_line(process, text):
    for line in process.stderr:
        if text in line:
            return line
    raise AssertionError(f"the process ended without saying {text!r}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"
