"""Proximal Newton steps on a working set, for one lambda after another, under one Hessian."""

from typing import NamedTuple

import numba
import numpy as np
from numba import int64, types

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.descent import Goal, Level, Work, minimise, new_work
from spinflow.heatflow.design import Design
from spinflow.heatflow.losses import Loss, terms
from spinflow.heatflow.penalty import BLOCKS, Blocks
from spinflow.heatflow.points import Points
from spinflow.heatflow.products import Columns, combine, correlate
from spinflow.heatflow.quadratic import Quadratic
from spinflow.heatflow.sweeps import EMPTY, Hessian
from spinflow.jit import inner, kernel
from spinflow.loops import add_scaled, dot, dots, fill, subtract_rows

USUAL_STEPS = 2  # for one lambda; any more are blamed on the Hessian's age


class Model(NamedTuple):
    """The design, the loss, and what goes with the Hessian of a `Quadratic`."""

    columns: Columns
    free: Floats
    y: Floats
    weights: Floats
    code: int
    limit: float
    quadratic: bool
    logarithmic: bool
    positions: Ints
    variables: Ints
    curvature: Floats
    lift: Floats
    state_size: int

    @classmethod
    def of(cls, design: Design, loss: Loss, quadratic: Quadratic) -> "Model":
        data = design.for_kernels, design.free, design.y, design.weights
        kind = loss.code, loss.residual_limit(), loss.quadratic, loss.logarithmic
        working_set = quadratic.positions, quadratic.variables
        return cls(*data, *kind, *working_set, quadratic.curvature, quadratic.lift, quadratic.state_size)


class Limits(NamedTuple):
    sweeps: int
    steps: int
    """After which a point is given up."""
    sweeps_at_once: int
    patience: int
    """Steps beyond the usual, after which the call returns for a new Hessian."""


class Room(NamedTuple):
    """Scratch space."""

    point: Floats
    residual: Floats
    projected: Floats
    moved: Floats
    gamma_step: Floats


class Standing(NamedTuple):
    """The loss at a point."""

    loss: float
    linear: float
    """Its part past the residuals' limit."""
    scale: float
    """Its curvature over the Hessian's. That mostly rises or falls on all rows together."""


@inner
def _carry_on(points: Points, row: int, logarithmic: bool) -> None:
    """Start a point where the two before it lead."""
    first, second, third = points.lambda_[row - 2], points.lambda_[row - 1], points.lambda_[row]
    reach = (
        np.log(third / second) / np.log(second / first)
        if logarithmic
        else (third - second) / (second - first)
    )
    reach = reach if 0 < reach < 2 else 0.0
    points.barrier[row] = points.barrier[row - 1]
    for values in (points.beta, points.gamma, points.predictor):
        own, last, before = values[row], values[row - 1], values[row - 2]
        for i in range(len(own)):
            own[i] = last[i] + reach * (last[i] - before[i])


@inner
def _evaluate(model: Model, predictor: Floats, residual: Floats) -> Standing:
    """Also fills the weighted residual."""
    loss = linear = curvature = assumed = 0.0
    for i in range(len(predictor)):
        value, pull, bend = terms(model.code, model.limit, model.y[i], predictor[i])
        weight = model.weights[i]
        residual[i] = weight * pull
        loss += weight * value
        linear += weight * (value - 0.5 * pull * pull) if abs(pull) >= model.limit else 0.0
        curvature += weight * bend
        assumed += model.curvature[i]
    return Standing(loss, linear, min(max(curvature / assumed, 0.25), 4.0))


@inner
def _linearise(model: Model, room: Room, work: Work, beta: Floats, scale: float) -> float:
    """Set the quadratic's origin and slope, for the loss over `scale`. Returns what gamma alone can gain."""
    residual, projected, gamma_step = room.residual, room.projected, room.gamma_step
    dots(model.lift, residual, gamma_step)
    fill(projected, 0.0)
    subtract_rows(projected, gamma_step, model.free)
    gain = -0.5 * dot(projected, residual) / scale
    for i in range(len(projected)):
        projected[i] = (residual[i] + model.curvature[i] * projected[i]) / scale
    correlate(model.columns, model.variables, projected, work.z0)
    for j in range(len(work.origin)):
        work.origin[j] = beta[model.positions[j]]
    return gain


