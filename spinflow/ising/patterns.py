"""One node's regression on a few variables, with equal rows collapsed into weighted patterns.

On k variables there are at most 2^(k+1) patterns, however many rows there are. Where most rows differ anyway,
each row is its own pattern.

A pattern is a few bytes, its code. With g bytes, variable a is bit a // g of byte a % g. The bit is set where
the variable agrees with the node, and for the node itself, which is variable 0, where it is +1.
"""

from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.ising.bits import Bits, Indices
from spinflow.ising.sample import Packed
from spinflow.jit import inner, kernel
from spinflow.loops import add_scaled

MOSTLY_DISTINCT = 0.6  # past this share of distinct rows, collapsing costs more than it saves
PADDING = 16  # patterns of no weight fill up to a multiple of this, so that loops end on a whole vector
GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, whose multiples spread keys evenly


class Patterns(NamedTuple):
    variables: Ints  # (k,): the node, then its candidate neighbours
    codes: Bits  # (g, m)
    weights: Floats  # (m,), summing to 1; zero where the rows do not count for this node
    held_out: Floats  # (m,), not normalised
    total: float  # the weight of the rows that count
    of_row: Indices  # (n,): each row's pattern
    counts: Indices  # (m,): the rows in each pattern


@inner
def write_signed(patterns: Patterns, a: int, first: int, values: Floats, signed: Floats) -> None:
    """Copy the values of the patterns from `first` on, negated where variable a's bit is clear."""
    place, byte = divmod(a, len(patterns.codes))
    codes, bit = patterns.codes[byte, first:], np.uint8(1 << place)
    for i in range(len(values)):
        signed[i] = values[i] if np.uint8(codes[i] & bit) else -values[i]


@inner
def _set_bit(codes: Bits, a: int, column: Bits) -> None:
    """Set bit a of the code of each row in which the packed column is one."""
    (place, byte), width = divmod(a, len(codes)), len(column)
    for shift in range(8):
        block, given, bit = codes[byte, shift * width :], np.uint8(1 << shift), np.uint8(1 << place)
        for i in range(width):
            block[i] |= bit if np.uint8(column[i] & given) else np.uint8(0)


@kernel()
def _encode_rows(data: Packed, variables: Ints, bits: int) -> Bits:
    """Every row's code, padding included. A bit after the variables' says whether the row counts."""
    columns = data.bits.by_column
    own, agrees = columns[variables[0]], np.empty(columns.shape[1], np.uint8)
    codes = np.zeros((-(-bits // 8), 8 * len(own)), np.uint8)
    for a, variable in enumerate(variables):
        column = columns[variable]
        for i in range(len(own)):
            agrees[i] = ~(column[i] ^ own[i])
        _set_bit(codes, a, agrees if a else own)
    if len(data.usable):
        _set_bit(codes, len(variables), data.usable[variables[0]])
    return codes


@inner
def _number_keys(keys: Ints, slots: Indices, shift: int, labels: Indices, examples: Indices) -> int:
    """Number the distinct keys through a hash table. Gives up with zero if they seem mostly distinct."""
    n, used, last = len(labels), 0, np.uint64(len(slots) - 1)
    for i in range(n):
        slot = np.uint64(keys[i]) * np.uint64(GOLDEN) >> np.uint64(shift)
        while slots[slot] and keys[slots[slot] - np.uint64(1)] != keys[i]:
            slot = (slot + np.uint64(1)) & last
        if slots[slot]:
            labels[i] = labels[slots[slot] - np.uint64(1)]
        elif used - PADDING > i * (1 - (1 - MOSTLY_DISTINCT) * i / n):
            return 0
        else:
            slots[slot], labels[i], examples[used] = i + 1, used, i
            used += 1
    return used


@kernel()
def _label_rows(codes: Bits, bits: int, labels: Indices) -> Bits:
    """Write each row's pattern, and return the patterns' codes."""
    n, count = len(labels), 0
    if bits <= 8 and 1 << bits <= n // 8:  # a row's code can be its label
        distinct = np.zeros((1, max(1 << bits, PADDING)), np.uint8)
        for label in range(1 << bits):
            distinct[0, label] = label
        for i in range(n):
            labels[i] = codes[0, i]
        return distinct

    keys, examples, order = np.empty(n, np.int64), np.empty(n, np.uint32), int(np.log2(n)) + 2
    for first in range(0, len(codes), 4):  # a key holds the label so far and four more bytes
        for i in range(n):
            keys[i] = labels[i] if first else 0
        for byte in range(first, min(first + 4, len(codes))):
            for i in range(n):
                keys[i] = keys[i] << 8 | codes[byte, i]
        count = _number_keys(keys, np.zeros(1 << order, np.uint32), 64 - order, labels, examples)
        if not count:
            for i in range(n):
                labels[i] = i
            return codes
    distinct = np.zeros((len(codes), -(-count // PADDING) * PADDING), np.uint8)
    for byte in range(len(codes)):
        for label in range(count):
            distinct[byte, label] = codes[byte, examples[label]]
    return distinct


@kernel()
def collapse(data: Packed, variables: Ints) -> Patterns:
    """The patterns of the node `variables[0]` and its candidate neighbours `variables[1:]`."""
    k, of_row = len(variables), np.empty(len(data.weights), np.uint32)
    bits = k + (len(data.usable) > 0)
    codes = _label_rows(_encode_rows(data, variables, bits), bits, of_row)
    m = codes.shape[1]
    weights, held_out, counts = np.zeros(m), np.zeros(m), np.zeros(m, np.uint32)
    for pattern in of_row:
        counts[pattern] += 1
    if data.weights[0] == data.weights[-1]:
        add_scaled(weights, data.weights[0], counts)
    else:
        for i, pattern in enumerate(of_row):
            weights[pattern] += data.weights[i]
    for i in range(len(data.held_out)):
        held_out[of_row[i]] += data.held_out[i]
    if len(data.usable):
        marks, counted = codes[k % len(codes)], np.uint8(1 << k // len(codes))
        for i in range(m):
            weights[i] *= marks[i] >= counted
            held_out[i] *= marks[i] >= counted
            marks[i] &= ~counted
    total = 1e-300  # a fold may hold out all of a node's rows
    for i in range(m):
        total += weights[i]
    for i in range(m):
        weights[i] /= total
    return Patterns(variables, codes, weights, held_out, total, of_row, counts)
