"""A range coder with adaptive tables, in integers, that other kernels call as they go.

A frame takes thousands of short runs of values, each with contexts from the run before. Calling a
library from Python for each would take longer than all the rest of the codec.

A value is a symbol below 32, or a signed number: a symbol for its size, then its sign and any
further bits as they are.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from protocol.codec.update import MAX_LEVEL
from protocol.lanes import Number, above, inlined, kernel, load, lowest_bit, subroutine, total

Values = NDArray[np.int16]

# The coder's registers, then its words. A reader's LOW is how far into the interval the words lie.
Stream = NDArray[np.int64]
LOW, WIDTH, POSITION, READING, CORRUPT, FIRST_WORD = range(6)
_MIN_WIDTH_BITS = 30  # a word of 32 more bits, and a carry, fit below the sign

# A row for each context: its symbols' counts, the edges between their shares, and the total count
# at which those are next brought up to date. A symbol whose count is zero cannot be coded.
Table = NDArray[np.int32]
SYMBOLS = 32
EDGES, STALE_AT, ROW = SYMBOLS, 2 * SYMBOLS + 1, 2 * SYMBOLS + 2
COUNTS_PER_SYMBOL = 32
_FORGET_AT = COUNTS_PER_SYMBOL * 8192
_SHARE_BITS = 16

# Symbol s stands for the sizes from _FLOORS[s] up to the next: exact to 8, then half octaves.
_FLOORS = np.array([*range(8), *(n << e for e in range(2, 14) for n in (2, 3)), MAX_LEVEL + 1])
_FURTHER_BITS = np.array([0, *(int(span).bit_length() for span in np.diff(_FLOORS)[1:])])


def _parts_of_numbers() -> NDArray[np.int32]:
    """By a number's 16 bits: its symbol, from bit 5 how many further bits, from bit 9 those."""
    numbers = np.arange(1 << 16, dtype=np.uint16).view(np.int16).clip(-MAX_LEVEL)
    symbols = np.repeat(np.arange(SYMBOLS), np.diff(_FLOORS))[np.abs(numbers)]
    further = (np.abs(numbers) - _FLOORS[symbols]) * 2 + (numbers < 0)
    return np.asarray(symbols | _FURTHER_BITS[symbols] << 5 | further << 9, np.int32)


_PARTS = _parts_of_numbers()


def for_writing() -> Stream:
    return np.array([0, 1 << _MIN_WIDTH_BITS + 32, FIRST_WORD, False, False], np.int64)


def for_reading(words: NDArray[np.uint32]) -> Stream:
    """The interval reaches 30 bits into the second word, so all words are shifted by that."""
    wide = np.append(words.astype(np.int64), 0)
    shifted = wide[:-1] << _MIN_WIDTH_BITS | wide[1:] >> 32 - _MIN_WIDTH_BITS
    stream = np.concatenate([for_writing(), shifted[1:] & 0xFFFFFFFF])
    stream[LOW], stream[READING] = shifted[0], True
    return stream


@kernel
def finish(stream: Stream, words: NDArray[np.uint32]) -> None:
    """Fills `words` with those written and a last one, passing each carry on."""
    word = stream[LOW] + (1 << _MIN_WIDTH_BITS) - 1 >> _MIN_WIDTH_BITS
    for index in range(len(words) - 1, -1, -1):
        words[index] = word & 0xFFFFFFFF
        word = (word >> 32) + stream[FIRST_WORD + index - 1]


@inlined
def _take(table: Table, row: Number, symbol: Number) -> tuple[Number, Number]:
    """Counts a symbol, and gives the edges of its share."""
    at = np.uint16(row) * ROW + symbol
    table.flat[at] += COUNTS_PER_SYMBOL
    return table.flat[at + EDGES], table.flat[at + EDGES + 1]


