"""Minimise a penalised quadratic on the working set, to a given duality gap."""

from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.anderson import History, extrapolate, new_history, remember
from spinflow.heatflow.penalty import (
    Blocks,
    Scratch,
    dual_bound,
    magnitudes,
    new_scratch,
    ridge_weights,
    zero_bound,
)
from spinflow.heatflow.sweeps import GRAM, Hessian, move, slopes, sweep
from spinflow.jit import inner, kernel
from spinflow.loops import copy, dot, fill

CHECK_EVERY = 12  # sweeps, at most, between two measurements of the gap
BARRIER_SHARE = 0.4  # of the wanted gap, which the final barrier may cost
BARRIER_DROP = 30.0  # from one barrier to the next


class Work(NamedTuple):
    """One problem's data and scratch space: floats for each variable, flags for each block."""

    origin: Floats
    z0: Floats
    z: Floats
    eta: Floats
    ridge: Floats
    smooth: Ints
    awake: Ints
    """Sweeps pass over the other blocks, which are zero."""
    tried: Ints
    """Smooth blocks that were already set to zero once under this barrier."""
    swept: Floats
    history: History
    scratch: Scratch


class Goal(NamedTuple):
    """The gap to reach, which is the largest of three shares."""

    tolerance: float
    """Of the objective."""
    slack: float
    """Of the penalty's term in it."""
    forcing: float
    """Of the gap at the start."""


class Level(NamedTuple):
    """The terms of the objective where the quadratic was made."""

    lambda_: float
    loss: float
    linear: float
    """The part of the loss that is linear, where residuals are at their limit."""


@kernel()
def new_work(size: int, count: int, state_size: int) -> Work:
    """For `size` variables in `count` blocks."""
    floats, flags, width = np.empty((5, size)), np.empty((3, count), np.int64), size + state_size
    origin, z0, z, eta, ridge = floats[0], floats[1], floats[2], floats[3], floats[4]
    history, scratch = new_history(width, size), new_scratch(size)
    return Work(origin, z0, z, eta, ridge, flags[0], flags[1], flags[2], np.empty(width), history, scratch)


@inner
def _objective(
    blocks: Blocks, hessian: Hessian, work: Work, point: Floats, lambda_: float, mu: float
) -> float:
    """The objective with barrier mu, up to a constant. Leaves the point's eta in `work`."""
    origin, z0, eta, offsets = work.origin, work.z0, work.eta, hessian.offsets
    beta, state = point[: len(z0)], point[len(z0) :]
    quadratic = penalty = 0.0
    if hessian.form == GRAM:
        for j in range(len(beta)):
            quadratic -= (beta[j] - origin[j]) * (z0[j] + 0.5 * state[j])
    else:
        quadratic = 0.5 * dot(state, state) - dot(state[hessian.n_rows :], state[hessian.n_rows :])
        for j in range(len(beta)):
            quadratic -= (beta[j] - origin[j]) * z0[j]
    for block in range(len(work.awake)):
        start, stop = offsets[block], offsets[block + 1]
        if stop - start == 1:
            penalty += abs(beta[start])
        elif not work.smooth[block]:
            penalty += np.sqrt((stop - start) * dot(beta[start:stop], beta[start:stop]))
        elif work.awake[block]:
            magnitudes(
                blocks,
                blocks.starts[hessian.blocks[block]],
                beta[start:stop],
                mu,
                eta[start:stop],
                work.scratch,
            )
            for j in range(start, stop):
                penalty += eta[j] - mu * np.log(eta[j])
    return quadratic + lambda_ * penalty


@inner
def _majorise(blocks: Blocks, hessian: Hessian, work: Work) -> None:
    for block in range(len(work.awake)):
        if work.smooth[block] and work.awake[block]:
            start, stop = hessian.offsets[block], hessian.offsets[block + 1]
            ridge_weights(
                blocks,
                blocks.starts[hessian.blocks[block]],
                work.eta[start:stop],
                work.ridge[start:stop],
                work.scratch,
            )


