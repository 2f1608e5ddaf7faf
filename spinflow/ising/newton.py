"""Proximal Newton for a node's loss plus sum_a penalties[a] * |theta[a]|.

Each step minimises the quadratic model on one orthant by Cholesky, so correlated and rare columns cost no
extra iterations. Between exact Hessians, BFGS updates keep the model current.
Lee, Sun and Saunders, "Proximal Newton-type methods for minimizing composite functions" (2014).
"""

import math

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.ising.cholesky import factor, solve
from spinflow.ising.logistic import Point, evaluate, hessian_at
from spinflow.ising.patterns import Patterns
from spinflow.jit import inner, kernel
from spinflow.loops import copy, dot, fill

TOLERANCE = 1e-7  # on the optimality conditions; callers scale it by the node's standard deviation
MAX_ITERATIONS = 200
MAX_HALVINGS = 30
LONGEST_STEP = 2.0  # in any coefficient; the model is flat where the data separate
SUFFICIENT_DECREASE = 1e-4
BRISK = 0.1  # a step that cuts the violation to this share needs no fresh Hessian


@inner
def _violation(theta: float, gradient: float, penalty: float) -> float:
    """How far one coefficient is from its optimality condition."""
    if theta == 0:
        return max(abs(gradient) - penalty, 0.0)
    return abs(gradient + math.copysign(penalty, theta))


@inner
def _newton_step(
    point: Point,
    hessian: Floats,
    penalties: Floats,
    tolerance: float,
    step: Floats,
    active: Ints,
    space: Floats,
) -> None:
    """Write the step that descends the quadratic model. A coefficient that reaches zero stays there."""
    theta, gradient = point.theta, point.gradient
    signs, slopes, direction, reach, lower = space[0], space[1], space[2], space[3], space[4:]
    k, size = len(theta), 0
    fill(step, 0.0)
    for a in range(k):
        if theta[a] != 0 or abs(gradient[a]) > penalties[a] + tolerance / 2 or penalties[a] == 0:
            signs[a] = math.copysign(1.0, theta[a] if theta[a] != 0 else -gradient[a])
            slopes[a] = gradient[a] + signs[a] * penalties[a]
            active[size] = a
            size += 1
    while size:
        for i in range(size):
            direction[i] = -slopes[active[i]]
        factor(hessian, active[:size], lower)
        solve(lower, direction[:size])
        length = 1.0
        for i in range(size):
            a = active[i]
            shrinks = penalties[a] > 0 and signs[a] * direction[i] < 0
            reach[i] = abs((theta[a] + step[a]) / direction[i]) if shrinks else np.inf
            length = min(length, reach[i])
        remaining = 0
        for i in range(size):
            a = active[i]
            slopes[a] *= 1 - length
            if reach[i] <= length:
                step[a] = -theta[a]
            else:
                step[a] += length * direction[i]
                active[remaining] = a
                remaining += 1
        size = remaining if length < 1 else 0


@inner
def _search_line(
    patterns: Patterns, penalties: Floats, ridge: float, point: Point, start: Floats, step: Floats
) -> None:
    """Move `point` from `start` along `step`, halving until the objective is sure to have fallen.

    If the log odds move by at most r, the loss's mean slope over the move is at most
    (first + (1 + r) last) / (2 + r), from its slopes at the two ends. So the loss itself is never needed.
    """
    longest = reach = pull = 0.0
    for a in range(len(step)):
        longest, reach = max(longest, abs(step[a])), reach + 2 * abs(step[a])
        if step[a]:  # a step stays in one orthant, where the penalty is linear
            pull += math.copysign(penalties[a], start[a] if start[a] else step[a]) * step[a]
    first, length = dot(point.gradient, step) + pull, min(1.0, LONGEST_STEP / longest)
    for _ in range(MAX_HALVINGS):
        for a in range(len(step)):
            point.theta[a] = start[a] + length * step[a]
        evaluate(patterns, ridge, point)
        last, r = dot(point.gradient, step) + pull, length * reach
        if (first + (1 + r) * last) / (2 + r) <= SUFFICIENT_DECREASE * first:
            return
        length /= 2


@inner
def _update_hessian(hessian: Floats, step: Floats, change: Floats, predicted: Floats) -> None:
    """BFGS: make the model's gradient move by `change` over `step`."""
    k = len(step)
    for a in range(k):
        predicted[a] = dot(hessian[a], step)
    actual, modelled = dot(change, step), dot(predicted, step)
    if actual > 0.1 * modelled > 0:
        for a in range(k):
            gain, loss = change[a] / actual, predicted[a] / modelled
            for b in range(k):
                hessian[a, b] += gain * change[b] - loss * predicted[b]


@kernel()
def minimise(
    patterns: Patterns, penalties: Floats, ridge: float, tolerance: float, point: Point, hessian: Floats
) -> tuple[Floats, bool]:
    """Move an evaluated `point` until no optimality condition is off by more than `tolerance`.

    `hessian` is any positive definite guess. Returns a Hessian for the next call, and whether it converged.
    """
    theta, gradient = point.theta, point.gradient
    k = len(theta)
    active, space = np.empty(k, np.int64), np.empty((k + 7, k))
    start, change, step, scratch = space[0], space[1], space[2], space[3:]
    previous, slow_steps = np.inf, 0
    for _ in range(MAX_ITERATIONS):
        worst = 0.0
        for a in range(k):
            worst = max(worst, _violation(theta[a], gradient[a], penalties[a]))
        if worst <= tolerance:
            return hessian, True
        slow_steps += worst > BRISK * previous
        previous = worst
        if slow_steps > k // 8:  # a Hessian costs about k / 8 steps
            hessian, slow_steps = hessian_at(patterns, ridge, point), 0

        _newton_step(point, hessian, penalties, tolerance, step, active, scratch)
        copy(theta, start)
        copy(gradient, change)
        _search_line(patterns, penalties, ridge, point, start, step)
        for a in range(k):
            step[a], change[a] = theta[a] - start[a], gradient[a] - change[a]
        _update_hessian(hessian, step, change, start)
    return hessian, False
