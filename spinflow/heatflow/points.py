"""Candidate solutions, several at a time, and the one that every path starts from."""

from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.design import Design
from spinflow.heatflow.losses import Loss

MIN_CURVATURE = 1e-10  # relative to the mean; keeps the Hessian definite under separation
FIRST_BARRIER = 1e-100


class Points(NamedTuple):
    """Each array has a row for each candidate. Beta is in the penalty's order."""

    lambda_: Floats
    beta: Floats
    gamma: Floats
    predictor: Floats
    barrier: Floats
    gap: Floats
    """That a certificate found, until a step has answered it. Otherwise zero."""
    steps: Ints
    sweeps: Ints
    """Newton steps, and the sweeps within them, spent so far."""

    @classmethod
    def at(cls, lambda_: float, beta: Floats, gamma: Floats, predictor: Floats, barrier: float) -> "Points":
        return cls._make(np.array([value]) for value in (lambda_, beta, gamma, predictor, barrier, 0.0, 0, 0))

    def take(self, rows: Ints) -> "Points":
        return Points._make(values[rows] for values in self)

    def followed_by(self, lambdas: Floats) -> "Points":
        """These points, and then a copy of the last for each of `lambdas`."""
        count = len(self.beta)
        points = self.take(np.minimum(np.arange(count + len(lambdas)), count - 1))
        points.lambda_[count:] = lambdas
        points.gap[count:] = points.steps[count:] = points.sweeps[count:] = 0
        return points


def floored(curvature: Floats, weights: Floats) -> Floats:
    return np.asarray(np.maximum(curvature, (MIN_CURVATURE * curvature.sum() + 1e-100) * weights))


def null_point(design: Design, loss: Loss) -> Points:
    """Beta = 0, with the unpenalised coefficients fitted. Its lambda is NaN."""
    y, weights, free = design.y, design.weights, design.free
    level = loss.link(float(weights @ y)) if y.min() < y.max() else 0.0
    gamma = np.linalg.solve((free * weights) @ free.T, free @ weights * level).astype(float)
    for _ in range(100):
        values, residual, curvature = loss.terms(y, gamma @ free) * weights
        pull, value = free @ residual, values.sum()
        step = np.linalg.solve((free * floored(curvature, weights)) @ free.T, pull)
        if step @ pull <= 1e-22 * value:
            break
        while loss.value(y, (gamma + step) @ free) @ weights > value * (1 + 1e-13):
            step /= 2
        gamma = gamma + step
    return Points.at(np.nan, np.zeros(design.columns.shape[0]), gamma, gamma @ free, FIRST_BARRIER)
