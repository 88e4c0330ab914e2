"""The benchmarks that start processes."""

import json
import multiprocessing
import os
import signal
import time
from dataclasses import replace
from functools import partial

import cv2
import pytest

from benchmarks import children, session
from benchmarks.children import OutOfMemoryError, in_a_child
from benchmarks.sizes import Size
from protocol.errors import SparsecamError
from tests.benchmarks.test_jetson import ORIN_NANO, install
from tests.processes import sparsecam

STAGES = ("read", "detect", "encode", "spool", "store", "unpack", "decode", "mp4")


def test_stages_and_both_ends_give_rows_plots_and_the_answer(setup, board, capsys):
    install(board, ORIN_NANO)
    small = replace(setup, sizes=[Size.named("64x64")], cameras=[2], seconds=0.3)
    session.run(["stages", "edge", "cloud"], small, board / "out", as_json=True)

    printed, said = capsys.readouterr()
    assert json.loads(printed) == json.loads((board / "out/results.json").read_text())
    rows = {row["case"]: row for row in json.loads(printed)}
    for stage in STAGES:
        row = rows[f"64x64-{stage}"]
        assert row["value"] > 0 and 0 < row["p50_ms"] <= row["p99_ms"] and row["peak_mb"] > 50
    for case in ("64x64-x2", "64x64-video-x2", "64x64-stored-x2"):
        row = rows[case]
        assert (row["cameras"], row["power_mode"]) == (2, "MAXN_SUPER")
        if row["keeps_up"]:  # a busy machine may not
            assert row["frames"] == 16 and row["p50_ms"] > 0 and row["value"] <= 50
            assert row["joules_per_frame"] > 7 / 50
    assert rows["64x64-x2"]["backend"] == "onnxruntime"
    assert all(role in said for role in ("an edge", "reconstructs", "only stores"))
    for name in ("stages", "edge", "cloud"):
        assert cv2.imread(str(board / f"out/{name}.png")).std() > 0
    assert not multiprocessing.active_children()


def test_a_child_is_stopped_when_memory_runs_short(monkeypatch):
    spare = iter([1, 1, -1])
    monkeypatch.setattr(children, "spare_bytes", lambda: next(spare))
    with pytest.raises(OutOfMemoryError):
        in_a_child(partial(time.sleep, 600))
    assert not multiprocessing.active_children()


def test_a_childs_death_and_its_error_reach_the_parent(tmp_path):
    with pytest.raises(OutOfMemoryError):
        in_a_child(partial(signal.raise_signal, signal.SIGKILL))
    with pytest.raises(SparsecamError, match="absent: No such file"):
        in_a_child(partial(os.stat, tmp_path / "absent"))


@pytest.mark.soak
def test_pipeline_gives_all_its_cases():
    rows = json.loads(sparsecam("bench", "pipeline", "--seconds=0.5", "--json").stdout)
    assert [row["case"] for row in rows] == [
        *("720p", "720p-stored", "720p-paced-stored", "720p-paced-video"),
        *("720p-first-frame-stored", "720p-first-frame-video", "360p-stored-x50"),
    ]
    assert rows[0]["value"] > 0 and rows[-1]["cameras"] == 50
