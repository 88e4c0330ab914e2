import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.codec import motion
from protocol.codec.motion import MARGIN, MAX_VECTOR
from protocol.codec.search import find_vectors
from protocol.sensing.maps import to_blocks

INSIDE = (slice(MARGIN, -MARGIN),) * 2


def texture(height, width):
    coarse = np.random.default_rng(0).integers(30, 225, (height // 8, width // 8), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def moved(reference, vector, halvings=0):
    cells = [(side - 2 * MARGIN) // (16 >> halvings) for side in reference.shape]
    result, marks = reference.copy(), np.zeros(64, np.bool_)
    motion.move_cells(result, np.full((*cells, 2), vector, np.int16), halvings, marks, 0)
    return np.ascontiguousarray(result[INSIDE])


@given(st.integers(-60, 60), st.integers(-60, 60), st.integers(0, 1))
def test_cells_move_as_opencv_would_move_them(x, y, halvings):
    reference, scale = texture(128, 160), 4 << halvings
    shift = np.float64([[1, 0, x / scale], [0, 1, y / scale]])
    expected = cv2.warpAffine(
        reference, shift, (160, 128), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    )
    errors = np.abs(moved(reference, (x, y), halvings).astype(int) - expected[INSIDE])
    assert errors.max() <= 2 and errors.mean() < 0.4  # we round after each of the two passes


@given(
    st.integers(-MAX_VECTOR, MAX_VECTOR), st.integers(-MAX_VECTOR, MAX_VECTOR), st.integers(0, 1)
)
def test_no_vector_reads_outside_the_plane(x, y, halvings):
    memory = np.full((300, 96), 255, np.uint8)
    reference = memory[100:196]
    reference[:] = 7
    cells = np.full((2 << halvings, 2 << halvings, 2), (x, y), np.int16)
    motion.move_cells(reference, cells, halvings, np.zeros(1, np.bool_), 0)
    assert (reference == 7).all() and (memory[:100] == 255).all() and (memory[196:] == 255).all()


@pytest.mark.parametrize("vector", [(0, 0), (4, 0), (-6, 2), (13, -9)])
def test_the_search_finds_a_pan(vector):
    reference, earlier = texture(192, 224), np.zeros((8, 10, 2), np.int16)
    changed, steps = np.ones(20, np.bool_), np.full(20, 4, np.float32)
    source, vectors = to_blocks(moved(reference, vector), 32), earlier.copy()
    find_vectors(source, reference, changed, earlier, steps, vectors)
    assert np.abs(np.median(vectors, (0, 1)) - vector).max() <= 1


def test_a_change_of_brightness_is_not_taken_for_motion():
    ramp = np.add.outer(np.zeros(128, np.uint8), np.arange(40, 200, dtype=np.uint8))
    earlier, vectors = np.zeros((2, 4, 6, 2), np.int16)
    changed, steps = np.ones(6, np.bool_), np.full(6, 16, np.float32)
    find_vectors(to_blocks(ramp[INSIDE] + 5, 32), ramp, changed, earlier, steps, vectors)
    assert not vectors.any()
