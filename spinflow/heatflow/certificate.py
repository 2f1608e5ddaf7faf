"""The duality gap, which every solver stops on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spinflow.arrays import Bools, Floats
from spinflow.heatflow.design import Design
from spinflow.heatflow.losses import Loss
from spinflow.heatflow.penalty import Penalty, assess
from spinflow.heatflow.points import Points


class Certificates(NamedTuple):
    """How far from optimal each point can be, and which blocks hold it back."""

    loss: Floats
    objective: Floats
    gap: Floats
    """An upper bound on the objective minus the optimum."""
    norms: Floats
    """For each block, a bound on the dual norm of the loss's gradient."""


@dataclass(frozen=True)
class Accuracy:
    """The gap at which a solver stops: the larger of two shares."""

    tolerance: float
    """Of the objective."""
    slack: float = 0.0
    """Of the penalty's term in it. That is like being unsure of lambda by this share."""

    def met(self, proof: Certificates) -> Bools:
        return proof.gap <= np.maximum(
            self.tolerance * proof.objective, self.slack * (proof.objective - proof.loss)
        )


CERTIFIED = Accuracy(1e-6)


def certify(design: Design, loss: Loss, penalty: Penalty, points: Points) -> Certificates:
    """Bound each point's distance from the optimum by a feasible point of the dual problem.

    That point is the residual, made orthogonal to the unpenalised variables and then shrunk until its
    correlation with the others has a dual norm of at most lambda.
    """
    y, weights, free, lambdas = design.y, design.weights, design.free, points.lambda_
    values, residual, curvature = loss.terms(y, points.predictor) * weights
    hessians = (curvature[:, None, :] * free) @ free.T
    hessians += np.eye(len(free)) * (1e-15 * curvature.sum(axis=1) + 1e-300)[:, None, None]
    gamma_step = np.linalg.solve(hessians, (residual @ free.T)[:, :, None])[:, :, 0].astype(float)
    # Projecting in the curvature's metric moves a row in proportion to its room in the dual's domain.
    projected = residual - curvature * (gamma_step @ free)
    slope = design.correlate(penalty.order, projected)
    penalties, norms = assess(penalty.blocks, points.beta, slope, lambdas, points.barrier)

    feasible = projected / weights
    excess = np.maximum(norms.max(axis=1) / lambdas, np.abs(feasible).max(axis=1) / loss.residual_limit())
    feasible /= np.maximum(excess, 1)[:, None]
    dual = np.fmax(loss.dual(y, feasible) @ weights, 0)  # a zero residual is always feasible
    losses = values.sum(axis=1)
    objective = losses + lambdas * penalties
    gap = np.maximum(objective - dual, 0) + 1e-14 * objective  # the allowance is for rounding
    return Certificates(losses, objective, gap, norms)
