"""Restores stored recordings, here or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property

from cloud.cluster.connection import Cluster
from cloud.cluster.playback import ClusterPlayback
from cloud.decoders import Decoder, open_decoder
from cloud.options import DecoderOptions
from cloud.playback import ChunkWalk, Playback, Wait, frame_by_frame
from cloud.reconstruction import RestoredFrame
from cloud.store import Recording, StoreReader
from trt_engines.backend import Backend


class Player:
    """Belongs to the thread that made it."""

    def __init__(
        self, options: DecoderOptions, backend: Backend, scheduler: str | None = None
    ) -> None:
        self._options, self._backend, self._opened = options, backend, ExitStack()
        self._cluster = None
        if scheduler:
            self._cluster = self._opened.enter_context(
                closing(Cluster(scheduler, options, backend))
            )

    @cached_property
    def decoder(self) -> Decoder:
        """The one in this process, opened when it is first needed."""
        return self._opened.enter_context(closing(open_decoder(self._options, self._backend)))

    def play(
        self,
        store: StoreReader,
        recording: Recording,
        first_frame: int,
        end_frame: int | None = None,
    ) -> Iterator[RestoredFrame | Wait]:
        """Never waits for a chunk. See `ChunkWalk` for `end_frame`."""
        if self._cluster:
            walk = ChunkWalk(store, recording, first_frame, end_frame)
            return ClusterPlayback(walk, recording.hello, self._cluster, first_frame).frames()
        playback = Playback(
            store, recording, self.decoder, first_frame=first_frame, end_frame=end_frame
        )
        return (frame or Wait.for_chunks for frame in frame_by_frame(playback))

    def close(self) -> None:
        self._opened.close()