@inner
def _inspect(
    blocks: Blocks, hessian: Hessian, work: Work, point: Floats, level: Level, mu: float
) -> tuple[float, float, int, bool]:
    """Measure the gap, wake the blocks that should leave zero, and zero the smooth ones that belong there.

    Returns the gap, the penalty, the number of smooth variables awake, and whether a block was woken or
    zeroed.
    """
    z, eta, awake, offsets, lambda_ = work.z, work.eta, work.awake, hessian.offsets, level.lambda_
    beta, state = point[: len(z)], point[len(z) :]
    slopes(hessian, work.z0, state, 0, z)
    gain = dot(z, beta)
    penalty, worst, moving, changed = 0.0, lambda_, 0, False
    for block in range(len(awake)):
        start, stop = offsets[block], offsets[block + 1]
        length = pull = 0.0
        for j in range(np.uint64(start), np.uint64(stop)):
            length += beta[j] * beta[j]
            pull += z[j] * z[j]
        if not work.smooth[block]:
            penalty += np.sqrt((stop - start) * length)
            norm = np.sqrt(pull / (stop - start))
            if norm > lambda_ and not awake[block]:
                awake[block], changed = 1, True
        else:
            place, own_z = blocks.starts[hessian.blocks[block]], z[start:stop]
            if not awake[block]:
                norm = zero_bound(blocks, place, own_z, lambda_, work.scratch)
                awake[block] = norm > lambda_
                changed |= norm > lambda_
            else:
                norm = dual_bound(blocks, place, own_z, eta[start:stop], work.ridge[start:stop], work.scratch)
                own_penalty = own_gain = reach = 0.0
                for j in range(start, stop):
                    own_penalty += np.sqrt(max(eta[j] * (eta[j] - 2 * mu), 0.0))
                    own_gain += z[j] * beta[j]
                    reach += abs(beta[j]) * np.sqrt(hessian.diagonal[j])
                penalty += own_penalty
                zero_is_better = own_gain + 0.5 * reach * reach < lambda_ * own_penalty
                if (
                    zero_is_better
                    and not work.tried[block]
                    and zero_bound(blocks, place, own_z, lambda_, work.scratch) <= lambda_
                ):
                    for j in range(start, stop):
                        beta[j] = -beta[j]
                    move(hessian, state, start, beta[start:stop])
                    fill(beta[start:stop], 0.0)
                    awake[block], work.tried[block], changed = 0, 1, True
            moving += awake[block] * (stop - start)
        worst = max(worst, norm)
    shrink = lambda_ / worst
    misfit = (1 - shrink) * level.linear + (1 - shrink) ** 2 * (level.loss - level.linear)
    return lambda_ * penalty - shrink * gain + misfit, penalty, moving, changed


@inner
def minimise(
    blocks: Blocks,
    hessian: Hessian,
    work: Work,
    point: Floats,
    level: Level,
    goal: Goal,
    mu: float,
    max_sweeps: int,
    resumed: bool,
) -> tuple[float, int, float]:
    """Accelerated sweeps from `work.origin`, under a falling barrier.

    Leaves the minimiser in `point`. Returns the last barrier, the sweeps made, and the gap at the start.
    A `resumed` problem has had its zeros tried, so only its gap can call for more sweeps.
    """
    fill(point, 0.0)
    copy(work.origin, point[: len(work.origin)])
    for block in range(len(work.awake)):
        beta = point[hessian.offsets[block] : hessian.offsets[block + 1]]
        work.smooth[block] = blocks.smooth[hessian.blocks[block]]
        work.awake[block], work.tried[block] = dot(beta, beta) > 0, resumed
    history, swept, lambda_ = work.history, work.swept, level.lambda_
    value = _objective(blocks, hessian, work, point, lambda_, mu)
    sweeps = remembered = unchecked = most_moving = 0
    due, change, check_below, first_gap = True, 0.0, 0.0, 0.0
    while sweeps < max_sweeps:
        _majorise(blocks, hessian, work)
        if due:
            gap, penalty, moving, changed = _inspect(blocks, hessian, work, point, level, mu)
            first_gap = first_gap if sweeps else gap
            wanted = max(goal.tolerance * (level.loss + lambda_ * penalty), goal.slack * lambda_ * penalty)
            wanted = max(wanted, goal.forcing * first_gap)
            if gap <= wanted and (not changed or (resumed and not sweeps)):
                break
            cost = lambda_ * moving  # of the barrier, for each unit of mu
            if moving:
                lowest = BARRIER_SHARE * wanted / cost
                next_mu = mu
                if gap < 4 * cost * mu and mu > 1.2 * lowest:
                    next_mu = max(lowest, mu / BARRIER_DROP)
                elif moving > most_moving and (changed or not resumed):  # room to grow from near zero
                    next_mu = max(mu, lowest, gap / (cost * (BARRIER_DROP if penalty else 1.0)))
                if next_mu != mu:
                    mu, changed = next_mu, True
                    for block in range(len(work.tried)):
                        work.tried[block] = 0
            check_below = change * min(0.5, max(wanted, 2 * cost * mu) / gap)
            most_moving = max(most_moving, moving)
            due, unchecked = False, 0
            if changed:
                remembered = 0
                value = _objective(blocks, hessian, work, point, lambda_, mu)
                _majorise(blocks, hessian, work)
        copy(point, swept)
        change = sweep(hessian, work.smooth, work.awake, work.z0, work.ridge, lambda_, swept, work.scratch)
        if sweeps == 0:
            check_below = change * min(0.5, max(wanted, 2 * cost * mu, 0.01 * gap) / gap)
        remember(history, remembered, point, swept)
        sweeps, remembered, unchecked = sweeps + 1, remembered + 1, unchecked + 1
        due = change <= check_below or unchecked == CHECK_EVERY or sweeps == max_sweeps
        if remembered > 1 and not due:  # only a sweep leaves exact zeros, so only its points are inspected
            extrapolate(history, remembered, point)
            mixed = _objective(blocks, hessian, work, point, lambda_, mu)
            if mixed <= value + 1e-14 * abs(value):
                value = mixed
                continue
        copy(swept, point)
        value = _objective(blocks, hessian, work, point, lambda_, mu)
    return mu, sweeps, first_gap
