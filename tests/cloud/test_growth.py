"""Work that must not grow with the store, counted in steps of SQLite's virtual machine."""

import os
import shutil
import tracemalloc
from dataclasses import replace
from itertools import count

import pytest

from cloud.check import check_store
from cloud.excerpts import choose_excerpts
from cloud.export import Export
from cloud.store import Query, Retention, StoreReader, StoreWriter, videos, writer
from cloud.store.gaps import Total
from cloud.store.overview import totals
from cloud.store.progress import Progress
from cloud.store.tail import Tail
from protocol.messages import FIRST_LOSS_NUMBER, Loss
from tests.clips import moving_frames
from tests.streams import one_box, recording, store_messages

HELLO, KEY, END = recording(moving_frames(2, 16, 16), objects=lambda _: one_box())


def group(number):
    """Two frames of the long recording, each pair a segment. It loses every fourth pair."""
    first = 2 * number
    if number % 4 == 3:
        return Loss(HELLO.recording, FIRST_LOSS_NUMBER + number, first, first + 2, "spool_full")
    times = (first * 100_000, 100_000)
    return replace(KEY, number=number + 1, first_frame=first, time_steps_us=times)


def build(folder, size):
    """A long recording with its videos, and as many other cameras with a short one each."""
    with StoreWriter(folder) as store:
        store._db.execute("PRAGMA synchronous = OFF")
        store.add(HELLO, [group(number) for number in range(size)])
        videos.folder(folder).mkdir()
        for number in range(size):
            videos.path_of(folder, HELLO.recording, 2 * number, 2 * number + 2, False).touch()
            hello = replace(HELLO, recording=b"%08d" % number, camera=f"other {number}")
            store.add(hello, [replace(each, recording=hello.recording) for each in (KEY, END)])
        videos.adopt_unlisted(store._db, folder)
    return folder


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "SEGMENT_FULL_BYTES", 1)
        patch.setattr(os, "fsync", lambda _: None)
        return [build(tmp_path_factory.mktemp("store"), size) for size in (24, 240)]


def steps(db, work):
    taken = count()
    db.set_progress_handler(lambda: next(taken) < 0, 1)
    work()
    db.set_progress_handler(None, 1)
    return next(taken)


def last_video(store, long):
    (video,) = store.videos(long, Progress(store).frames_done(long) - 1)
    return video


READS = {
    "search": lambda store, _: store.search(Query(), 5)[4],
    "search of a camera": lambda store, _: store.search(Query(camera="gate"), 5)[4],
    "events": lambda store, _: Tail(store.db, Query()).read(store.db),
    "live view": lambda store, long: Progress(store).unended(["gate"])[long.id],
    "renderer": lambda store, long: Progress(store).unrendered([], [2])[3],
    "last video": last_video,
    "early gaps": lambda store, long: store.gaps(long, 0, 1_000_000)[0],
}


@pytest.mark.parametrize("read", READS)
def test_a_read_takes_no_more_in_a_store_ten_times_the_size(stores, read):
    def cost(folder):
        with StoreReader(folder) as store:
            return steps(store.db, lambda: READS[read](store, store.recording(1)))

    small, large = map(cost, stores)
    assert large < (3 if read == "early gaps" else 1.2) * small  # those look a group ahead


def test_a_short_export_looks_only_at_its_own_gaps(stores):
    with StoreReader(stores[1]) as store:
        short, whole = (choose_excerpts(store, "gate", until=until) for until in (1, None))
        assert Export(store, short, lambda: None).gaps == {"spool_full": Total(1, 2)}
        few, all_ = (steps(store.db, lambda e=e: Export(store, e, int)) for e in (short, whole))
    assert few < all_ / 3


def checked(folder):
    def trace_afresh():  # so that only what follows the last chunk counts
        tracemalloc.stop()
        tracemalloc.start()

    return check_store(folder, on_chunk=trace_afresh).findings[0]


def exported(folder):
    with StoreReader(folder) as store:
        tracemalloc.start()
        return Export(store, choose_excerpts(store), lambda: None)


@pytest.mark.parametrize("work", [checked, exported])
def test_the_gaps_of_an_edge_that_drops_frames_all_along_are_not_held(tmp_path, work):
    chunks = (
        replace(KEY, number=n + 1, first_frame=3 * n, time_steps_us=(2 * n, 1), missed=(0, 1))
        for n in range(1000)
    )
    try:
        done = work(store_messages(tmp_path, [HELLO, *chunks]))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert done.gaps == {"dropped": Total(1, 1000)}
    assert peak_bytes < 100_000


def test_recordings_share_their_operator_and_classes(stores):
    with StoreReader(stores[0]) as store:
        first, second = (store.recording(number).hello for number in (1, 2))
    assert first == HELLO and first.operator is second.operator and first.labels is second.labels


def test_retention_takes_no_more_in_a_store_ten_times_the_size_and_keeps_its_sums(stores, tmp_path):
    stores = [shutil.copytree(folder, tmp_path / folder.name) for folder in stores]

    def cost(folder):
        with StoreWriter(folder, Retention(max_bytes=1)) as store:
            return steps(store._db, store.expire)

    small, large = map(cost, stores)
    assert large < 1.2 * small
    on_disk = sum(path.stat().st_size for path in stores[1].glob("segments/*"))
    with StoreReader(stores[1]) as store:
        assert totals(store.db)[0] == on_disk
