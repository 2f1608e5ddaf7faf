"""The slope and curvature of a node's loss towards every variable, from one pass over the bits.

Q is the Hessian of the mean loss, and S is the node's field, if it has one, then its k - 1 neighbours.
"""

from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats
from spinflow.ising.cholesky import invert
from spinflow.ising.correlate import correlate
from spinflow.ising.logistic import curvature, write_residuals
from spinflow.ising.patterns import write_signed
from spinflow.ising.regressions import Regressions, set_up
from spinflow.ising.sample import Packed
from spinflow.jit import kernel
from spinflow.loops import subtract_rows


class Curvature(NamedTuple):
    size: float  # the weight of the rows that count
    gradient: Floats  # (p,), without the ridge; the node's own entry is its field's
    hessian: Floats  # (k, k): Q_SS
    inverse: Floats  # (k, k)
    offsets: Floats  # (k, p): -Q_SS^-1 Q_Sj, how S makes way for variable j
    information: Floats  # (p,): Q_jj - Q_jS Q_SS^-1 Q_Sj


@kernel()
def measure(data: Packed, regressions: Regressions, i: int, summed_ridge: float) -> Curvature:
    """Measure regression i. The ridge is on the summed loss, and is added to Q's diagonal."""
    patterns, point, ridge = set_up(data, regressions, i, summed_ridge)
    k, m, p = len(point.theta), len(point.odds), len(data.centres)
    values = np.empty((k + 1, m))
    for pattern in range(m):
        values[0, pattern] = curvature(point.odds[pattern])
    write_signed(patterns, 0, 0, values[0], point.scratch)
    for a in range(1, k):
        write_signed(patterns, a, 0, point.scratch, values[a])
    write_residuals(patterns, point, values[k])
    products = correlate(data, patterns, values)

    hessian = np.empty((k, k))
    for a in range(k):
        for b in range(k):
            hessian[a, b] = products[a, patterns.variables[b]]
        hessian[a, a] += ridge if a else 0.0
    inverse = invert(hessian, 0 if data.fields else 1)
    offsets, information = np.zeros((k, p)), np.full(p, hessian[0, 0] + ridge)
    for a in range(k):
        subtract_rows(offsets[a], inverse[a], products)
        for j in range(p):
            information[j] += offsets[a, j] * products[a, j]
    return Curvature(patterns.total, products[k], hessian, inverse, offsets, information)
