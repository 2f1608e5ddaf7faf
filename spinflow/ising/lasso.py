"""Each node's l1 fit, at a given lambda or at the one that EBIC or cross-validation picks.

Every function takes a batch of nodes, and the nodes are independent, so batches may run anywhere.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spinflow.arrays import Bools, Floats, Ints
from spinflow.ising.newton import TOLERANCE
from spinflow.ising.path import Paths, follow_paths
from spinflow.ising.sample import Packed, Sample

# The grid of IsingFit and glmnet: from each node's lambda_max down to a share of it, evenly in the logarithm.
PATH_LENGTH = 100
PATH_END = 1e-4
WIDE_PATH_END = 1e-2  # with fewer rows than neighbours
SMALLEST_LAMBDA_MAX = 1e-9  # for a node that is exactly uncorrelated with all others
PATH_SLACK = 8  # times the tolerance: still within 1e-6, and a step fewer at most lambdas
FOLD_SLACK = 100  # the fits on folds only place the minimum
_GRID, _WIDE_GRID = np.geomspace(1, [PATH_END, WIDE_PATH_END], PATH_LENGTH).T

CV_STRIDE = 5  # lambdas between looks at the held-out deviance
CV_PATIENCE = 5  # a node is done this many lambdas past its best one...
CV_MARGIN = 6.0  # ...if its held-out deviance has risen by this much


class NodeFits(NamedTuple):
    """The fits of b nodes. Batches join by concatenating each array."""

    nodes: Ints  # (b,)
    degrees: Ints  # (b,)
    neighbours: Ints  # each node's in turn
    theta: Floats  # alongside `neighbours`
    fields: Floats  # (b,)
    lambdas: Floats  # (b,)
    converged: Bools  # (b,)
    separated: Bools  # (b,)
    path_lambdas: Floats  # (b, L), where L is 0 if nothing was chosen
    path_criteria: Floats  # (b, L), NaN past the last lambda tried
    path_degrees: Floats  # (b, L)

    @classmethod
    def join(cls, batches: Sequence[NodeFits]) -> NodeFits:
        return cls._make(np.concatenate(arrays) for arrays in zip(*batches, strict=True))


def at_lambdas(sample: Sample, nodes: Ints, lambdas: Floats, standardise: bool) -> NodeFits:
    """Fit each node at its own lambda, times each column's standard deviation if `standardise`."""
    paths = _with_lambdas(_empty_fits(sample, nodes, standardise), lambdas[:, None])
    follow_paths(sample.packed, paths)
    return _fits(paths, lambdas, *[np.empty((len(nodes), 0))] * 3)


def by_ebic(sample: Sample, nodes: Ints, gamma: float) -> NodeFits:
    """Minimise deviance + k log n + 2 gamma k log(p - 1) along each node's path, as IsingFit does."""
    start = _empty_fits(sample, nodes, standardise=True)
    others = max(len(sample.nodes) - 1, 1)
    costs = np.log(np.maximum(sample.sizes[nodes], 2)) + 2 * gamma * math.log(others)
    start = start._replace(edge_costs=costs, tolerances=PATH_SLACK * start.tolerances)
    paths = _with_lambdas(start, _grids(sample, start))
    follow_paths(sample.packed, paths)
    return _fits(paths, _best(paths.lambdas, paths.criteria), paths.lambdas, paths.criteria, paths.degrees)


def by_cross_validation(sample: Sample, nodes: Ints, folds: Sequence[Packed]) -> NodeFits:
    """Minimise each node's held-out deviance, summed over the folds, and fit all rows there."""
    start = _empty_fits(sample, nodes, standardise=True)
    grids = _grids(sample, start)
    deviances, degrees = np.full(grids.shape, np.nan), np.zeros(grids.shape)
    states = [(start.theta.copy(), start.gradient.copy()) for _ in folds]
    live = np.arange(len(nodes))
    for first in range(0, PATH_LENGTH, CV_STRIDE):
        stride = slice(first, first + CV_STRIDE)
        deviances[live, stride] = 0
        for fold, (theta, gradient) in zip(folds, states, strict=True):
            paths = Paths._make(array[live] for array in start._replace(theta=theta, gradient=gradient))
            paths = _with_lambdas(
                paths._replace(tolerances=FOLD_SLACK * paths.tolerances), grids[live, stride]
            )
            follow_paths(fold, paths)
            theta[live], gradient[live], start.converged[live] = paths.theta, paths.gradient, paths.converged
            deviances[live, stride] += 2 * paths.held_out
            degrees[live, stride] += paths.degrees / len(folds)
        tried = deviances[live, : stride.stop]
        recent = tried.argmin(axis=1) >= stride.stop - CV_PATIENCE
        live = live[recent | (tried[:, -1] < tried.min(axis=1) + CV_MARGIN)]
        if not len(live):
            break
    lambdas = _best(grids, deviances)
    paths = _with_lambdas(start, lambdas[:, None])
    follow_paths(sample.packed, paths)
    return _fits(paths, lambdas, grids, deviances, degrees)


def _empty_fits(sample: Sample, nodes: Ints, standardise: bool) -> Paths:
    """Paths that start with no neighbours and have no lambdas yet."""
    count = len(nodes)
    theta, nothing = np.zeros((count, sample.p)), np.empty((count, 0))
    theta[np.arange(count), nodes] = sample.empty_fields[nodes]
    return Paths(
        nodes=nodes,
        scales=sample.penalty_scales(nodes, standardise),
        lambdas=nothing,
        edge_costs=np.zeros(count),
        tolerances=TOLERANCE * sample.spreads[nodes],
        theta=theta,
        gradient=sample.empty_gradients(nodes),
        criteria=nothing,
        held_out=nothing,
        degrees=nothing,
        converged=np.ones(count, np.bool_),
        separated=np.zeros(count, np.bool_),
    )


def _with_lambdas(paths: Paths, lambdas: Floats) -> Paths:
    criteria, held_out, degrees = np.zeros((3, *lambdas.shape))
    return paths._replace(
        lambdas=np.ascontiguousarray(lambdas), criteria=criteria, held_out=held_out, degrees=degrees
    )


def _grids(sample: Sample, start: Paths) -> Floats:
    entries = np.abs(start.gradient) / np.where(start.scales > 0, start.scales, np.inf)
    wide = sample.sizes[start.nodes, None] < len(sample.nodes) - 1
    tops = entries.max(axis=1, initial=SMALLEST_LAMBDA_MAX, keepdims=True)
    return np.asarray(tops * np.where(wide, _WIDE_GRID, _GRID))


def _best(lambdas: Floats, criteria: Floats) -> Floats:
    """The largest lambda with the least criterion."""
    return np.asarray(lambdas[np.arange(len(lambdas)), np.fmin(criteria, np.inf).argmin(axis=1)])


def _fits(paths: Paths, lambdas: Floats, *path: Floats) -> NodeFits:
    own = np.arange(len(paths.nodes)), paths.nodes
    fields, chosen = paths.theta[own], paths.theta != 0
    chosen[own] = False
    rows, neighbours = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    degrees = np.bincount(rows, minlength=len(paths.nodes))
    theta = paths.theta[rows, neighbours]
    return NodeFits(
        paths.nodes, degrees, neighbours, theta, fields, lambdas, paths.converged, paths.separated, *path
    )
