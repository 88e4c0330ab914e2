"""Recordings made in memory, for any test."""

from dataclasses import replace
from itertools import islice

import numpy as np

from cloud.store import StoreWriter
from edge.options import EdgeOptions
from edge.sources import open_source
from protocol.detections import Detections
from protocol.messages import Status
from protocol.pictures import Frame, Picture, PictureFormat
from sparsecam import DEMO_CLIP
from sparsecam.quality import psnr_db
from sparsecam.roundtrip import Stream

LABELS = ("person", "car")


def one_box(box=(4, 5, 20, 30), label="person", score=0.75):
    return Detections(np.array([box], np.float32), np.array([score], np.float32), (label,))


def recording(frames, camera="gate", objects=None, **options):
    """The greeting, the chunks and the end marker."""
    found = [objects(index) for index in range(len(frames))] if objects else None
    stream = Stream(frames, EdgeOptions(camera, **options), 100_000, found, LABELS)
    return [stream.hello, *stream.chunks, stream.end]


def status_of(hello, **fields):
    status = Status(hello.recording, hello.camera, False, "streaming", None, None, 0, 0, 0, 0)
    return replace(status, **fields)


def store_messages(folder, messages):
    with StoreWriter(folder) as writer:
        writer.add(messages[0], messages)
    return folder


def walkers(count, width=160, height=128, gray=False):
    """A part of the demo clip that people cross."""
    form, frames = PictureFormat(width, height, gray=gray), []
    with open_source(str(DEMO_CLIP)) as source:
        for frame in islice(source, count):
            planes = tuple(
                plane[len(plane) // 4 :, plane.shape[1] // 2 :][:rows, :columns].copy()
                for plane, (rows, columns) in zip(
                    frame.picture.planes, form.plane_shapes, strict=False
                )
            )
            frames.append(Frame(Picture(form, planes), frame.time_us))
    return frames


def psnrs(frames, pictures, plane=0):
    pairs = zip(frames, pictures, strict=True)
    return np.array([psnr_db(f.picture.planes[plane], p.planes[plane]) for f, p in pairs])
