import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.codec import motion, transforms
from protocol.codec.motion import MARGIN, MAX_VECTOR
from protocol.codec.search import find_vectors
from protocol.codec.update import SPLIT, SPLITS
from protocol.sensing import shipped_learned

INSIDE = (slice(MARGIN, -MARGIN),) * 2


def texture(height, width):
    coarse = np.random.default_rng(0).integers(30, 225, (height // 8, width // 8), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def moved(reference, vector, halvings=0):
    cells = [(side - 2 * MARGIN) // (16 >> halvings) for side in reference.shape]
    result, marks = reference.copy(), np.zeros(64, np.bool_)
    motion.move_cells(result, np.full((*cells, 2), vector, np.int16), halvings, 32, marks)
    return np.ascontiguousarray(result[INSIDE])


@given(st.integers(-60, 60), st.integers(-60, 60), st.integers(0, 1))
def test_cells_move_as_opencv_would_move_them(x, y, halvings):
    reference, scale = texture(128, 160), 4 << halvings
    shift = np.float64([[1, 0, x / scale], [0, 1, y / scale]])
    expected = cv2.warpAffine(
        reference, shift, (160, 128), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    )
    assert np.abs(moved(reference, (x, y), halvings).astype(int) - expected[INSIDE]).max() <= 1


@given(
    st.integers(-MAX_VECTOR, MAX_VECTOR), st.integers(-MAX_VECTOR, MAX_VECTOR), st.integers(0, 1)
)
def test_no_vector_reads_outside_the_plane(x, y, halvings):
    memory = np.full((300, 96), 255, np.uint8)
    reference = memory[100:196]
    reference[:] = 7
    cells = np.full((2 << halvings, 2 << halvings, 2), (x, y), np.int16)
    motion.move_cells(reference, cells, halvings, 32, np.zeros(1, np.bool_))
    assert (reference == 7).all() and (memory[:100] == 255).all() and (memory[196:] == 255).all()


@pytest.mark.parametrize("vector", [(0, 0), (4, 0), (-6, 2), (13, -9)])
def test_the_search_finds_a_pan(vector):
    reference, earlier = texture(192, 224), np.zeros((8, 10, 2), np.int16)
    changed, steps = np.ones(20, np.bool_), np.full(20, 4, np.float32)
    vectors, _ = find_vectors(moved(reference, vector), reference, changed, 32, earlier, steps)
    assert np.abs(np.median(vectors, (0, 1)) - vector).max() <= 1


@pytest.mark.parametrize("halvings", range(SPLITS))
def test_the_integer_inverse_is_within_rounding_of_the_true_one(halvings):
    forms = transforms.of(shipped_learned())
    block_map, block = forms.operators[halvings].at(1024), texture(32, 32)
    levels = np.rint(block_map.sense(block[None] - np.float32(128)) / 3).astype(np.int16, order="C")
    reference = np.full((32 + 2 * MARGIN,) * 2, 128, np.uint8)
    plan = np.array([1024]), np.array([48], np.int32), np.array([SPLIT * halvings], np.uint8)
    transforms.add_levels(reference, levels, *plan, forms.integer_bases, forms.order)
    expected = block_map.invert(levels * np.float32(3))[0] + 128
    assert np.abs(reference[INSIDE] - expected).max() < 0.65
