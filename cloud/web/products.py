"""What workshops make. Each is a generator that takes one step a frame."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import partial

from fastapi import HTTPException

from cloud.options import DecoderName
from cloud.store import Recording, StoreReader
from cloud.web.footage import Footage
from cloud.web.stills import png
from cloud.web.workshop import Steps, Tools
from cloud.writers import Mp4Writer
from cloud.writers.files import staged
from protocol.pictures import Picture


def undecodable() -> HTTPException:
    return HTTPException(404, "there is no frame here that can be decoded")


def clip(
    tools: Tools, recording: Recording, frames: range, decoder: DecoderName, boxes: bool
) -> Steps:
    path, written = tools.new_path(), 0.0
    with (
        StoreReader(tools.folder) as store,
        Mp4Writer(path, recording.hello.frame_interval_us) as writer,
    ):
        footage = Footage(store, recording)
        for frame in footage.pictures(frames.start, frames.stop, partial(tools.decoder, decoder)):
            if frame:
                writer.write(frame.frame(boxes))
                written = (frame.notes.index + 1 - frames.start) / len(frames)
            yield written
    if not written:
        raise undecodable()
    return path


def preview(
    tools: Tools, recording: Recording, index: int, encode: Callable[[Picture], bytes]
) -> Steps:
    """A frame by the quickest way."""
    with StoreReader(tools.folder) as store:
        linear = partial(tools.decoder, DecoderName.linear)
        for frame in Footage(store, recording).pictures(index, index + 1, linear):
            if frame:
                return encode(frame.picture)
            yield 0
    raise undecodable()


def exact_still(tools: Tools, recording: Recording, index: int, decoder: DecoderName) -> Steps:
    """A frame just as that decoder gives it."""
    picture = yield from _reconstructed(tools, recording, index, decoder)
    with staged(path := tools.new_path(), durable=False) as file:
        file.write_bytes(png(picture))
    return path


def _reconstructed(
    tools: Tools, recording: Recording, index: int, decoder: DecoderName
) -> Generator[float, None, Picture]:
    with StoreReader(tools.folder) as store:
        frames = Footage(store, recording).reconstructed(index, index + 1, tools.decoder(decoder))
        for done, frame in enumerate(frames, 1):
            if frame.notes.index == index:
                return frame.picture
            yield done / (done + index - frame.notes.index)
    raise undecodable()
