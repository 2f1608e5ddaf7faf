"""Choose t and lambda by cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spinflow.arrays import Array, Floats
from spinflow.heatflow.certificate import CERTIFIED, Accuracy
from spinflow.heatflow.design import Design
from spinflow.heatflow.folds import error_sums, mean_errors
from spinflow.heatflow.problem import Problem
from spinflow.heatflow.solver import Solution, Solver, lambda_max
from spinflow.progress import Progress

DECADES = 4  # of lambda, at most
OVERFITTED = 0.25  # the training loss over the held-out one, and over the empty model's
EXACT_UP_TO = 4000  # cells: there it costs little to keep the order of the columns from deciding near ties
COARSE_FROM = 5000  # variables
PAST_LIMITS = 3  # lambdas that the times between the limits try beyond the best of either limit


@dataclass(frozen=True)
class Grid:
    """How finely t and lambda are searched. The accuracy moves held-out errors less than their noise."""

    n_times: int
    """Between the two limits."""
    per_decade: int
    accuracy: Accuracy

    def lambdas(self, top: float, last: float | None = None) -> Floats:
        """Falling lambdas from `top`, which end at `last` if that is given."""
        grid = top * np.logspace(0, -DECADES, DECADES * self.per_decade + 1)
        return grid if last is None else np.r_[grid[grid > last * (1 + 1e-9)], last]


def grid_for(n_rows: int, n_variables: int, model: str) -> Grid:
    if model == "heat_flow" and n_variables >= COARSE_FROM:
        return Grid(2, 4, Accuracy(1e-3, slack=0.2))
    return Grid(4, 8, CERTIFIED if n_rows * n_variables <= EXACT_UP_TO else Accuracy(1e-3, slack=0.02))


def largest_lambda(problem: Problem, t: float, progress: Progress) -> float:
    progress(0.0)
    return max(lambda_max(problem.compact, problem.loss, problem.flow.penalty(t)), 1e-100)


def score_path(
    problem: Problem,
    held_out: Design,
    grid: Grid,
    t: float,
    top: float,
    depth: int | None,
    progress: Progress,
) -> dict[str, Array]:
    """One fold's path at one time, down the grid's first `depth` lambdas at most.

    Returns each lambda's `error_sums`, beta and gamma; how many were reached; and whether all converged.
    """
    loss, fixed, train = problem.loss, problem.settings.lambda_, problem.compact
    floor, held_out_floor = loss.least(train.y) @ train.weights, loss.least(held_out.y) @ held_out.weights
    solver, lambdas = Solver(train, loss, problem.flow.rough_penalty(t)), grid.lambdas(top, fixed)
    may_stop = fixed is None and not (loss.quadratic and 2 * len(problem.penalized) < problem.n_samples)
    path: list[Solution] = []
    sums, excess = np.zeros((0, 3)), np.zeros(0)
    for batch in solver.batches(lambdas[:depth], grid.accuracy, progress, grid.per_decade * may_stop):
        path += batch
        predictors = held_out.predictor(*_coefficients(batch))
        sums = np.vstack([sums, error_sums(loss.score(held_out.y, predictors), held_out.weights)])
        if may_stop:
            excess = np.append(excess, loss.value(held_out.y, predictors) @ held_out.weights - held_out_floor)
            left = np.array([solution.loss for solution in path]) - floor
            overfitted = left < OVERFITTED * np.minimum(excess / sums[:, 0], left[0])
            if (stops := overfitted[1:] & (sums[1:, 1] > 0.99 * sums[:-1, 1])).any():
                del path[stops.argmax() + 2 :]
                break
    # An overfitted model that has stopped improving will not recover, so its last fit stands for the rest.
    shown = np.minimum(np.arange(len(lambdas)), len(path) - 1) if fixed is None else np.array([-1])
    betas, gammas = _coefficients(path)
    return {
        "sums": sums[shown],
        "beta": betas[shown],
        "gamma": gammas[shown],
        "reached": np.array(len(path)),
        "converged": np.array(problem.graph_converged and all(solution.converged for solution in path)),
    }


def _coefficients(path: list[Solution]) -> tuple[Floats, Floats]:
    return np.array([solution.beta for solution in path]), np.array([solution.gamma for solution in path])


def best_step(folds: list[dict[str, Array]]) -> int:
    """The place of the best lambda, from each fold's path at one time."""
    return int(np.nanargmin(_curves(folds, 1.0)[0]))


def _curves(folds: list[dict[str, Array]], n_samples: float) -> tuple[Floats, Floats]:
    errors, standard_errors = mean_errors(np.sum([fold["sums"] for fold in folds], axis=0), n_samples)
    reached = np.median([fold["reached"] for fold in folds], axis=0)
    errors[np.arange(errors.shape[-1]) >= np.expand_dims(reached, -1)] = np.nan
    return errors, standard_errors


@dataclass(frozen=True)
class Surface:
    """Mean held-out errors, as times by lambdas. NaN where most folds had stopped."""

    times: Floats
    lambdas: Floats
    errors: Floats
    standard_errors: Floats

    @classmethod
    def of(cls, times: Floats, lambdas: Floats, folds: list[dict[str, Array]], n_samples: float) -> Self:
        """From each fold's `score_path`, stacked over the times."""
        return cls(times, lambdas, *_curves(folds, n_samples))

    def best(self) -> tuple[int, int]:
        row, column = np.unravel_index(np.nanargmin(self.errors), self.errors.shape)
        return int(row), int(column)

    def still_falling(self) -> bool:
        """Whether the best lambda is the grid's last, and clearly better than the one before."""
        errors = self.errors[self.best()[0]]
        return len(errors) > 1 and bool(errors[-1] < 0.99 * errors[-2])
