"""The losses. A new one is a case of `terms`, and a class listed in `FAMILIES`; no solver changes.

Every method works cell by cell, on a target `y` and one or more rows of linear predictors `f`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numba import float64, int64
from scipy.special import expit, gammaln, xlogy

from spinflow.arrays import Floats
from spinflow.errors import InputError
from spinflow.jit import inner, kernel

MAX_LOG_MEAN = 300.0  # keeps exp, and sums of it, finite
GAUSSIAN, HUBER, BINOMIAL, POISSON = range(4)
_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)  # lgamma would take most of a Poisson fit's time


@inner
def terms(code: int, limit: float, y: float, f: float) -> tuple[float, float, float]:
    """One row's loss, its residual, which is minus the slope in f, and its curvature."""
    if code == BINOMIAL:
        sign, odds = 2 * y - 1, math.exp(-abs(f))
        miss = (odds if sign * f > 0 else 1.0) / (1 + odds)
        return max(-sign * f, 0.0) + math.log1p(odds), sign * miss, odds / (1 + odds) ** 2
    if code == POISSON:
        mean = math.exp(min(f, MAX_LOG_MEAN))
        listed = 0 <= y < len(_LOG_FACTORIALS) and y == int(y)
        return mean - y * f + (_LOG_FACTORIALS[int(y)] if listed else math.lgamma(y + 1)), y - mean, mean
    size = abs(y - f)
    if code == HUBER and size > limit:
        # There is no curvature here, but a little keeps Newton's steps bounded.
        return limit * (size - 0.5 * limit), math.copysign(limit, y - f), 0.02 * limit / size
    return 0.5 * size * size, y - f, 1.0


@kernel(float64[:, :, ::1](int64, float64, float64[:], float64[:, :]))
def _all_terms(code: int, limit: float, y: Floats, f: Floats) -> Floats:
    out = np.empty((3, len(f), len(y)))
    for row in range(len(f)):
        for i in range(len(y)):
            out[0, row, i], out[1, row, i], out[2, row, i] = terms(code, limit, y[i], f[row, i])
    return out


def _rounded_up(values: Floats) -> Floats:
    """Zero where rounding left a value just under it, as it does on rows that a covariate separates."""
    return np.where(values > -1e-15, np.maximum(values, 0), values)


@dataclass(frozen=True)
class Loss(ABC):
    """A non-negative convex loss of one row."""

    scale: float = 1.0
    """The size of a typical residual, which the fit estimates where `needs_scale` is set."""

    code: ClassVar[int]
    """Its case of `terms`."""
    needs_scale: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    logarithmic: ClassVar[bool] = False
    """Whether solutions are more nearly linear in log lambda than in lambda."""
    stratified: ClassVar[bool] = False
    """Whether folds should balance the target's values."""
    measure: ClassVar[str] = "deviance"
    """The name of `score`."""

    def terms(self, y: Floats, f: Floats) -> Floats:
        """The losses, the residuals and the curvatures, stacked."""
        return _all_terms(self.code, self.residual_limit(), y, np.atleast_2d(f)).reshape(3, *f.shape)

    def value(self, y: Floats, f: Floats) -> Floats:
        return np.asarray(self.terms(y, f)[0])

    @abstractmethod
    def dual(self, y: Floats, residual: Floats) -> Floats:
        """The minimum over f of value(y, f) + residual * f. NaN or -inf where there is none."""

    def residual_limit(self) -> float:
        """The largest residual that `dual` admits for any y."""
        return np.inf

    def mean(self, f: Floats) -> Floats:
        """The prediction on the target's scale."""
        return f

    def link(self, mean: float) -> float:
        """The inverse of `mean`."""
        return mean

    def least(self, y: Floats) -> Floats:
        """The loss of a perfect prediction."""
        return self.dual(y, np.zeros_like(y))

    def score(self, y: Floats, f: Floats) -> Floats:
        """The error of a held-out row."""
        return 2 * (self.value(y, f) - self.least(y))

    def check(self, y: Floats) -> None:
        """Refuse a target that this loss cannot fit."""
        if y.min() == y.max():
            raise InputError("The target has only one value, so there is nothing to predict.")


class Gaussian(Loss):
    """Half the squared error."""

    code = GAUSSIAN
    quadratic = True
    measure = "squared_error"

    def dual(self, y: Floats, residual: Floats) -> Floats:
        return residual * (y - 0.5 * residual)


class Huber(Gaussian):
    """Half the squared error up to `residual_limit`, and linear beyond it."""

    TUNING: ClassVar[float] = 1.345  # in units of scale: 95% efficient under Gaussian noise
    code = HUBER
    needs_scale = True
    quadratic = False
    measure = "absolute_error"  # the same in every fold, unlike the loss, whose scale each fold estimates

    def residual_limit(self) -> float:
        return self.TUNING * self.scale

    def score(self, y: Floats, f: Floats) -> Floats:
        return np.abs(y - f)


class Binomial(Loss):
    """The negative log-likelihood of a 0/1 target with log-odds f."""

    code = BINOMIAL
    logarithmic = True
    stratified = True

    def dual(self, y: Floats, residual: Floats) -> Floats:
        miss = _rounded_up((2 * y - 1) * residual)
        return np.asarray(-xlogy(miss, miss) - xlogy(1 - miss, 1 - miss))

    def mean(self, f: Floats) -> Floats:
        return np.asarray(expit(f))

    def link(self, mean: float) -> float:
        return float(np.log(mean / (1 - mean)))

    def check(self, y: Floats) -> None:
        super().check(y)
        if not np.isin(y, (0, 1)).all():
            raise InputError("The binomial family needs a target with two values, coded 0 and 1.")


class Poisson(Loss):
    """The negative log-likelihood of a count with log-mean f."""

    code = POISSON

    def dual(self, y: Floats, residual: Floats) -> Floats:
        mean = _rounded_up(y - residual)
        return np.asarray(mean - xlogy(mean, mean) + gammaln(y + 1))

    def mean(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, MAX_LOG_MEAN))

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def check(self, y: Floats) -> None:
        super().check(y)
        if y.min() < 0:
            raise InputError(f"The poisson family needs counts, but the target goes down to {y.min():g}.")


FAMILIES: dict[str, type[Loss]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "huber": Huber,
    "poisson": Poisson,
}
