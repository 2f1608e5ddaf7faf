"""Whether to trust a fit: its certificate, the l1 theory's conditions, and what it could have detected."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import types
from scipy.sparse.linalg import LinearOperator, eigsh

from spinflow.arrays import Array, Floats, Ints
from spinflow.ising.curvature import measure
from spinflow.ising.fitted_graph import RIDGE
from spinflow.ising.network import Network
from spinflow.ising.regressions import FLOATS, INTS, REGRESSIONS, Regressions
from spinflow.ising.sample import PACKED, Packed, Sample, variance_inflation
from spinflow.jit import kernel
from spinflow.progress import Progress, silent

POWER = 0.8416  # standard errors past the threshold at which an edge is found 80% of the time
SINGULAR = 1e-9  # an eigenvalue this small, relative to the mean curvature, is zero
DENSE_EIGENVALUES = 200  # variables up to which LAPACK beats Lanczos


class NodeDiagnostics(NamedTuple):
    """One value per variable. NaN means that the figure is not defined there."""

    c_min: Floats
    incoherence: Floats
    kkt_residual: Floats
    dual_margin: Floats
    detectable_weight: Floats


_FIGURES = types.NamedUniTuple(FLOATS, len(NodeDiagnostics._fields), NodeDiagnostics)


class Theorem(NamedTuple):
    """Theorem 1 of Ravikumar, Wainwright and Lafferty (2010), with their constants."""

    lambda_: float
    smallest_weight: float  # every edge of at least this size is found, and no false one...
    holds: bool  # ...if lambda is small enough for the degree


def diagnose(network: Network, progress: Progress = silent) -> NodeDiagnostics:
    """Diagnose each node of a fitted network."""
    return diagnose_nodes(
        network.sample,
        network.fits,
        None if network.search else network.lambdas,
        standardised=network.settings.standardised,
        threshold=network.threshold,
        progress=progress,
    )


def diagnose_nodes(
    sample: Sample,
    regressions: Regressions,
    lambdas: Floats | None = None,
    *,
    standardised: bool = False,
    threshold: float | None = None,
    progress: Progress = silent,
) -> NodeDiagnostics:
    """Diagnose one regression for each node, fitted or true, on a sample.

    With `lambdas` the certificate is that of the l1 problem. Without, it is that of the refit on each
    support, and `threshold` is the evidence that an edge needed.
    """
    figures = NodeDiagnostics(*np.full((len(NodeDiagnostics._fields), sample.p), np.nan))
    bar = POWER + (math.sqrt(threshold or np.nan) if lambdas is None else 0)
    levels = np.zeros(sample.p) if lambdas is None else lambdas

    def diagnose_batch(nodes: Ints) -> None:
        scales = sample.penalty_scales(nodes, standardised)
        detectable, counts = _diagnose(sample.packed, regressions, nodes, scales, levels, bar, figures)
        detectable.sort(axis=1)
        figures.detectable_weight[nodes] = detectable[np.arange(len(nodes)), (counts - 1) // 2]

    sample.map(diagnose_batch, sample.nodes, progress)
    return figures


@kernel()
def _smallest_eigenvalue(hessian: Floats, fields: bool) -> float:
    """That of Q_SS, with the field removed by its Schur complement."""
    k = len(hessian) - 1
    if k == 0:
        return np.nan
    if not hessian[0, 0] > 0:  # the node is certain in every row, or its odds are past the range of floats
        return 0.0
    schur = np.empty((k, k))
    for a in range(k):
        for b in range(k):
            schur[a, b] = (
                hessian[a + 1, b + 1] - fields * hessian[a + 1, 0] * hessian[0, b + 1] / hessian[0, 0]
            )
    smallest: float = np.linalg.eigvalsh(schur)[0]
    return smallest if smallest > SINGULAR * hessian[0, 0] else 0.0


@kernel((PACKED, REGRESSIONS, INTS, types.float64[:, ::1], FLOATS, types.float64, _FIGURES))
def _diagnose(
    data: Packed,
    regressions: Regressions,
    nodes: Ints,
    scales: Floats,
    lambdas: Floats,
    bar: float,
    figures: NodeDiagnostics,
) -> tuple[Array, Ints]:
    """Fill in the figures but the last, and return each absent arc's detectable weight and their counts.

    A lambda of zero stands for a refit. `bar` is how many standard errors an edge needs past its shrinkage.
    """
    detectable, counts = np.full(scales.shape, np.nan, np.float32), np.zeros(len(nodes), np.int64)
    for row, node in enumerate(nodes):
        size, gradient, hessian, _, offsets, information = measure(data, regressions, node, 0.0)
        scale, lambda_ = scales[row], lambdas[node]
        residual, scale[node] = abs(gradient[node]) * data.fields, np.inf
        for entry in range(regressions.starts[node], regressions.starts[node + 1]):
            j, theta = regressions.neighbours[entry], regressions.theta[entry]
            pull = math.copysign(lambda_ * scale[j], theta) if lambda_ else RIDGE / size * theta
            residual, scale[j] = max(residual, abs(gradient[j] + pull)), np.inf

        leverage = np.zeros(len(scale))
        for a in range(1, len(offsets)):
            for j in range(len(scale)):
                leverage[j] += abs(offsets[a, j])
        incoherence = dual = 0.0
        for j in range(len(scale)):
            if scale[j] < np.inf:  # absent, and free to enter
                penalty, variance = lambda_ * scale[j], 1 / (max(information[j], 0.0) * size + RIDGE)
                error = math.sqrt(variance * variance_inflation(data, node, j))
                detectable[row, j] = penalty * variance * size + bar * error
                incoherence, counts[row] = max(incoherence, leverage[j]), counts[row] + 1
                if lambda_:
                    residual, dual = (
                        max(residual, abs(gradient[j]) - penalty),
                        max(dual, abs(gradient[j]) / penalty),
                    )
        figures.c_min[node] = c_min = _smallest_eigenvalue(hessian, data.fields)
        figures.incoherence[node] = np.nan if c_min == 0 else incoherence
        figures.kkt_residual[node], figures.dual_margin[node] = residual, 1 - dual if lambda_ else np.nan
    return detectable, counts


def largest_eigenvalue(sample: Sample) -> float:
    """D_max: that of the mean of x x^T over the variables that take part, which bounds every node's."""
    included = sample.included
    means = sample.packed.centres * included
    if included.sum() <= DENSE_EIGENVALUES:
        moments = sample.gram[included][:, included] + np.outer(means[included], means[included])
        return float(np.linalg.eigvalsh(moments).max(initial=0))

    def multiply(vector: Floats) -> Floats:
        return np.asarray(
            included * (sample.gram @ (included * vector).astype(np.float32)) + means * (means @ vector)
        )

    operator = LinearOperator(sample.gram.shape, multiply, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(sample.p)
    return float(eigsh(operator, 1, which="LA", v0=start, tol=1e-5, return_eigenvectors=False)[0])


def theorem(alpha: float, c_min: float, d_max: float, degree: int, n: float, p: int) -> Theorem | None:
    """What the theorem asks for and promises; None without incoherence (alpha <= 0) or without edges."""
    if not (alpha > 0 and c_min > 0 and degree > 0):
        return None
    lambda_ = 16 * (2 - alpha) / alpha * math.sqrt(math.log(p) / n)
    return Theorem(
        lambda_, 10 * math.sqrt(degree) * lambda_ / c_min, lambda_ * degree <= c_min**2 / (10 * d_max)
    )


def control_parameter(degree: int, n: float, p: int) -> float | None:
    """n / (10 d log p), against which the success curves of different graphs line up."""
    return n / (10 * degree * math.log(p)) if degree else None
