from threading import Event

from cloud.options import DecoderName, DecoderOptions
from cloud.renderer import Observer, Renderer
from cloud.store import StoreWriter
from tests.clips import moving_frames, read_frames
from tests.streams import psnrs, recording, status_of, store_messages
from trt_engines.backend import Backend


class StopAt(Observer):
    """Stops the renderer at a frame, or else at the end of the recording."""

    def __init__(self, frame=None):
        self.stop, self.frame, self.videos = Event(), frame, None

    def frame_written(self, recording, frame):
        if frame.notes.index == self.frame:
            self.stop.set()

    def recording_finished(self, recording, videos):
        self.videos = videos
        self.stop.set()


def render(store, observer):
    options = DecoderOptions(DecoderName.linear)
    with Renderer(options, Backend.auto, observer, boxes=False, video_seconds=3) as renderer:
        renderer.run(store, observer.stop)
    return observer.videos


def test_a_restart_goes_on_where_the_videos_end_with_no_frame_twice(tmp_path):
    frames = moving_frames(80)
    store_messages(tmp_path, recording(frames))
    assert render(tmp_path, StopAt(40)) is None
    (tmp_path / "video" / ".sparsecam-killed.part").touch()
    videos = render(tmp_path, StopAt())

    assert sorted((tmp_path / "video").iterdir()) == videos
    assert len(read_frames(videos[0])) == 30
    pictures = [frame.picture for video in videos for frame in read_frames(video)]
    assert psnrs(frames, pictures).min() > 33


def test_a_recording_that_cannot_be_written_does_not_hold_up_the_next(tmp_path, caplog):
    gate, yard = (
        recording(moving_frames(count), name) for count, name in ((2, "gate"), (30, "yard"))
    )
    for messages in (gate, yard):
        store_messages(tmp_path, messages)
    (tmp_path / "video" / f"{gate[0].recording.hex()}-00000000-00000002.mp4").mkdir(parents=True)
    (video,) = render(tmp_path, StopAt())
    assert video.name.startswith(yard[0].recording.hex()) and len(read_frames(video)) == 30
    assert caplog.text.count("gate: the video of recording 1 waits for a retry") == 1


def test_a_live_recording_whose_start_went_to_another_store_gets_its_video(tmp_path):
    hello, *chunks, _ = recording(moving_frames(40), cr=25)
    with StoreWriter(tmp_path) as store:
        store.add(hello, [hello, *chunks[2:]])
        store.note(status_of(hello, settled=40))
    render(tmp_path, StopAt(15))
    assert [path.name.split("-")[1] for path in tmp_path.glob("video/*")] == ["00000010"]
