import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.codec.payloads import PayloadReader, PayloadWriter
from protocol.codec.range_coder import SYMBOLS, code_and_learn, new_table
from protocol.codec.update import MAX_LEVEL
from protocol.errors import ProtocolError

FLAT = np.ones((2, SYMBOLS), np.int32)
LOPSIDED = np.array([[60_000, *[1] * 31], [*[1] * 31, 60_000]])


def rows(values):
    return np.arange(len(values), dtype=np.int16) % 2


def written(counts, runs, signed):
    writer, table = PayloadWriter(), new_table(counts)
    for values in runs:
        code_and_learn(writer.with_room_for(len(values)), table, rows(values), values, signed)
    return writer.take_bytes()


def read(counts, payload, lengths, signed):
    reader, table = PayloadReader(payload), new_table(counts)
    runs = [np.empty(length, np.int16) for length in lengths]
    for values in runs:
        code_and_learn(reader.stream, table, rows(values), values, signed)
    return runs, reader


@given(
    st.sampled_from([FLAT, LOPSIDED]),
    st.lists(st.integers(0, 3000), max_size=4),
    st.sampled_from([0.1, 3, 300, 1e6]),
    st.booleans(),
    st.integers(0, 99),
)
def test_what_is_written_is_read(counts, lengths, spread, signed, seed):
    rng, limits = np.random.default_rng(seed), (-MAX_LEVEL, MAX_LEVEL) if signed else (0, 31)
    runs = [rng.laplace(0, spread, n).round().clip(*limits).astype(np.int16) for n in lengths]
    again, reader = read(counts, written(counts, runs, signed), lengths, signed)
    reader.check()
    assert [run.tolist() for run in again] == [run.tolist() for run in runs]


@pytest.mark.parametrize("chances", [(0.5, 0.3, 0.2), (0.99, 0.009, 0.001)])
def test_it_learns_to_within_two_percent_of_the_entropy(chances):
    values = np.random.default_rng(0).choice(3, (400, 500), p=chances).astype(np.int16)
    entropy = -np.log2(chances)[values].sum()
    bits = 8 * len(written(np.array([[300, 9, 9]] * 2), values, signed=False))
    assert 0.99 < bits / entropy < 1.02


@given(st.binary(min_size=1, max_size=50))
def test_any_words_give_only_symbols_that_the_table_has(some_bytes):
    (values,), _ = read(np.array([[1, 0, 5], [9, 9, 0]]), some_bytes * 4, [500], signed=False)
    assert set(values[::2]) <= {0, 2} and set(values[1::2]) <= {0, 1}


def test_a_payload_that_is_cut_short_is_noticed():
    values = np.arange(200, dtype=np.int16)
    _, reader = read(FLAT, written(FLAT, [values], signed=True)[:-12], [200], signed=True)
    with pytest.raises(ProtocolError, match="cut short"):
        reader.check()
