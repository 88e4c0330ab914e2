"""The frames of excerpts: their notes alone, or their pictures too."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cloud.excerpts import Excerpt
from cloud.player import Player
from cloud.reconstruction import RestoredFrame
from cloud.store import StoreReader
from cloud.writers.detections import NotedFrame

POLL_S = 0.01


def noted_frames(store: StoreReader, excerpts: Sequence[Excerpt]) -> Iterator[NotedFrame]:
    for excerpt in excerpts:
        recording, frames = excerpt.recording, excerpt.frames
        for notes, form in store.notes_and_formats(recording, frames.stop, frames.start):
            yield NotedFrame(excerpt.shifted(notes), recording.started_us + notes.time_us, form)


def restored_frames(
    store: StoreReader, excerpts: Sequence[Excerpt], player: Player
) -> Iterator[RestoredFrame | None]:
    """Yields None while it waits for a cluster, so that the caller can stop."""
    for excerpt in excerpts:
        recording, frames = excerpt.recording, excerpt.frames
        # On to the recording's end, so that the last frames may look ahead as they always do.
        for frame in player.play(store, recording, frames.start, store.frame_count(recording)):
            if not isinstance(frame, RestoredFrame):
                time.sleep(POLL_S)
                yield None
            elif frame.notes.index < frames.stop:
                yield replace(frame, notes=excerpt.shifted(frame.notes))
            else:
                break
