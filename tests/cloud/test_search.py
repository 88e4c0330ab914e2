import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloud.store import Query, StoreReader, StoreWriter
from protocol.detections import Detections
from tests.clips import moving_frames
from tests.streams import LABELS, recording, status_of, store_messages

START_US = 1_750_000_000_000_000
SCORES = (0, 0.3, 0.35, 0.351, 0.5, 0.74, 0.999, 1)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A reader, and all that it should hold, newest first."""
    folder, chance, everything = tmp_path_factory.mktemp("store"), random.Random(0), []
    for number, camera in enumerate(["gate", "yard", "gate"], 1):
        objects = [
            Detections(
                np.ones((3, 4), np.float32),
                np.array(chance.choices(SCORES, k=3), np.float32),
                tuple(chance.choices(LABELS, k=3)),
            )
            for _ in range(20)
        ]
        hello, *rest = recording(moving_frames(20, 16, 16), camera, objects.__getitem__)
        store_messages(folder, [replace(hello, started_us=START_US), *rest])
        everything += [
            (START_US + frame * 100_000, number, frame, place, camera, one["label"], one["score"])
            for frame, found in enumerate(objects)
            for place, one in enumerate(found.as_json())
        ]
    with StoreReader(folder) as store:
        yield store, sorted(everything, reverse=True)


times = st.integers(-1, 21).map(lambda frame: START_US + frame * 100_000)
queries = st.builds(
    Query,
    st.sampled_from([None, *LABELS, "' OR 1 --"]),
    st.sampled_from([None, "gate", "yard", "nowhere"]),
    st.just(0) | times,
    st.just(1 << 62) | times,
    st.sampled_from(SCORES),
)


@given(queries, st.integers(1, 30))
def test_the_pages_of_a_search_are_what_a_plain_filter_gives(filled, query, limit):
    store, everything = filled
    found = []
    while page := store.search(query, limit, found[-1].position if found else None):
        assert len(page) <= limit
        found += page
    assert [(*one.position, one.camera, one.label, one.score) for one in found] == [
        row
        for row in everything
        if query.since_us <= row[0] < query.until_us
        and query.camera in (None, row[4])
        and query.label in (None, row[5])
        and row[6] >= query.min_score
    ]


def test_a_corrected_clock_moves_the_detections_that_came_before(tmp_path):
    box = Detections(np.ones((1, 4), np.float32), np.ones(1, np.float32), ("car",))
    hello, chunk, _ = recording(moving_frames(1), objects=lambda _: box)
    hello = replace(hello, started_us=START_US)
    with StoreWriter(tmp_path) as writer, StoreReader(tmp_path) as store:
        writer.add(hello, [hello, chunk])
        assert store.recording(1).clock == "unchecked"
        writer.note(status_of(hello, elapsed_us=0))
        (found,) = store.search(Query(), 5)
        assert store.recording(1).clock == "corrected"
        assert found.at_us == store.recording(1).started_us > START_US
