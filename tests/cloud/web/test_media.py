from contextlib import closing
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloud.decoders import open_decoder
from cloud.options import DecoderName, DecoderOptions
from cloud.playback import Playback, frame_by_frame
from cloud.store import StoreReader, StoreWriter
from cloud.web.stills import thumbnail_jpeg
from protocol.colour import to_rgb
from tests.clips import moving_frames, moving_pictures
from tests.cloud.web.sites import ODD_NAME, home, lumas, render, served, walk
from tests.streams import store_messages
from trt_engines.backend import Backend

SOURCE = [frame.picture.planes[0] for frame in moving_frames(64)]  # then it repeats


def rgb(image):
    return cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def frames_in(answer):
    """The source frames that a clip shows. Boxes on them would fail it."""
    assert answer.headers["content-type"] == "video/mp4", answer.text
    errors = np.array([[((a - b) ** 2).mean() for b in SOURCE] for a in lumas(answer.content)])
    assert errors.min(axis=1).max() < 100
    return errors.argmin(axis=1).tolist()


def shown(frames):
    return [frame % len(SOURCE) for frame in frames]


def parts(api, messages):
    offset = 0
    while (answer := api.get(f"{home(messages)}/part", params={"offset": offset})).is_success:
        yield answer.json()
        offset = answer.json()["end"]


@pytest.mark.parametrize("boxes", [None, False, True])
def test_the_parts_show_each_frame_once_and_never_with_boxes(tmp_path, boxes):
    store_messages(tmp_path, walk())
    if boxes is not None:
        render(tmp_path, boxes, seconds=5)
    with served(tmp_path) as api:
        found = list(parts(api, walk()))
        assert [n for part in found for n in frames_in(api.get(part["video"]))] == shown(range(130))
        assert {part["stored"] for part in found} == {boxes is False}
        whole, some = (
            api.get(found[0]["video"], headers=headers) for headers in ({}, {"range": "bytes=9-99"})
        )
    assert (some.status_code, some.content) == (206, whole.content[9:100])
    assert whole.content.index(b"moov") < whole.content.index(b"mdat")


def test_a_clip_copies_stored_video_and_reconstructs_what_is_broken(tmp_path):
    render(store_messages(tmp_path, messages := walk(ODD_NAME)), seconds=5)
    with served(tmp_path) as api:
        clip = api.get(f"{home(messages)}/clip.mp4?start=4.45&end=10.2")
        assert frames_in(clip) == shown(range(45, 102))
        assert api.get("/api/status").json()["backend"] is None
        assert unquote(clip.headers["content-disposition"]).endswith(
            "img-src-x-café-20250615T150644Z.mp4"
        )
        sorted(tmp_path.glob("video/*.mp4"))[1].write_bytes(b"broken")
        assert frames_in(api.get(f"{home(messages)}/clip.mp4?start=4")) == shown(range(40, 130))
        assert api.get("/api/status").json()["backend"] == "numpy"
        plain, boxed = (
            lumas(api.get(f"{home(messages)}/clip.mp4?end=0.1&boxes={b}").content)[0] for b in "01"
        )
    assert np.abs(plain - boxed).max() > 80


def test_a_clip_steps_over_a_hole_until_that_is_filled(tmp_path, monkeypatch):
    hello, *chunks, _ = messages = walk()
    path = f"{home(messages)}/clip.mp4?start=2&end=7"
    with StoreWriter(tmp_path) as writer, served(tmp_path) as api:
        writer.add(hello, [hello, *chunks[:10], *chunks[11:]])
        assert frames_in(api.get(path)) == shown([*range(20, 30), *range(60, 70)])
        assert api.get(f"{home(messages)}/part?offset=4").json()["start"] == 6
        assert api.get(f"{home(messages)}/frames/40.png").status_code == 404
        writer.add(hello, [chunks[10]])
        assert frames_in(api.get(path)) == shown(range(20, 70))
        monkeypatch.setattr("cloud.web.routes.media.MAX_CLIP_FRAMES", 40)
        assert "40 frames at most" in api.get(path).text


@pytest.mark.parametrize("name", ["csvideonet", "omp", "linear"])
def test_a_still_is_what_the_decoder_gives_in_a_whole_pass(tmp_path, name):
    store_messages(tmp_path, messages := walk(count=22, cr=25))
    options = DecoderOptions(DecoderName(name))
    with StoreReader(tmp_path) as store, closing(open_decoder(options, Backend.onnxruntime)) as one:
        expected = list(frame_by_frame(Playback(store, store.recording(1), one)))[17].picture
    with served(tmp_path) as api:
        still = api.get(f"{home(messages)}/frames/17.png?decoder={name}")
        assert not api.get(f"{home(messages)}/part").json()["omp_is_linear"]
    np.testing.assert_array_equal(rgb(still.content), to_rgb(expected))


def test_without_room_for_a_clip_it_says_so_and_stills_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with served(store_messages(tmp_path, walk())) as api:
        assert api.get(f"{home(walk())}/clip.mp4").status_code == 503
        found = api.get("/api/detections").json()["detections"][0]
        assert rgb(api.get(found["thumbnail"]).content).shape == (240, 320, 3)


@given(
    st.integers(1, 400), st.integers(1, 400), st.lists(st.floats(0, 500), min_size=4, max_size=4)
)
def test_any_box_on_any_picture_has_a_thumbnail(width, height, box):
    (picture,) = moving_pictures(1, width, height, pixel_aspect=(1 + width % 2, 1))
    rows, columns, _ = rgb(thumbnail_jpeg(picture, box)).shape
    assert (rows <= 240 and columns in (319, 320)) or (columns <= 320 and rows in (239, 240))
