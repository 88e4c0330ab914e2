from threading import Event

from cloud.options import DecoderName, DecoderOptions
from cloud.renderer import Observer, Renderer
from tests.clips import moving_frames, read_frames
from tests.streams import psnrs, recording, store_messages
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
    Renderer(options, Backend.auto, observer, boxes=False, video_seconds=3).run(
        store, observer.stop
    )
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
