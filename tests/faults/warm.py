"""Imported once by the fork server, so that each process starts with the codec loaded."""

import cloud.service
import edge.camera
import launch
from cloud.decoders import Decoder
from edge.options import EdgeOptions
from sparsecam.roundtrip import Stream
from tests.clips import moving_frames

LOADED = (cloud.service, edge.camera, launch)
for options in (EdgeOptions(), EdgeOptions(cr=16)):
    list(Stream(moving_frames(3), options, 100_000).restore(Decoder()))
