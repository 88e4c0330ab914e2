"""Plays a stored recording through a cluster, with many runs under way at once."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from cloud.cluster.connection import Cluster
from cloud.cluster.job import Job
from cloud.playback import ChunkWalk, Wait
from cloud.reconstruction import RestoredFrame
from protocol.errors import ProtocolError
from protocol.messages import Chunk, Hello

log = logging.getLogger(__name__)

# Under the follower's patience with a silent camera, so that its last frames reach its video.
SEND_UNFINISHED_RUN_AFTER_S = 5.0


class ClusterPlayback:
    def __init__(self, walk: ChunkWalk, hello: Hello, cluster: Cluster, first_frame: int) -> None:
        self._walk, self._hello, self._cluster = walk, hello, cluster
        self._run: list[Chunk] = []
        self._jobs: deque[Any] = deque()
        self._next_frame = first_frame  # the first that is in no job
        self._arrived_at_s = time.monotonic()
        self._looks_ahead = hello.schedule.looks_ahead

    def frames(self) -> Iterator[RestoredFrame | Wait]:
        while self._jobs or not self._walk.finished:
            while len(self._jobs) < self._cluster.room() and self._walk.is_ready():
                self._take_chunk()
            idle_s = time.monotonic() - self._arrived_at_s
            if not self._jobs and not self._looks_ahead and idle_s > SEND_UNFINISHED_RUN_AFTER_S:
                self._submit(None)
            if self._jobs and self._jobs[0].done():
                yield from self._cluster.result(self._jobs.popleft())
            elif self._jobs or (self._run and idle_s <= SEND_UNFINISHED_RUN_AFTER_S):
                yield Wait.for_work
            elif not self._walk.finished:
                yield Wait.for_chunks

    def _take_chunk(self) -> None:
        self._arrived_at_s = time.monotonic()
        if (entry := self._walk.step()) is None:
            self._submit(None)
            return
        try:
            chunk = self._walk.read(entry)
        except ProtocolError as error:
            self._walk.mark_damaged(entry)
            log.warning(
                "%s: frames from %d are lost: %s", self._hello.camera, entry.first_frame, error
            )
            return
        if chunk.format is not None:
            self._submit(chunk)
            self._run = [chunk]
        elif self._run and self._run[-1].end_frame == chunk.first_frame:
            self._run.append(chunk)

    def _submit(self, next_key: Chunk | None) -> None:
        if not self._run or (end_frame := self._run[-1].end_frame) <= self._next_frame:
            return
        ahead = [next_key] if next_key and self._looks_ahead else []
        frames = range(max(self._next_frame, self._run[0].first_frame), end_frame)
        job = Job(self._cluster.decoding, self._hello, (*self._run, *ahead), frames)
        self._jobs.append(self._cluster.submit(job))
        self._next_frame = end_frame
