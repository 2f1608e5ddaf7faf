"""The certified solver: proximal Newton steps on a working set, for several lambdas at a time.

Neighbouring lambdas share one Hessian, and one matrix product checks them all against every variable.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from spinflow.arrays import Bools, Floats, Ints
from spinflow.heatflow.certificate import CERTIFIED, Accuracy, Certificates, certify
from spinflow.heatflow.descent import Goal
from spinflow.heatflow.design import Design
from spinflow.heatflow.losses import Loss
from spinflow.heatflow.newton import Limits, Model, advance
from spinflow.heatflow.penalty import Penalty
from spinflow.heatflow.points import Points, floored, null_point
from spinflow.heatflow.quadratic import Quadratic
from spinflow.progress import Progress, silent

MAX_SWEEPS = 100_000  # for each lambda
MAX_STEPS = 1000  # Newton steps for each lambda
BATCH_SPAN = 0.7  # the smallest lambda of a batch over its largest
BATCH_CELLS = 2_000_000  # lambdas times rows or variables
WORK_AT_ONCE = 1e9  # multiplications in one call of the kernel, so that progress is reported each second
CHEAP_GRAM = 1.5e8  # multiplications, up to which a Hessian of all the variables may be made many times
MARGIN = 0.5  # the share of the allowed gap that the kernel aims at, since it only estimates the gap
FORCING = 0.15  # of the gap, which a Newton step leaves, since its model is only so good
PATIENCE = 8  # extra Newton steps, which cost about as much as a new Hessian


@dataclass(frozen=True)
class Solution:
    """A minimiser of loss(y, beta @ columns + gamma @ free) + lambda * penalty(beta), and its gap."""

    beta: Floats
    gamma: Floats
    lambda_: float
    loss: float
    objective: float
    gap: float
    """An upper bound on (objective - optimum) / objective."""
    converged: bool
    iterations: int


def solutions(penalty: Penalty, points: Points, proof: Certificates, accuracy: Accuracy) -> list[Solution]:
    betas = np.empty_like(points.beta)
    betas[:, penalty.order] = points.beta
    gaps = proof.gap / np.maximum(proof.objective, 1e-300)
    figures = points.lambda_, proof.loss, proof.objective, gaps, accuracy.met(proof), points.sweeps
    return list(map(Solution, betas, points.gamma, *(values.tolist() for values in figures)))


def lambda_max(design: Design, loss: Loss, penalty: Penalty) -> float:
    """A lambda at which beta = 0 is optimal: the smallest for groups, and close to it for other kernels."""
    design = design.compact(loss)
    return float(certify(design, loss, penalty, null_point(design, loss)).norms.max())


class Solver:
    """Solves for one lambda after another, each from the last two solutions."""

    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        design = design.compact(loss)
        self.design, self.loss, self.penalty = design, loss, penalty
        self._sizes = np.diff(penalty.blocks.starts)
        self._trail = null_point(design, loss).take(np.zeros(2, np.int64))
        self._norms: Floats | None = None
        """Of the last solution's certificate."""
        cheap = design.gram is not None or design.columns.shape[0] ** 2 * len(design.y) <= CHEAP_GRAM
        self._all_at_once = design.narrow and cheap
        self._renew(self._trail.predictor[-1])

    def path(
        self, lambdas: Floats, accuracy: Accuracy = CERTIFIED, progress: Progress = silent
    ) -> list[Solution]:
        """The solution at each of the falling `lambdas`."""
        return [solution for batch in self.batches(lambdas, accuracy, progress) for solution in batch]

    def batches(
        self, lambdas: Floats, accuracy: Accuracy, progress: Progress, most: int | None = None
    ) -> Iterator[list[Solution]]:
        """The same, a few at a time, for a caller that may stop early."""
        most, done = min(most or len(lambdas), max(1, BATCH_CELLS // max(self.design.columns.shape))), 0
        while done < len(lambdas):
            batch = lambdas[done : done + most]
            batch = batch if self._all_at_once else batch[batch >= BATCH_SPAN * batch[0]]
            yield self._solve(batch, accuracy, partial(progress, done / len(lambdas)))
            done += len(batch)

    def _solve(self, lambdas: Floats, accuracy: Accuracy, heartbeat: Callable[[], None]) -> list[Solution]:
        """Solve a batch on the working set, and widen that until the certificates hold for all variables."""
        points = self._trail.followed_by(lambdas)
        rows = np.arange(2, 2 + len(lambdas))
        if self._norms is None:
            self._norms = certify(self.design, self.loss, self.penalty, points.take(rows[:1])).norms[0]
        urge = self._norms / lambdas[-1]
        goal = Goal(MARGIN * accuracy.tolerance, MARGIN * accuracy.slack, FORCING * (not self.loss.quadratic))
        found: dict[int, Solution] = {}
        while len(rows):
            self._advance(points, rows, self._working_set(points, urge), goal, heartbeat)
            tried = points.take(rows)
            proof = certify(self.design, self.loss, self.penalty, tried)
            found |= zip(rows.tolist(), solutions(self.penalty, tried, proof, accuracy), strict=True)
            if rows[-1] == len(lambdas) + 1:
                self._norms = proof.norms[-1]
            left = ~accuracy.met(proof) & (tried.sweeps < MAX_SWEEPS) & (tried.steps < MAX_STEPS)
            urge = (proof.norms[left] / tried.lambda_[left, None]).max(axis=0, initial=0)
            points.gap[rows], rows = proof.gap, rows[left]
        self._trail = points.take(np.array([-2, -1]))
        return list(found.values())

    def _working_set(self, points: Points, urge: Floats) -> Ints:
        """The blocks in use, and those that most want to leave zero: their `urge` is over 1."""
        if self._all_at_once:
            return np.arange(len(self._sizes))
        in_use: Bools = np.logical_or.reduceat(points.beta.any(axis=0), self.penalty.blocks.starts[:-1])
        wanting = np.flatnonzero((urge > 1) & ~in_use)
        known, new = wanting[self._model.included[wanting]], wanting[~self._model.included[wanting]]
        new = new[np.argsort(-urge[new], kind="stable")]
        room = max(100, self._sizes[in_use].sum() // 2)
        new = new[: max(4, np.searchsorted(self._sizes[new].cumsum(), room))]
        return np.concatenate([np.flatnonzero(in_use), known, new])

    def _renew(self, predictor: Floats) -> None:
        """Start a new quadratic model, with the curvature at this predictor."""
        design = self.design
        curvature = floored(self.loss.terms(design.y, predictor)[2] * design.weights, design.weights)
        self._model, self._patience = Quadratic(design, self.penalty, curvature), PATIENCE

    def _advance(
        self,
        points: Points,
        rows: Ints,
        blocks: Ints,
        goal: Goal,
        heartbeat: Callable[[], None],
    ) -> None:
        """Move these rows of `points` to their optima on a working set that holds `blocks`."""
        kernel = self.penalty.blocks
        while len(rows):
            heartbeat()
            quadratic = self._model
            quadratic.extend(blocks)
            model = Model.of(self.design, self.loss, quadratic)
            cost = quadratic.sweep_cost + 6 * len(kernel.series) * len(kernel.forward.data) + 1000
            limits = Limits(MAX_SWEEPS, MAX_STEPS, max(50, int(WORK_AT_ONCE / cost)), self._patience)
            done, self._patience = advance(kernel, quadratic.hessian, model, points, rows, goal, limits)
            rows = rows[done:]
            if self._patience < 0 and len(rows):
                self._renew(points.predictor[rows[0]])
