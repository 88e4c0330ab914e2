import pytest

from tests.faults.rig import Rig


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    for process in rig.processes:
        process.kill()
