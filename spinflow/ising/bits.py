"""Binary tables at one bit a cell, in the layouts that the kernels read."""

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from spinflow.arrays import Array, Ints
from spinflow.ising.lanes import BYTES, load, repeat, store
from spinflow.jit import kernel

Bits = NDArray[np.uint8]
Indices = NDArray[np.uint32]

TILE = 8 * BYTES  # variables in one vector
PADDING = 32  # rows are padded to a multiple of this, so that loops over them end on a whole vector


class Layouts(NamedTuple):
    """Neighbouring cells are in neighbouring bytes, so that unpacking is one shift of a whole vector."""

    by_row: Bits  # (n, 32 tiles): variable j of a tile is bit j // 32 of its byte j % 32
    by_column: Bits  # (p, width): row i is bit i // width of byte i % width
    by_byte: Bits  # (width, p): the transpose of that


LAYOUTS = types.NamedUniTuple(types.uint8[:, ::1], 3, Layouts)


@kernel((types.Array(types.int8, 2, "C", readonly=True), types.int64[::1], LAYOUTS))
def _pack(cells: Array, order: Ints, bits: Layouts) -> None:
    n, (width, p) = len(order), bits.by_byte.shape
    padded = np.zeros(8 * bits.by_row.shape[1], np.uint8)
    for i in range(n):
        row, target, bit = cells[order[i]], bits.by_byte[i % width], np.uint8(1 << (i // width))
        for j in range(p):
            padded[j] = row[j] > 0
        for j in range(p):
            target[j] |= bit * padded[j]
        for tile in range(len(padded) // TILE):
            packed = repeat(0)
            for shift in range(7, -1, -1):
                packed = packed + packed + load(padded, tile * TILE + shift * BYTES)
            store(bits.by_row[i], tile * BYTES, packed)


def _width(n: int) -> int:
    return -(-n // PADDING) * PADDING // 8


def pack(cells: Array, order: Ints) -> Layouts:
    """Pack the rows `order` of a table of spins or flags. A positive cell is a one."""
    n, p = len(order), cells.shape[1]
    width = _width(n)
    bits = Layouts(
        np.empty((n, -(-p // TILE) * BYTES), np.uint8),
        np.empty((p, width), np.uint8),
        np.zeros((width, p), np.uint8),
    )
    _pack(np.ascontiguousarray(cells, np.int8), order, bits)
    bits.by_column[:] = bits.by_byte.T
    return bits


def every_row(n: int) -> Bits:
    """The mask of all n rows, packed as a column."""
    return np.packbits(np.arange(8 * _width(n)).reshape(8, -1) < n, axis=0, bitorder="little")