@inlined
def _write(
    stream: Stream, table: Table, rows: Values, values: Values, count: int, signed: bool
) -> None:
    low, width, position = stream[LOW], stream[WIDTH], stream[POSITION]
    for index in range(count):
        parts = _PARTS[np.uint16(values[index])] if signed else values[index]
        start, stop = _take(table, rows[index], parts & SYMBOLS - 1)
        unit = width >> _SHARE_BITS
        width = unit * (stop - start) >> (parts >> 5 & 15)
        low += unit * start + width * (parts >> 9)
        if width < 1 << _MIN_WIDTH_BITS:
            stream[np.uint64(position)] = low >> _MIN_WIDTH_BITS
            low, width = (low & (1 << _MIN_WIDTH_BITS) - 1) << 32, width << 32
            position += 1
    stream[LOW], stream[WIDTH], stream[POSITION] = low, width, position


@inlined
def _quotient(offset: Number, unit: Number) -> Number:
    return np.int64(np.uint64(offset) // np.uint64(unit))


@inlined
def _read(
    stream: Stream, table: Table, rows: Values, values: Values, count: int, signed: bool
) -> None:
    """Any words give values that the table allows."""
    offset, width, position = stream[LOW], stream[WIDTH], stream[POSITION]
    for index in range(count):
        row, unit = np.uint16(rows[index]), width >> _SHARE_BITS
        if offset >= unit << _SHARE_BITS:
            stream[CORRUPT], offset = True, 0
        value = symbol = 0
        if offset >= unit * table[row, EDGES + 1]:
            edges = load(table, row * ROW + EDGES + 1, SYMBOLS)
            value = symbol = lowest_bit(above(edges, _quotient(offset, unit)))
        start, stop = _take(table, row, symbol)
        offset, width = offset - unit * start, unit * (stop - start)
        if signed and symbol:
            width >>= _FURTHER_BITS[symbol]
            further = _quotient(offset, width)
            if further >> _FURTHER_BITS[symbol]:
                stream[CORRUPT], offset, further = True, 0, 0
            offset -= further * width
            value = (_FLOORS[symbol] + (further >> 1)) * (1 - (further & 1) * 2)
        values[index] = value
        if width < 1 << _MIN_WIDTH_BITS:
            offset, width = offset << 32, width << 32
            if position < len(stream):
                offset, position = offset + stream[position], position + 1
            else:
                stream[CORRUPT] = True
    stream[LOW], stream[WIDTH], stream[POSITION] = offset, width, position


@inlined
def code(
    stream: Stream, table: Table, rows: Values, values: Values, count: int, signed: bool
) -> None:
    """Writes or reads the first `count` of `values`, each under its row, and counts them there."""
    if stream[READING]:
        _read(stream, table, rows, values, count, signed)
    else:
        _write(stream, table, rows, values, count, signed)


@subroutine
def learn(table: Table, first_row: int, end_row: int) -> None:
    """Brings the rows' shares up to date with their counts."""
    for row in range(first_row, end_row):
        counted = total(load(table, row * ROW, SYMBOLS))
        if counted <= table[row, STALE_AT]:
            continue
        scale = ((1 << _SHARE_BITS) - SYMBOLS << 32) // counted
        edge = 1 << _SHARE_BITS
        for symbol in range(SYMBOLS - 1, -1, -1):  # symbol 0 takes what rounding leaves
            table[row, EDGES + symbol + 1] = edge
            edge -= (table[row, symbol] * scale >> 32) + (table[row, symbol] > 0)
        while counted > _FORGET_AT:
            counted = 0
            for symbol in range(SYMBOLS):
                table[row, symbol] = table[row, symbol] + 1 >> 1
                counted += table[row, symbol]
        table[row, STALE_AT] = counted + (counted >> 5)


@kernel
def code_and_learn(
    stream: Stream, table: Table, rows: Values, values: Values, signed: bool | np.bool_
) -> None:
    code(stream, table, rows, values, len(values), bool(signed))
    learn(table, 0, len(table))


def new_table(counts: NDArray[np.integer]) -> Table:
    """From the counts of each context's symbols, which are along the last axis."""
    table = np.zeros((*counts.shape[:-1], ROW), np.int32)
    table[..., : counts.shape[-1]] = counts
    nothing = np.zeros(0, np.int16)
    code_and_learn(for_writing(), table.reshape(-1, ROW), nothing, nothing, False)
    return table
