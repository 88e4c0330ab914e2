import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cloud.csvideonet.projecting import residual_of
from protocol.sensing import shipped_learned
from protocol.sensing.maps import from_blocks, to_blocks


@given(st.sampled_from([1, 9, 37, 204, 1024]), st.integers(1, 3), st.integers(1, 3))
def test_the_quick_residual_is_that_of_the_maps(count, batch, columns):
    block_map, shape = shipped_learned().at(count), (batch, 1, 64, 32 * columns)
    linear, guess = np.random.default_rng(count).standard_normal((2, *shape), np.float32)
    measured = from_blocks(block_map.invert(block_map.sense(to_blocks(guess, 32))), shape)
    np.testing.assert_allclose(residual_of(block_map, linear, guess), linear - measured, atol=1e-4)
