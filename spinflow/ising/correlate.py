"""Correlating functions of a node's patterns with all p variables, in one pass over the bits."""

import numpy as np

from spinflow.arrays import Floats
from spinflow.ising.bits import TILE, Indices
from spinflow.ising.lanes import WORDS
from spinflow.ising.patterns import Patterns
from spinflow.ising.products import look_up, sum_rows
from spinflow.ising.sample import Packed
from spinflow.jit import inner, kernel
from spinflow.loops import dot, fill

BLOCK = 4  # patterns multiplied together; it divides their padding


@kernel()
def _sort_rows(patterns: Patterns) -> tuple[Indices, Indices]:
    """The rows in order of pattern, and where each pattern's rows start."""
    starts = np.zeros(len(patterns.weights) + 2, np.uint32)
    for pattern, count in enumerate(patterns.counts):
        starts[pattern + 2] = starts[pattern + 1] + count
    rows, ends = np.empty(len(patterns.of_row), np.uint32), starts[1:]
    for i, pattern in enumerate(patterns.of_row):
        rows[ends[pattern]] = i
        ends[pattern] += 1
    return rows, starts


@inner
def _add_block(values: Floats, totals: Floats, products: Floats) -> None:
    v0, v1, v2, v3 = values[0], values[1], values[2], values[3]
    for j in range(len(products)):
        products[j] += v0 * totals[0, j] + v1 * totals[1, j] + v2 * totals[2, j] + v3 * totals[3, j]


@kernel()
def _count_by_pattern(data: Packed, patterns: Patterns, values: Floats, products: Floats) -> None:
    (rows, starts), counts = _sort_rows(patterns), np.empty(TILE, np.uint8)
    totals = np.empty((BLOCK, products.shape[1]))
    for block in range(0, values.shape[1], BLOCK):
        if starts[block] < starts[block + BLOCK]:
            for slot in range(BLOCK):
                fill(totals[slot], 0.0)
                theirs = rows[starts[block + slot] : starts[block + slot + 1]]
                sum_rows(data.bits.by_row, data.weights, theirs, counts, totals[slot])
            for c in range(len(values)):
                _add_block(values[c, block:], totals, products[c])


@inner
def _counting_is_cheaper(weights: Floats, p: int, m: int, vectors: int) -> bool:
    """Compare the two ways' rough costs in cycles. Each distinct weight splits each pattern's rows again."""
    n, distinct = len(weights), 1
    for i in range(64, n, 64):
        distinct += weights[i] != weights[i - 64]
    runs = min(m * distinct, n) if 128 * distinct < n or distinct == 1 else n
    counting = n * (5 + 4 * -(-p // TILE)) + p * (runs * 0.8 + m * vectors / 5) + 100 * runs
    return counting < n * (2 * vectors + -(-vectors // WORDS) * (256 + 1.2 * p) / 8)


@kernel()
def correlate(data: Packed, patterns: Patterns, values: Floats) -> Floats:
    """The weighted mean over rows of `values[c, pattern] * x_j`, for each c and every variable j.

    The node's own entry is the mean of the values, which is what its field multiplies. Values of patterns
    that do not count are set to zero.
    """
    (vectors, m), p = values.shape, len(data.centres)
    for c in range(vectors):
        for i in range(m):
            values[c, i] *= patterns.weights[i] > 0
    products = np.zeros((vectors, p))
    if _counting_is_cheaper(data.weights, p, m, vectors):
        _count_by_pattern(data, patterns, values, products)
    else:
        look_up(data.bits.by_byte, values, patterns.of_row, data.weights, products)
    for c in range(vectors):
        mean = dot(values[c], patterns.weights)
        for j in range(p):
            products[c, j] = 2 * products[c, j] / patterns.total - mean
        products[c, patterns.variables[0]] = mean
    return products
