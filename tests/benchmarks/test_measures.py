import json

import cv2
import numpy as np
import pytest

from benchmarks.clips import Clip
from benchmarks.peers import JPEG, X264_ULTRAFAST, match_quality, trial
from sparsecam.quality import psnr_db, ssim
from tests.clips import write_clip
from tests.processes import sparsecam
from tests.streams import walkers


def test_psnr_and_ssim_of_a_known_pair():
    dark, light = np.full((20, 20), 100, np.uint8), np.full((20, 20), 110, np.uint8)
    assert psnr_db(dark, light) == pytest.approx(28.13, abs=0.005)
    assert ssim(dark, light) == pytest.approx((22_000 + 6.5025) / (22_100 + 6.5025))


@pytest.mark.parametrize("peer", [JPEG, X264_ULTRAFAST], ids=lambda peer: peer.name)
def test_a_peer_matched_to_one_of_its_own_settings_gives_that_settings_bytes(peer):
    clip = Clip("walkers", walkers(5), 100_000)
    point = trial(peer, clip, 10, clip.psnr_db)
    assert match_quality(peer, clip, point.psnr_db, clip.psnr_db).bytes == pytest.approx(
        point.bytes
    )


def test_bench_prints_rows_in_the_documented_form(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", [frame.picture for frame in walkers(4, 320, 240)])
    names = ["bytes", "detect", "gain", "objects", "quality", "sensing", "stills"]
    only = ("--only=*learned-cr25*", "--only=*-ccn-rate0.3*", "--only=clip-csvideonet")
    options = ("--data", clip, "--plot", tmp_path / "plot.png", "--json", *only)
    rows = json.loads(sparsecam("bench", *names, *options).stdout)
    for name in ("plot", "plot-2", "plot-3", "plot-4", "plot-5"):
        assert cv2.imread(str(tmp_path / f"{name}.png")).std() > 0
    assert {row["name"] for row in rows} == set(names)
    assert all({"case", "unit", "backend", "hardware"} < row.keys() for row in rows)
    assert all(
        row["value"] > 0
        for row in rows
        if row["name"] != "gain" and "pre-and-post" not in row["case"]
    )

    scores = {row["case"]: row["value"] for row in rows if row["unit"] == "dB"}
    assert scores["clip-ccn-rate0.33-weighted"] > scores["clip-ccn-rate0.33-textbook"]
    assert scores["learned-cr25-csvideonet"] > scores["learned-cr25-cnn-alone"]
    assert scores["learned-cr25-snr60-csvideonet"] > scores["learned-cr25-snr20-csvideonet"]
