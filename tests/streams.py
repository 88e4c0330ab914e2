"""Recordings made in memory, for any test."""

from itertools import islice

import numpy as np

from cloud.store import StoreWriter
from edge.options import EdgeOptions
from edge.rate import plan_rate
from edge.sources import open_source
from protocol.chunks import ChunkEncoder
from protocol.detections import Detections
from protocol.messages import End
from protocol.pictures import Frame, Picture, PictureFormat
from sparsecam import DEMO_CLIP
from sparsecam.quality import psnr_db

LABELS = ("person", "car")


def one_box(box=(4, 5, 20, 30), label="person", score=0.75):
    return Detections(np.array([box], np.float32), np.array([score], np.float32), (label,))


def recording(frames, camera="gate", objects=None, **options):
    """The greeting, the chunks and the end marker."""
    plan = plan_rate(EdgeOptions(**options))
    hello = plan.hello(camera, 100_000, LABELS)
    encoder = ChunkEncoder(hello, plan.operator)
    chunks = []
    for index, frame in enumerate(frames):
        chunks += encoder.add(frame, objects(index) if objects else Detections(), plan.step)
    chunks += encoder.flush()
    return [hello, *chunks, End(hello.recording, len(chunks) + 1)]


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
