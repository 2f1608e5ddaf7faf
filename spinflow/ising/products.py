"""Products of packed bits with real vectors, exact in 64-bit floats.

There are two ways. Counting adds rows 256 variables at a time, and suits vectors with few distinct values.
Look-up tabulates the sums of every subset of 8 rows (the method of Four Russians), and suits any vectors.
"""

import numpy as np
from numba import types

from spinflow.arrays import Floats
from spinflow.ising.bits import LAYOUTS, TILE, Bits, Indices, Layouts
from spinflow.ising.lanes import BYTES, WORDS, Lanes, add_floats, load, repeat, store
from spinflow.jit import inner, kernel

RUN = 255  # rows that a byte can count
SHORT_RUN = 16  # with fewer rows than this to each distinct weight, look-up beats counting
TABLE = 256 * WORDS
LOWEST, EVEN_NIBBLES = 0x1111111111111111, 0x0F0F0F0F0F0F0F0F

Nibbles = tuple[Lanes, Lanes, Lanes, Lanes]


@inner
def _carry_save(total: Lanes, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Add three bits at each place: the sums, and the carries."""
    odd = total ^ first
    return odd ^ second, total & first | odd & second


@inner
def _add_four(
    tile: Bits, stride: int, rows: Indices, i: int, ones: Lanes, twos: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    ones, first = _carry_save(ones, load(tile, rows[i] * stride), load(tile, rows[i + 1] * stride))
    ones, second = _carry_save(ones, load(tile, rows[i + 2] * stride), load(tile, rows[i + 3] * stride))
    twos, fours = _carry_save(twos, first, second)
    return ones, twos, fours


@inner
def _tally(nibbles: Nibbles, bits: Lanes) -> Nibbles:
    """Add each bit to a 4-bit counter of its own."""
    lowest, (a, b, c, d) = repeat(LOWEST), nibbles
    return (
        a + (bits & lowest),
        b + (bits >> repeat(1) & lowest),
        c + (bits >> repeat(2) & lowest),
        d + (bits >> repeat(3) & lowest),
    )


@inner
def _count(tile: Bits, stride: int, rows: Indices, counts: Bits) -> None:
    """Count each variable's ones in up to 255 rows, 16 at a time by Harley and Seal's tree of adders."""
    ones = twos = fours = eights = zero = repeat(0)
    high = low = rest = (zero, zero, zero, zero)
    whole = len(rows) - len(rows) % 16
    for block in range(len(rows) // 16):
        i = 16 * block
        ones, twos, a = _add_four(tile, stride, rows, i, ones, twos)
        ones, twos, b = _add_four(tile, stride, rows, i + 4, ones, twos)
        fours, first = _carry_save(fours, a, b)
        ones, twos, a = _add_four(tile, stride, rows, i + 8, ones, twos)
        ones, twos, b = _add_four(tile, stride, rows, i + 12, ones, twos)
        fours, second = _carry_save(fours, a, b)
        eights, sixteens = _carry_save(eights, first, second)
        high = _tally(high, sixteens)
    if whole:
        for plane in (eights, fours, twos, ones):
            low = _tally((low[0] + low[0], low[1] + low[1], low[2] + low[2], low[3] + low[3]), plane)
    for row in rows[whole:]:
        rest = _tally(rest, load(tile, row * stride))
    even, odd, four = repeat(EVEN_NIBBLES), repeat(~EVEN_NIBBLES), repeat(4)
    for bit in range(4):
        store(counts, bit * BYTES, (high[bit] << four & odd) + (low[bit] & even) + (rest[bit] & even))
        store(
            counts,
            (bit + 4) * BYTES,
            (high[bit] & odd) + (low[bit] >> four & even) + (rest[bit] >> four & even),
        )


@inner
def sum_rows(by_row: Bits, weights: Floats, rows: Indices, counts: Bits, totals: Floats) -> None:
    """Add to `totals` each variable's weighted ones in these rows. `counts` is scratch space.

    Rows come in order of weight, so runs of equal weight are counted in bytes and multiplied once.
    """
    start = 0
    while start < len(rows):
        weight, end = weights[rows[start]], min(start + RUN, len(rows))
        if weights[rows[end - 1]] != weight:
            end = start + 1
            while weights[rows[end]] == weight:
                end += 1
        for tile in range(by_row.shape[1] // BYTES if weight > 0 else 0):
            _count(by_row[0, tile * BYTES :], by_row.shape[1], rows[start:end], counts)
            own = totals[tile * TILE : (tile + 1) * TILE]
            for j in range(len(own)):
                own[j] += weight * counts[j]
        start = end


@inner
def _add_lookups(by_byte: Bits, vectors: Floats, tables: Floats, sums: Floats) -> None:
    """Add to `sums`, (p, 4), the sum of `vectors`, (padded rows, 4), over each variable's ones."""
    width, p = by_byte.shape
    for place in range(0, width, 2):
        for half in range(2):
            for shift in range(8):
                row, filled = load(vectors, (shift * width + place + half) * WORDS), WORDS << shift
                for entry in range(half * TABLE, half * TABLE + filled, WORDS):
                    store(tables, entry + filled, add_floats(load(tables, entry), row))
        first, second = by_byte[place], by_byte[place + 1]
        for j in range(p):
            found = add_floats(load(tables, first[j] * WORDS), load(tables, TABLE + second[j] * WORDS))
            store(sums, j * WORDS, add_floats(load(sums, j * WORDS), found))


@kernel("void(uint8[:, ::1], float64[:, ::1], uint32[::1], float64[::1], float64[:, ::1])")
def look_up(by_byte: Bits, values: Floats, places: Indices, weights: Floats, products: Floats) -> None:
    """Set `products[c, j]` to the sum of `weights[i] * values[c, places[i]]` over the rows where j is one."""
    width, p = by_byte.shape
    vectors, tables = np.zeros(8 * width * WORDS), np.zeros(2 * TABLE)
    for first in range(0, len(values), WORDS):
        lanes, sums = min(WORDS, len(values) - first), np.zeros(p * WORDS)
        for lane in range(lanes):
            row = values[first + lane]
            for i in range(len(weights)):
                vectors[i * WORDS + lane] = weights[i] * row[places[i]]
        _add_lookups(by_byte, vectors, tables, sums)
        for lane in range(lanes):
            for j in range(p):
                products[first + lane, j] = sums[j * WORDS + lane]


@kernel((LAYOUTS, types.float64[::1], types.uint8[:, ::1], types.float64[:, ::1]))
def _count_masked(bits: Layouts, weights: Floats, masks: Bits, totals: Floats) -> None:
    counts, width = np.empty(TILE, np.uint8), masks.shape[1]
    rows = np.empty(8 * width + 1, np.uint32)
    for index in range(len(masks)):
        size = np.uint64(0)
        for shift in range(8):
            for i in range(width):
                rows[size] = shift * width + i
                size += np.uint64((masks[index, i] >> shift) & 1)
        sum_rows(bits.by_row, weights, rows[:size], counts, totals[index])


def weighted_ones(bits: Layouts, weights: Floats, masks: Bits) -> Floats:
    """For each mask of rows (packed as a column), each variable's weighted number of ones there."""
    totals = np.zeros((len(masks), len(bits.by_column)))
    probes = weights[::SHORT_RUN]
    if 2 * np.count_nonzero(probes[1:] != probes[:-1]) < len(probes):
        _count_masked(bits, weights, masks, totals)
    else:
        values = (
            np.unpackbits(masks[:, None], axis=1, bitorder="little")
            .reshape(len(masks), -1)
            .astype(np.float64)
        )
        look_up(bits.by_byte, values, np.arange(len(weights), dtype=np.uint32), weights, totals)
    return totals
