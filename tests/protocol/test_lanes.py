import subprocess
import sys

KERNEL = """
from helper import FACTOR
from protocol.lanes import kernel

@kernel
def scaled(number):
    return FACTOR * number

print(scaled(7), len(scaled.stats.cache_hits))
"""


def test_a_kernel_is_cached_until_a_file_beside_it_changes(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    printed = []
    for factor in (2, 2, 30):
        (tmp_path / "helper.py").write_text(f"FACTOR = {factor}")
        printed.append(subprocess.check_output([sys.executable, tmp_path / "main.py"], text=True))
    assert printed == ["14 0\n", "14 1\n", "210 0\n"]
