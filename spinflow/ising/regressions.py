"""Node regressions on given supports: how they are held, and how they are fitted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import types

from spinflow.arrays import Array, Bools, Floats, Ints
from spinflow.ising.cholesky import invert
from spinflow.ising.logistic import Point, evaluate, first_hessian, loss_at, point_at, separates
from spinflow.ising.newton import TOLERANCE, minimise
from spinflow.ising.patterns import Patterns, collapse
from spinflow.ising.sample import PACKED, Packed, Sample
from spinflow.jit import kernel
from spinflow.loops import dot


class Regressions(NamedTuple):
    """Regression i is of `nodes[i]` on the sorted `neighbours[starts[i]:starts[i + 1]]`."""

    nodes: Ints
    starts: Ints
    neighbours: Ints
    theta: Floats  # alongside `neighbours`
    fields: Floats
    # What fitting says of them:
    variances: Floats  # alongside `theta`; rough, since they come from the solver's own Hessian
    deviances: Floats  # twice the summed loss, ridge included
    converged: Bools
    separated: Bools

    @classmethod
    def of(cls, starts: Array, neighbours: Array, theta: Array, fields: Floats) -> Regressions:
        """One regression for each node, from the arrays of a p x p CSR matrix, which are copied."""
        p = len(fields)
        return cls(
            np.arange(p),
            starts.astype(np.int64),
            neighbours.astype(np.int64),
            theta.astype(np.float64),
            fields.astype(np.float64),
            variances=np.zeros(len(theta)),
            deviances=np.zeros(p),
            converged=np.ones(p, np.bool_),
            separated=np.zeros(p, np.bool_),
        )

    @property
    def degrees(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The node of each coefficient."""
        return self.nodes.repeat(self.degrees)


INTS, FLOATS, FLAGS = types.int64[::1], types.float64[::1], types.boolean[::1]
REGRESSIONS = types.NamedTuple([*[INTS] * 3, *[FLOATS] * 4, FLAGS, FLAGS], Regressions)


@kernel()
def set_up(data: Packed, regressions: Regressions, i: int, ridge: float) -> tuple[Patterns, Point, float]:
    """Regression i's patterns, its evaluated point, and the summed loss's `ridge` as one on the mean."""
    start = regressions.starts[i] - 1
    k = regressions.starts[i + 1] - start
    variables, theta = np.empty(k, np.int64), np.empty(k)
    variables[0], theta[0] = regressions.nodes[i], regressions.fields[i]
    for a in range(1, k):
        variables[a], theta[a] = regressions.neighbours[start + a], regressions.theta[start + a]
    patterns = collapse(data, variables)
    point = point_at(patterns, theta)
    evaluate(patterns, ridge / patterns.total, point)
    return patterns, point, ridge / patterns.total


@kernel((PACKED, REGRESSIONS, INTS, FLOATS, types.float64, FLOATS))
def _fit_batch(
    data: Packed, regressions: Regressions, batch: Ints, l1: Floats, summed_ridge: float, spreads: Floats
) -> None:
    for i in batch:
        patterns, point, ridge = set_up(data, regressions, i, summed_ridge)
        start, theta = regressions.starts[i] - 1, point.theta
        penalties, tolerance = np.zeros(len(theta)), TOLERANCE * spreads[regressions.nodes[i]]
        penalties[0] = 0 if data.fields else np.inf
        for a in range(1, len(theta) if len(l1) else 0):
            penalties[a] = l1[start + a]
        hessian = first_hessian(data, patterns, ridge, point)
        hessian, regressions.converged[i] = minimise(patterns, penalties, ridge, tolerance, point, hessian)
        loss = loss_at(patterns.weights, point) + ridge / 2 * dot(theta[1:], theta[1:])
        regressions.deviances[i] = 2 * patterns.total * loss
        regressions.fields[i], regressions.separated[i] = theta[0], separates(patterns, point)
        covariance = invert(hessian, 0 if data.fields else 1)
        for a in range(1, len(theta)):
            regressions.theta[start + a] = theta[a]
            regressions.variances[start + a] = covariance[a, a] / patterns.total


def fit_supports(
    sample: Sample, regressions: Regressions, which: Ints, l1: Floats | None = None, ridge: float = 0.0
) -> None:
    """Fit the regressions `which` on their own supports, in place, from their present coefficients.

    `l1` is each coefficient's penalty on the mean loss; `ridge` multiplies |theta|^2 / 2 on the summed loss.
    """
    settings = np.empty(0) if l1 is None else l1, ridge, sample.spreads
    sample.map(lambda batch: _fit_batch(sample.packed, regressions, batch, *settings), which)
