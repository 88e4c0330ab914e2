import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.options import Sensing
from protocol import bases
from protocol.codec.measuring import measure
from protocol.errors import ProtocolError
from protocol.sensing import baseline, shipped_learned
from protocol.sensing.maps import from_blocks, to_blocks
from protocol.sensing.operators import Ccn, Learned, operator_from_bytes
from tests.streams import walkers

BOX = np.full((3, 3), 1 / 9)
BASELINES = [baseline(sensing.value, 16) for sensing in list(Sensing)[2:]]
OPERATORS = [shipped_learned(), Ccn.of(BOX, 16), Ccn.of(BOX, 32), *BASELINES]
each_operator = pytest.mark.parametrize("operator", OPERATORS, ids=lambda o: f"{o.name}{o.block}")


def noise(operator, count=5):
    shape = (count, operator.block, operator.block)
    return np.random.default_rng(0).uniform(-128, 127, shape).astype(np.float32)


def real_blocks(block):
    return to_blocks(walkers(1)[0].picture.planes[0].astype(np.float32) - 128, block)


@each_operator
@pytest.mark.parametrize("count", [1, 9, 85, 190])
def test_the_fast_map_is_the_matrix(operator, count):
    blocks = noise(operator)
    expected = blocks.reshape(len(blocks), -1) @ operator.matrix(count).T
    np.testing.assert_allclose(operator.at(count).sense(blocks), expected, atol=2e-3)
    pixels, chosen = (blocks + 128).astype(np.uint8), np.array([3, 0])
    expected = operator.at(count).sense(pixels[chosen] - np.float32(128))
    np.testing.assert_allclose(measure(operator, count, pixels, chosen), expected, atol=2e-3)
    np.testing.assert_allclose(np.linalg.norm(operator.matrix(count), axis=1), operator.gain, 1e-4)


@each_operator
@pytest.mark.parametrize("inverse", ["invert", "estimate"])
def test_both_inverses_give_back_the_measurements(operator, inverse):
    block_map = operator.at(37)
    measured = block_map.sense(real_blocks(operator.block))
    again = block_map.sense(getattr(block_map, inverse)(measured))
    assert np.linalg.norm(again - measured) < 0.02 * np.linalg.norm(measured)


@given(st.integers(1, 1024))
def test_the_learned_inverse_is_its_adjoint_and_counts_nest(count):
    operator = shipped_learned()
    blocks = noise(operator)
    other = np.random.default_rng(1).normal(size=(len(blocks), count)).astype(np.float32)
    measured = operator.at(count).sense(blocks)
    adjoint_side = np.vdot(blocks, operator.at(count).invert(other))
    assert np.vdot(measured, other) == pytest.approx(adjoint_side, abs=0.5)
    np.testing.assert_allclose(measured, operator.at(1024).sense(blocks)[:, :count], atol=2e-3)


def test_learned_beats_ccn_which_beats_bernoulli_on_a_real_picture():
    blocks = real_blocks(32)
    maps = [o.at(204) for o in (shipped_learned(), Ccn.of(BOX, 32), baseline("bernoulli", 32))]
    errors = [np.square(m.estimate(m.sense(blocks)) - blocks).mean() for m in maps]
    assert errors == sorted(errors)


@given(st.sampled_from([16, 32]), st.floats(0.001, 1))
def test_ccn_pools_distinct_places_inside_the_block(block, share):
    operator = Ccn.of(BOX, block)
    count = max(1, int(share * operator.max_count))
    places = operator.positions(count)
    assert len(np.unique(places, axis=0)) == count
    assert places.min() >= 1 and places.max() <= block - 2


def test_generated_matrices_are_those_of_stored_recordings():
    signs = baseline("bernoulli", 32).matrix(204) > 0
    places = np.vstack([Ccn.of(BOX, 32).positions(n) for n in (9, 18, 37, 59, 204, 900)])
    digest = hashlib.sha256(signs.tobytes() + places.astype("<i8").tobytes()).hexdigest()
    assert digest[:16] == "c984a7112cb81513"


def test_each_baseline_has_the_structure_that_names_it():
    def matrix(name):
        return baseline(name, 16).matrix(84)

    gaussian = matrix("gaussian").ravel() * 16
    assert np.mean(gaussian**4) == pytest.approx(3, abs=0.2)
    assert set((matrix("sparse") > 0).sum(0)) <= {2, 3, 4}
    spectra = np.abs(np.fft.fft2(matrix("random-convolution").reshape(-1, 16, 16)))
    np.testing.assert_allclose(spectra, 1, atol=1e-4)
    components, rest = np.split(matrix("adagio"), 2)
    np.testing.assert_allclose(components @ rest.T, 0, atol=1e-4)
    # Stored recordings rely on these staying as they are.
    sums = [
        float(matrix(name)[:, ::7].sum())
        for name in ("gaussian", "sparse", "random-convolution", "adagio")
    ]
    assert sums == pytest.approx([-4.023, 41.4555, -12.335, 7.3666], abs=1e-3)


@each_operator
def test_an_operator_survives_its_bytes(operator):
    again = operator_from_bytes(operator.to_bytes())
    assert again == operator
    assert [o.digest for o in OPERATORS].count(again.digest) == 1


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x09\x20",
        b"\x03\x07seed",
        shipped_learned().to_bytes()[:-1],
        b"\x02\x10" + np.full(9, np.nan, "<f4").tobytes(),
        b"\x02\x10" + bytes(36),
    ],
    ids=["empty", "kind", "block", "short", "nan", "zero"],
)
def test_bad_operator_bytes_are_refused(data):
    with pytest.raises(ProtocolError):
        operator_from_bytes(data)


def test_a_learned_operator_must_be_orthonormal():
    with pytest.raises(ProtocolError):
        Learned.of(bases.dct_1d(32) * 0.9, np.arange(1024))


@pytest.mark.parametrize("basis", [bases.dct, bases.haar])
def test_bases_are_orthonormal(basis):
    np.testing.assert_allclose(basis(16) @ basis(16).T, np.eye(256), atol=1e-12)


def test_blocks_are_cut_in_row_order_and_rejoin():
    pictures = np.arange(2 * 32 * 48).reshape(2, 1, 32, 48)
    blocks = to_blocks(pictures, 16)
    np.testing.assert_array_equal(blocks[10], pictures[1, 0, 16:, 16:32])
    np.testing.assert_array_equal(from_blocks(blocks, pictures.shape), pictures)
