"""Each node's l1-penalised fits along a sequence of lambdas, certified over all variables.

A linear model on the Gram matrix forecasts which variables the next few lambdas need. Those fits are solved
on that working set's patterns, and one pass over the bits then checks them all against every other variable.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from spinflow.arrays import Bools, Floats, Ints
from spinflow.ising.cholesky import factor, solve
from spinflow.ising.correlate import correlate
from spinflow.ising.forecast import plan
from spinflow.ising.logistic import (
    Point,
    evaluate,
    first_hessian,
    loss_at,
    mean_curvature,
    point_at,
    separates,
    write_residuals,
)
from spinflow.ising.newton import minimise
from spinflow.ising.patterns import Patterns, collapse
from spinflow.ising.sample import PACKED, Packed
from spinflow.jit import inner, kernel
from spinflow.loops import copy, dot

SATURATED = 1e-3  # as in glmnet, a path ends when this share of the empty model's deviance is left
SHRINKAGE_SAFETY = 1.5
HOPELESS_EDGES = 2.0


class Paths(NamedTuple):
    """A batch of b nodes with L lambdas each. In the (b, p) blocks a node's own entry is its field."""

    nodes: Ints  # (b,)
    scales: Floats  # (b, p): what multiplies lambda
    lambdas: Floats  # (b, L), falling evenly in the logarithm
    edge_costs: Floats  # (b,): of a neighbour in the criterion; zero solves all lambdas and keeps the last
    tolerances: Floats  # (b,)
    theta: Floats  # (b, p): the start, then the fit that was kept
    gradient: Floats  # (b, p): the loss's at the start, then at the last fit
    criteria: Floats  # (b, L): deviance plus the neighbours' cost; NaN where the path was cut short
    held_out: Floats  # (b, L): the summed held-out loss
    degrees: Floats  # (b, L)
    converged: Bools  # (b,)
    separated: Bools  # (b,): whether the kept fit predicts every row


_VECTOR, _BLOCK, _FLAGS = types.float64[::1], types.float64[:, ::1], types.boolean[::1]
PATHS = types.NamedTuple(
    [types.int64[::1], _BLOCK, _BLOCK, _VECTOR, _VECTOR, *[_BLOCK] * 5, _FLAGS, _FLAGS],
    Paths,
)


class _Segment(NamedTuple):
    """The fits on one working set, not yet checked against the other variables."""

    theta: Floats  # (steps, k)
    residuals: Floats  # (steps, m)
    converged: Bools
    separated: Bools
    curvature: float  # the last fit's mean
    finished: bool  # whether the rest of the path cannot win


@kernel()
def _shrinkage(point: Point, hessian: Floats) -> float:
    """Twice the loss that lifting the penalty off the present support would save, to second order."""
    k, size = len(hessian), 0
    support, slopes, step, lower = np.empty(k, np.int64), np.empty(k), np.empty(k), np.empty((k, k))
    for a in range(k):
        if point.theta[a] != 0:
            support[size], slopes[size], step[size] = a, point.gradient[a], point.gradient[a]
            size += 1
    factor(hessian, support[:size], lower)
    solve(lower, step[:size])
    return dot(slopes[:size], step)


@inner
def _extrapolate(fits: Floats, theta: Floats) -> bool:
    """Continue the last three fits, if they share their signs and the next one would too."""
    for a in range(len(theta)):
        oldest, older, last = fits[-3, a], fits[-2, a], fits[-1, a]
        if np.sign(oldest) != np.sign(last) or np.sign(3 * (last - older) + oldest) != np.sign(last):
            return False
    for a in range(len(theta)):
        theta[a] = 3 * (fits[-1, a] - fits[-2, a]) + fits[-3, a]
    return True


