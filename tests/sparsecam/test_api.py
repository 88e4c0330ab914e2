import re
import subprocess
import sys
import tracemalloc
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import sparsecam
from cloud.reconstruction import Reconstruction
from sparsecam.blas import one_blas_thread
from sparsecam.quality import psnr_db
from tests.clips import moving_frames
from tests.streams import one_box, recording, store_messages

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch, capsys):
    store_messages(
        tmp_path / "demo-store", recording(moving_frames(5), objects=lambda _: one_box())
    )
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert psnr_db(names["frames"].reshape(11, -1), names["restored"].reshape(11, -1)) > 24
    assert names["people"] == 5
    assert re.findall(r"^\d [\d.]+", capsys.readouterr().out, re.MULTILINE) == ["0 0.0", "1 0.1"]


def test_rgb_comes_back_as_rgb():
    frames = sparsecam.read_frames(sparsecam.DEMO_CLIP, 2)[:, 100:165, 300:401]
    restored = sparsecam.reconstruct(sparsecam.sense(frames, quality=80), "linear")
    assert restored.shape == frames.shape
    assert np.abs(restored.astype(int) - frames).mean() < 2


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.zeros((2, 8, 8)), {}, "uint8, .* not float64"),
        (np.zeros((8, 8), np.uint8), {}, r"as \[picture\]"),
        (np.zeros((8, 8, 3), np.uint8), {}, r"as \[picture\]"),
        (np.zeros((2, 8, 8, 4), np.uint8), {}, r"not uint8 \(8, 8, 4\)"),
        ([], {}, "no frame"),
        ([], {"quality": 0}, "from 1 to 100"),
        ([], {"sensing": "dct"}, "not one of .*learned"),
    ],
)
def test_a_mistake_is_named(frames, options, message):
    with pytest.raises(sparsecam.SparsecamError, match=message):
        sparsecam.sense(frames, **options)


def test_the_command_line_loads_without_numpy():
    code = "import launch, sys; assert 'numpy' not in sys.modules"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=DOCS.parent, check=False).returncode == 0
    )


def test_a_reused_buffer_gives_each_frame_its_own_pixels():
    def frames(buffer):
        for level in (10, 200):
            buffer.fill(level)
            yield buffer

    stream = sparsecam.sense(frames(np.zeros((8, 8), np.uint8)))
    assert sparsecam.reconstruct(stream, "linear")[:, 0, 0].tolist() == [10, 200]


def test_decoding_takes_one_blas_thread_and_leaves_the_caller_its_own(tmp_path, monkeypatch):
    blas, inside, add = ThreadpoolController().select(user_api="blas"), [], Reconstruction.add

    def threads():
        return [library["num_threads"] for library in blas.info()]

    monkeypatch.setattr(Reconstruction, "add", lambda *a: inside.append(min(threads())) or add(*a))
    store = sparsecam.Store(store_messages(tmp_path, recording(moving_frames(3))))
    with blas.limit(limits=3):
        callers = threads()
        assert [threads() for _ in store.frames(decoder="linear")] == [callers] * 3
        with one_blas_thread:  # as if another thread were decoding
            sparsecam.reconstruct(sparsecam.sense(np.zeros((1, 8, 8), np.uint8)), "linear")
            assert min(threads()) == 1
        assert threads() == callers
    assert inside == [1] * 4


def test_sensing_holds_no_frames_and_reconstruction_holds_them_once():
    def peak_bytes(work):
        tracemalloc.start()
        try:
            return work(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    still, count = np.zeros((240, 320), np.uint8), 200
    sparsecam.reconstruct(sparsecam.sense([still] * 2), "linear")  # loads the codec
    stream, sensing = peak_bytes(lambda: sparsecam.sense(repeat(still, count)))
    frames, reconstructing = peak_bytes(lambda: sparsecam.reconstruct(stream, "linear"))
    assert frames.shape == (count, 240, 320) and frames.flags.writeable
    assert sensing < 0.5 * frames.nbytes and reconstructing < 1.6 * frames.nbytes
