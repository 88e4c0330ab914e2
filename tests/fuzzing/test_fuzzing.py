"""Inputs that once broke a parser are kept in `finds`, named after their target."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzzing.targets import TARGETS, seeds

FINDS = Path(__file__).with_name("finds")


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_their_mutations_and_old_finds_raise_nothing_unexpected(name):
    target, chance = TARGETS[name], random.Random(0)
    inputs = seeds(target) + [path.read_bytes() for path in FINDS.glob(f"{name}-*")]
    for seed in chance.choices([seed for seed in inputs if seed], k=15):
        mutated = bytearray(seed)
        mutated[chance.randrange(len(seed))] = chance.randrange(256)
        inputs.append(bytes(mutated))
    assert [target(data) for data in inputs] == [None] * len(inputs)


@pytest.mark.soak
@pytest.mark.parametrize("name", TARGETS)
def test_atheris_finds_nothing(name, tmp_path):
    FINDS.mkdir(exist_ok=True)
    limits = ["-max_total_time=45", "-timeout=60", "-rss_limit_mb=3000", "-seed=1"]
    command = [sys.executable, "-m", "tests.fuzzing.fuzz", name, tmp_path, *limits]
    # A kernel that strays outside an array then raises.
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path.parent / "jit")}
    done = subprocess.run(
        [*command, f"-artifact_prefix={FINDS}/{name}-"],
        cwd=FINDS.parents[2],
        env=os.environ | checked | {"TMPDIR": str(tmp_path.parent)},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1500:]
    print(name, done.stderr.splitlines()[-1])