@kernel()
def _solve_segment(
    data: Packed, patterns: Patterns, theta: Floats, paths: Paths, b: int, first: int, steps: int
) -> _Segment:
    cost, criteria = paths.edge_costs[b], paths.criteria[b]
    k, m = len(patterns.variables), len(patterns.weights)
    point, penalties = point_at(patterns, np.empty(k)), np.empty(k)
    for a, variable in enumerate(patterns.variables):
        point.theta[a] = theta[variable]
    evaluate(patterns, 0.0, point)
    hessian = first_hessian(data, patterns, 0.0, point)
    fits, residuals = np.empty((steps, k)), np.empty((steps, m))
    converged, separated = np.empty(steps, np.bool_), np.empty(steps, np.bool_)
    solved, finished = 0, False
    while solved < steps and not finished:
        step, degree = first + solved, 0
        for a, variable in enumerate(patterns.variables):
            penalties[a] = paths.lambdas[b, step] * paths.scales[b, variable]
        if solved >= 3 and _extrapolate(fits[:solved], point.theta):
            evaluate(patterns, 0.0, point)
        hessian, converged[solved] = minimise(patterns, penalties, 0.0, paths.tolerances[b], point, hessian)
        copy(point.theta, fits[solved])
        write_residuals(patterns, point, residuals[solved])
        separated[solved] = separates(patterns, point)
        solved += 1

        for a in range(1, k):
            degree += point.theta[a] != 0
        deviance = 2 * patterns.total * loss_at(patterns.weights, point)
        criteria[step], paths.degrees[b, step] = deviance + cost * degree, degree
        if len(data.held_out):
            paths.held_out[b, step] = loss_at(patterns.held_out, point)
        if cost > 0:
            # The rest cannot win when even this support, freed of its shrinkage, is far behind the best.
            behind = criteria[step] - criteria[: step + 1].min() - HOPELESS_EDGES * cost
            finished = deviance < SATURATED * criteria[0] or (
                behind > 0
                and behind > min(SHRINKAGE_SAFETY * patterns.total * _shrinkage(point, hessian), deviance)
            )
    curvature, _ = mean_curvature(patterns, point)
    return _Segment(fits[:solved], residuals[:solved], converged, separated, curvature, finished)


@inner
def _worst_outsider(
    gradient: Floats, scales: Floats, lambda_: float, working: Bools, tolerance: float
) -> int:
    """The variable outside the working set that most wants to enter, or -1."""
    worst, outsider = tolerance, -1
    for j in range(len(gradient)):
        excess = abs(gradient[j]) - lambda_ * scales[j]
        if excess > worst and not working[j]:
            worst, outsider = excess, j
    return outsider


@kernel()
def _follow(data: Packed, paths: Paths, b: int) -> None:
    node, scales, lambdas = paths.nodes[b], paths.scales[b], paths.lambdas[b]
    theta, gradient, criteria = paths.theta[b].copy(), paths.gradient[b], paths.criteria[b]
    working, variables = np.zeros(len(theta), np.bool_), np.empty(len(theta), np.int64)
    variables[0], working[node] = node, True
    curvature, best = float(np.float64(data.gram[node, node])), np.inf
    done, end = int(np.int64(0)), len(lambdas)  # not a literal, for which Numba would compile callees twice
    while done < end:
        for j in range(len(theta)):
            working[j] |= theta[j] != 0
        steps, k = plan(data.gram, scales, lambdas[done:], theta, gradient, curvature, working), 1
        for j in range(len(theta)):
            if working[j] and j != node:
                variables[k] = j
                k += 1
        patterns = collapse(data, variables[:k])
        segment = _solve_segment(data, patterns, theta, paths, b, done, steps)
        gradients, curvature = correlate(data, patterns, segment.residuals), segment.curvature
        for s in range(len(gradients)):
            copy(gradients[s], gradient)
            for a in range(k):
                theta[variables[a]] = segment.theta[s, a]
            outsider = _worst_outsider(gradient, scales, lambdas[done], working, paths.tolerances[b])
            if outsider >= 0:
                working[outsider] = True
                break
            paths.converged[b] &= segment.converged[s]
            if paths.edge_costs[b] == 0 or criteria[done] < best:
                best, paths.separated[b] = criteria[done], segment.separated[s]
                copy(theta, paths.theta[b])
            done += 1
        else:
            end = done if segment.finished else end
    for step in range(end, len(lambdas)):
        criteria[step] = np.nan


@kernel((PACKED, PATHS))
def follow_paths(data: Packed, paths: Paths) -> None:
    """Solve the batch in place."""
    for b in range(len(paths.nodes)):
        _follow(data, paths, b)
