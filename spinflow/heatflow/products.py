"""Products of vectors with some of the variables' columns."""

from typing import NamedTuple

import numpy as np
from numba import int64
from scipy import sparse

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.penalty import MATRIX, Rows
from spinflow.jit import inner, kernel
from spinflow.loops import add_scaled, dot, dots, fill
from spinflow.matrices import Matrix


class Columns(NamedTuple):
    """Variables by rows, in one of two forms. The other is empty."""

    dense: Floats
    sparse: Rows

    @classmethod
    def of(cls, columns: Matrix) -> "Columns":
        if sparse.issparse(columns):
            return cls(np.zeros((0, 0)), Rows.of(columns))
        return cls(columns, Rows.empty(0))


@inner
def correlate(columns: Columns, chosen: Ints, vector: Floats, out: Floats) -> None:
    """out = columns[chosen] @ vector."""
    indptr, indices, data = columns.sparse
    for j in range(len(chosen)):
        if len(columns.dense):
            out[j] = dot(vector, columns.dense[chosen[j]])
        else:
            total = 0.0
            for entry in range(indptr[chosen[j]], indptr[chosen[j] + 1]):
                total += data[entry] * vector[indices[entry]]
            out[j] = total


@inner
def combine(columns: Columns, chosen: Ints, factors: Floats, out: Floats) -> None:
    """out = factors @ columns[chosen], passing over zeros."""
    indptr, indices, data = columns.sparse
    fill(out, 0.0)
    for j in range(len(chosen)):
        if factors[j] != 0 and len(columns.dense):
            add_scaled(out, factors[j], columns.dense[chosen[j]])
        elif factors[j] != 0:
            for entry in range(indptr[chosen[j]], indptr[chosen[j] + 1]):
                out[indices[entry]] += factors[j] * data[entry]


@kernel(MATRIX(MATRIX, int64[::1], MATRIX))
def correlate_each(columns: Floats, chosen: Ints, vectors: Floats) -> Floats:
    """vectors @ columns[chosen].T in one pass. For a few vectors, BLAS mostly copies."""
    out, some = np.empty((len(vectors), len(chosen))), np.empty(len(vectors))
    for j in range(len(chosen)):
        dots(vectors, columns[chosen[j]], some)
        for row in range(len(vectors)):
            out[row, j] = some[row]
    return out