@inner
def _step(model: Model, room: Room, work: Work, points: Points, row: int, before: Standing) -> Standing:
    """Move towards the quadratic's minimiser, as far as the loss bends little more than it does."""
    point, residual, left, moved, gamma_step = room
    steps, predictor, scale = work.z, points.predictor[row], before.scale
    for j in range(len(steps)):
        steps[j] = point[j] - work.origin[j]
    combine(model.columns, model.variables, steps, moved)
    for i in range(len(left)):
        left[i] = model.curvature[i] * moved[i] - residual[i] / scale
    dots(model.lift, left, gamma_step)  # its negative
    subtract_rows(moved, gamma_step, model.free)
    allowed = 0.0
    for i in range(len(moved)):
        allowed += moved[i] * (0.8 * scale * model.curvature[i] * moved[i] - residual[i])
    share, after = 1.0, before
    for _ in range(60):
        for i in range(len(left)):
            left[i] = predictor[i] + share * moved[i]
        after = _evaluate(model, left, residual)
        if model.quadratic or after.loss <= before.loss * (1 + 1e-12) + share * allowed:
            break
        share /= 2
    for j in range(len(steps)):
        points.beta[row, model.positions[j]] = point[j] + (share - 1) * steps[j]
    add_scaled(points.gamma[row], -share, gamma_step)
    add_scaled(predictor, share, moved)
    return after


def _signature() -> object:
    vector, matrix, indices = np.zeros(1), np.zeros((1, 1)), np.zeros(1, np.int64)
    model = Model(
        Columns.of(matrix), matrix, vector, vector, 0, 0.0, False, False, indices, indices, vector, matrix, 0
    )
    points = Points.at(0.0, vector, vector, vector, 0.0)
    arguments = EMPTY, model, points, indices, Goal(0.0, 0.0, 0.0), Limits(0, 0, 0, 0)
    return types.UniTuple(int64, 2)(BLOCKS, *map(numba.typeof, arguments))


@kernel(_signature())
def advance(
    blocks: Blocks,
    hessian: Hessian,
    model: Model,
    points: Points,
    rows: Ints,
    goal: Goal,
    limits: Limits,
) -> tuple[int, int]:
    """Bring these rows of `points` to the goal, in turn. Returns how many got there, and the patience left.

    The gap is estimated from the quadratic at the true gradient. Where a certificate has found a larger
    one, the aim is that much lower.
    """
    size, n_rows = len(model.positions), len(model.y)
    work, vectors = new_work(size, len(hessian.blocks), model.state_size), np.empty((3, n_rows))
    room = Room(
        np.empty(size + model.state_size), vectors[0], vectors[1], vectors[2], np.empty(len(model.free))
    )
    budget, patience = limits.sweeps_at_once, limits.patience
    for done in range(len(rows)):
        row = rows[done]
        if not points.steps[row]:
            _carry_on(points, row, model.logarithmic)
        standing, aim = _evaluate(model, points.predictor[row], room.residual), goal
        doubted = points.gap[row] > 0  # by a certificate, so it takes a step whatever the estimate says
        while points.steps[row] < limits.steps and points.sweeps[row] < limits.sweeps:
            if budget <= 0 or patience < 0:
                return done, patience
            loss, linear, scale = standing
            gain = _linearise(model, room, work, points.beta[row], scale)
            level = Level(points.lambda_[row] / scale, loss / scale, linear / scale)
            most, resumed = min(max(budget, 50), limits.sweeps - points.sweeps[row]), points.steps[row] > 0
            points.barrier[row], sweeps, gap = minimise(
                blocks, hessian, work, room.point, level, aim, points.barrier[row], most, resumed
            )
            points.steps[row] += 1
            points.sweeps[row] += sweeps
            budget -= sweeps + 1
            if doubted:
                caution = min(max(gap * scale / points.gap[row], 1e-3), 1.0)
                aim, points.gap[row] = Goal(caution * goal.tolerance, caution * goal.slack, goal.forcing), 0.0
            elif not sweeps and gain <= 0.1 * aim.tolerance * loss:
                break
            standing = _step(model, room, work, points, row, standing)
            if model.quadratic and 0 < sweeps < most:
                break
            doubted = False
            patience -= points.steps[row] > USUAL_STEPS and not model.quadratic
    return len(rows), patience
