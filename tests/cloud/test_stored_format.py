"""`store_v1` holds generated pictures. Every version, on every machine, must read it alike."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cloud.store import StoreReader
from protocol.chunks import ChunkDecoder
from protocol.sensing.operators import operator_from_bytes
from tests.faults.rig import audit

DIGESTS = {"default": "0d4251ee032a079f", "cr": "332bfd0c8a566d39", "ccn": "bc17b6218aad1acb"}


def pinned_store(folder, with_index):
    ignored = shutil.ignore_patterns("" if with_index else "index.sqlite")
    return shutil.copytree(Path(__file__).with_name("store_v1"), folder / "s", ignore=ignored)


@pytest.mark.parametrize("with_index", [True, False])
@pytest.mark.parametrize("camera", DIGESTS)
def test_a_version_1_store_decodes_to_the_same_integers(tmp_path, camera, with_index):
    folder = pinned_store(tmp_path, with_index)
    digest, number, frames = hashlib.sha256(), 0, []
    with StoreReader(folder) as store:
        (recording,) = store.recordings(camera)
        decoder = ChunkDecoder(recording.hello, operator_from_bytes(recording.hello.operator))
        while entry := store.entry_after(recording, number):
            frames += decoder.decode(store.chunk(entry))
            number = entry.number
    for plane in (plane for frame in frames for plane in frame.planes):
        digest.update(plane.values.astype("<f4") if plane.pixels is None else plane.pixels)
    assert [frame.notes.time_us for frame in frames] == list(range(0, 700_000, 100_000))
    assert frames[-1].notes.detections.as_json() == [
        {"label": "person", "score": 0.75, "box": [4, 5, 20, 30]}
    ]
    assert digest.hexdigest()[:16] == DIGESTS[camera]


@pytest.mark.parametrize("with_index", [True, False])
def test_a_version_1_store_has_the_same_gaps_and_clock(tmp_path, with_index):
    folder = pinned_store(tmp_path, with_index)
    lost = {"dropped": 2, "spool_full": 7, "camera_outage": 0, "edge_died": 0}
    assert audit(folder, "gaps") == [(23, lost)]
    with StoreReader(folder) as store:
        assert store.recordings("gaps")[0].clock == "corrected"


@pytest.mark.soak
def test_a_processor_without_wide_vectors_decodes_it_alike(tmp_path):
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "same_integers"]
    assert subprocess.run(command, env=plain).returncode == 0
