"""Which frames of which recordings an export takes, and where each lands in it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import datetime

from cloud.store import Recording, StoreReader
from protocol.chunks import FrameNotes
from protocol.errors import SparsecamError

When = str | float | datetime
_OFFSET = re.compile(r"\d{1,7}(\.\d+)?")  # eight digits may be a date, like 20270102


@dataclass(frozen=True)
class Moment:
    """Microseconds since 1970 if `dated`; otherwise into the recordings, laid end to end."""

    us: int
    dated: bool

    @classmethod
    def of(cls, value: When) -> Moment:
        """A date without a zone is local time. 14:30 is refused: it may be a time or an offset."""
        text = str(value).strip()
        if _OFFSET.fullmatch(text):
            return cls(round(float(text) * 1e6), dated=False)
        try:
            # Python 3.10 does not know the Z.
            date = datetime.fromisoformat(re.sub("Z$", "+00:00", text))
            return cls(round(date.timestamp() * 1e6), dated=True)
        except (ValueError, OverflowError) as error:
            raise SparsecamError(
                "a time is seconds into the recordings, like 90, or a date and time, like "
                f"2027-01-02T14:30 or 2027-01-02T13:30Z; not {text!r}"
            ) from error


@dataclass(frozen=True)
class Excerpt:
    recording: Recording
    frames: range
    frame_shift: int
    time_shift_us: int

    def shifted(self, notes: FrameNotes) -> FrameNotes:
        index, time_us = notes.index + self.frame_shift, notes.time_us + self.time_shift_us
        return replace(notes, index=index, time_us=time_us)


def _recordings(store: StoreReader, camera: str | None, nth: int | None) -> list[Recording]:
    cameras = store.cameras()
    if not cameras:
        raise SparsecamError(f"the store {store.folder} holds no recordings")
    if camera is None and len(cameras) == 1:
        camera = cameras[0]
    if camera not in cameras:
        raise SparsecamError(f"choose one of the store's cameras with --camera: {cameras}")
    recordings = store.recordings(camera)
    if nth is not None and nth > len(recordings):
        raise SparsecamError(f"{camera!r} has recordings 1 to {len(recordings)}, and no {nth}")
    return recordings if nth is None else [recordings[nth - 1]]


def _first_from(store: StoreReader, recording: Recording, time_us: int) -> tuple[int, int]:
    """The number and time of the first frame at or after that time, or else of the end."""
    if time_us <= 0:
        return 0, 0
    end = store.frame_count(recording), store.duration_us(recording)
    if time_us >= end[1]:
        return end
    key = store.key_entry_at(recording, time_us)
    notes = store.notes(recording, end[0], key.first_frame if key else 0)
    return next(((n.index, n.time_us) for n in notes if n.time_us >= time_us), end)


def choose_excerpts(
    store: StoreReader,
    camera: str | None = None,
    nth: int | None = None,
    since: When | None = None,
    until: When | None = None,
) -> list[Excerpt]:
    """Numbers and times start at 0, and run on from one excerpt to the next."""
    start = Moment(0, dated=False) if since is None else Moment.of(since)
    stop = Moment(1 << 62, dated=False) if until is None else Moment.of(until)
    recordings = _recordings(store, camera, nth)
    excerpts, before_us, next_frame, next_us = [], 0, 0, 0
    for recording in recordings:
        (first, first_us), (end, end_us) = (
            _first_from(store, recording, at.us - (recording.started_us if at.dated else before_us))
            for at in (start, stop)
        )
        if first < end:
            frames = range(first, end)
            excerpts.append(Excerpt(recording, frames, next_frame - first, next_us - first_us))
            next_frame, next_us = next_frame + len(frames), next_us + end_us - first_us
        before_us += store.duration_us(recording)
    if not excerpts and (since, until) != (None, None):
        began = datetime.fromtimestamp(recordings[0].started_us / 1e6).astimezone()
        raise SparsecamError(
            f"no frame lies in that range: the recordings begin at "
            f"{began.isoformat(timespec='seconds')} and hold {before_us / 1e6:.1f} s"
        )
    return excerpts
