import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol import bases
from protocol.codec import transforms
from protocol.codec.corrections import correct_picture
from protocol.codec.layout import Layout, Schedule
from protocol.codec.motion import MARGIN
from protocol.codec.residuals import measure_residuals
from protocol.codec.sensors import new_sensor
from protocol.codec.update import RESTARTED, SPLIT, SPLITS, Steps
from protocol.errors import SparsecamError
from protocol.pictures import Picture, PictureFormat
from protocol.sensing import shipped_learned
from protocol.sensing.maps import to_blocks
from protocol.sensing.operators import Learned

INSIDE = (slice(MARGIN, -MARGIN),) * 2
SHUFFLED = np.random.default_rng(0).permutation(1024)
OPERATORS = [shipped_learned(), Learned.of(bases.dct_1d(32)[SHUFFLED[SHUFFLED < 32]], SHUFFLED)]


def true_basis(operator, halvings):
    """Row `r` of a split form is frequency `r // parts` of part `r % parts`."""
    if halvings == 0:
        return operator.basis.astype(float)
    parts = 2 ** int(halvings)
    cosines, places = bases.dct_1d(32 // parts), np.eye(parts)
    return np.array([np.kron(places[r % parts], cosines[r // parts]) for r in range(32)])


def framed(block):
    return np.pad(block.astype(np.uint8), MARGIN, constant_values=7)


def blocks(kind, rng):
    """A block and the one before it. Some are as far apart as blocks can be."""
    new, old = rng.integers(0, 256, (2, 32, 32))
    if kind in (8, 16):  # a change in one corner calls for a split
        new = np.where(np.indices((32, 32)).max(0) < kind, new, old)
    if kind == "opposite":
        new = np.full((32, 32), rng.choice([0, 255]))
        old = 255 - new
    return new, old


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_integer_transform_is_within_rounding_of_the_true_one(operator):
    forms, rng, seen = transforms.of(operator), np.random.default_rng(0), set()
    for kind in ["noise", "opposite", 8, 16] * 5:
        new, old = blocks(kind, rng)
        changes, modes = np.empty(1024, np.int16), np.empty(1, np.uint8)
        idle_errors, energies = np.empty((2, 1), np.float32)
        plan = 0, 1, np.array([0]), 0, np.float32([16]), np.array([True]), forms.matrices
        outputs = changes, np.zeros(2, int), modes, idle_errors, energies
        measure_residuals(new[None].astype(np.uint8), framed(old), *plan, *outputs)

        halvings = modes[0] // SPLIT
        residual = new - (np.floor(old.mean() + 0.5) if modes[0] & RESTARTED else old)
        basis = true_basis(operator, halvings)
        expected = (basis @ residual @ basis.T).ravel()
        found = changes[forms.places[halvings]] * transforms.MEASUREMENT_UNIT
        rounding = 0.15 + transforms.MEASUREMENT_UNIT / 2 + 3e-4 * np.abs(expected).max()
        np.testing.assert_allclose(found, expected[operator.order], rtol=0, atol=rounding)
        assert idle_errors[0] == pytest.approx(np.square(new - old).sum())
        assert energies[0] == pytest.approx(np.square(residual).sum())
        seen.add(int(modes[0]))
    assert seen >= {0, RESTARTED, SPLIT, 2 * SPLIT}


@given(
    st.sampled_from(OPERATORS),
    st.integers(0, SPLITS - 1),
    st.sampled_from([1, 38, 1024]),
    st.sampled_from(["noise", "opposite", 8]),
    st.integers(0, 9),
)
def test_the_integer_inverse_is_within_rounding_of_the_true_one(
    operator, halvings, count, kind, seed
):
    forms, (new, old) = transforms.of(operator), blocks(kind, np.random.default_rng(seed))
    basis, sent = true_basis(operator, halvings), operator.order[:count]
    levels = np.rint((basis @ (new - old) @ basis.T).ravel()[sent] / 3).astype(np.int16)
    reference, measured = framed(old), np.zeros(1024)
    plan = np.uint8([1]), np.uint8([SPLIT * halvings]), np.array([0, count]), Steps(48, 1)
    assert correct_picture(reference, 0, 1, levels, *plan, forms.matrices, forms.places) == count

    measured[sent] = levels * 3
    expected = (old + basis.T @ measured.reshape(32, 32) @ basis).clip(0, 255)
    assert np.abs(reference[INSIDE] - expected).max() < 0.95
    np.testing.assert_array_equal(reference, np.pad(reference[INSIDE], MARGIN, "edge"))


def test_a_learned_operator_that_the_codec_cannot_take_is_refused():
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 32)))[0]
    with pytest.raises(SparsecamError, match="not a valid learned operator"):
        Learned.of(turned, np.arange(1024))
    small = Learned.of(bases.dct_1d(16), np.arange(256))
    with pytest.raises(SparsecamError, match="needs blocks of 32"):
        Layout(PictureFormat(64, 64), small, Schedule.by_change(small))


@given(st.sampled_from(OPERATORS), st.sampled_from([1, 37, 204, 1024]), st.integers(1, 70))
def test_planes_are_measured_as_if_their_edges_went_on(operator, count, width):
    form, rng = PictureFormat(width, 41), np.random.default_rng(width)
    layout = Layout(form, operator, Schedule(count, count, 1, adaptive=False))
    planes = [rng.integers(0, 256, shape, np.uint8) for shape in form.plane_shapes]
    padded = [np.pad(p, [(0, -side % 32) for side in p.shape], "edge") for p in planes]
    pixels = np.concatenate([to_blocks(plane, 32) for plane in padded]) - np.float32(128)
    sensed = new_sensor(layout).sense(Picture(form, planes), True, None, np.ones(len(pixels), bool))
    np.testing.assert_allclose(sensed.changes, operator.at(count).sense(pixels).ravel(), atol=0.8)
