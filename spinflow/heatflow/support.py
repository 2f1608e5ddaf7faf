"""Cut the support where cross-validation allows.

The optimum is exactly zero only on whole components, so the support is the variables whose heat,
eta = sqrt(K beta^2), passes a cut. The optimum also solves a ridge problem with weights lambda K^T (1 / eta).
The refit solves that problem on the variables kept, with the weights as they are or relaxed.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from spinflow import threads
from spinflow.arrays import Array, Floats, Ints
from spinflow.heatflow.design import Design
from spinflow.heatflow.folds import error_sums, mean_errors
from spinflow.heatflow.kernels import EndpointFlow
from spinflow.heatflow.problem import Problem
from spinflow.heatflow.ridge import ridge_fit
from spinflow.progress import Progress

HEAT_STEPS = 5
RUNG = 1.5  # the ladder has at most one cut within each such factor of heat
N_RUNGS = 14
RELAXATIONS = (1.0, 0.25)  # of the ridge weights
DROP_CREDIT = 0.5  # in units of n log(error), for dropping a variable with no heat; none for a typical one
GAP_CREDIT = 6.0  # in the same unit, for each factor of e between the coolest kept and the warmest dropped
WIDE_GAP = 4.0  # a factor past which there is no more credit
MOST_KEPT = 4  # variables for each row, past which a cut is not worth its refits
CUT_TOLERANCE = 1e-4

Candidates = list[tuple[float, float]]
"""Cuts, each with a relaxation."""


def heat_time(problem: Problem, t: float) -> float:
    """When heat is read. After a long flow it is level over a whole component, which no cut could then part.

    So a tuned t is capped at a few steps of a walk: enough to level a tight group, but not a whole network.
    """
    tuned = problem.settings.t is None and t > 0 and not isinstance(problem.flow, EndpointFlow)
    return min(t, problem.flow.time_of(HEAT_STEPS)) if tuned else t


class Refit(NamedTuple):
    beta: Floats
    gamma: Floats
    converged: bool


class Refitter:
    """The heat of one optimum, and its refits."""

    def __init__(
        self, problem: Problem, t: float, lambda_: float, beta: Floats, gamma: Floats, heat_time: float
    ) -> None:
        self._loss, self._design = problem.loss, problem.compact
        self._beta, self._gamma = beta, gamma
        eta, ridge = problem.flow.penalty(t).weights(beta)
        eta = eta if heat_time == t else problem.flow.penalty(heat_time).weights(beta)[0]
        if problem.settings.t is None and t > 0:  # cold neighbours are no reason to drop a large coefficient
            eta = np.maximum(eta, np.abs(beta))
        self._ridge = lambda_ * np.minimum(ridge, 1e100)
        ties = problem.ties
        self.heat: Floats = np.sqrt(np.bincount(ties, eta**2) / np.bincount(ties))[ties]
        self.heat[problem.scaling.factor[problem.penalized] == 0] = 0.0

    def refit(self, cut: float, relaxation: float, tolerance: float, progress: Progress) -> Refit:
        """On the variables with more heat than `cut`."""
        kept = np.flatnonzero(self.heat > cut)
        if relaxation == 1 and len(kept) == np.count_nonzero(self.heat):
            return Refit(self._beta, self._gamma, True)
        point, converged = np.concatenate([self._beta[kept], self._gamma]), True
        if len(point):
            ridge = relaxation * self._ridge[kept]
            point, converged = ridge_fit(self._design, kept, self._loss, ridge, point, tolerance, progress)
        beta = np.zeros(len(self.heat))
        beta[kept] = point[: len(kept)]
        return Refit(beta, point[len(kept) :], converged)

    def score(self, held_out: Design, candidates: Candidates, progress: Progress) -> dict[str, Array]:
        """The held-out rows' `error_sums` under each candidate, and whether all their refits converged."""
        keys = [(int((self.heat > cut).sum()), relaxation) for cut, relaxation in candidates]
        distinct = dict(zip(keys, candidates, strict=True))
        found = threads.map(lambda each: self.refit(*each, CUT_TOLERANCE, progress), [*distinct.values()])
        refits = dict(zip(distinct, found, strict=True))
        betas, gammas, converged = map(np.array, zip(*(refits[key] for key in keys), strict=True))
        errors = self._loss.score(held_out.y, held_out.predictor(betas, gammas))
        return {"sums": error_sums(errors, held_out.weights), "converged": converged}


def candidates(heat: Floats, n_samples: float) -> Candidates:
    """No cut at all, and each cut of the ladder under each relaxation, unless it keeps far too many."""
    cuts = [cut for cut in ladder(heat).tolist() if (heat > cut).sum() <= MOST_KEPT * n_samples]
    return list(dict.fromkeys([(0.0, 1.0), *product(cuts, RELAXATIONS)]))


def ladder(heat: Floats) -> Floats:
    """Rising cuts: none, the widest gap between heats in each rung, the two-means cut, and everything."""
    levels, counts = np.unique(heat[heat > 0], return_counts=True)
    widths = levels[1:] / levels[:-1]
    middles = levels[1:] / np.minimum(np.sqrt(widths), 2)
    rungs = np.minimum(np.log(levels[-1] / middles) // np.log(RUNG), N_RUNGS)
    below, sums = counts.cumsum(), (levels * counts).cumsum()
    share = below[:-1] / below[-1]
    separation = (sums[-1] * share - sums[:-1]) ** 2 / (share * (1 - share))
    gaps = [np.argmax(widths * (rungs == rung)) for rung in np.unique(rungs)]
    gaps = sorted({*gaps, np.argmax(separation)}) if gaps else []
    return np.array([0.0, *(middles[gap] for gap in gaps if widths[gap] > 1 + 1e-6), 2 * levels[-1]])


@dataclass(frozen=True)
class Cuts:
    """The ladder, each cut under its better relaxation, and the one chosen."""

    cuts: Floats
    n_kept: Ints
    relaxations: Floats
    errors: Floats
    standard_errors: Floats
    best: int

    @classmethod
    def of(
        cls, candidates: Candidates, heat: Floats, folds: list[dict[str, Array]], n_samples: float
    ) -> Self:
        """From each fold's `Refitter.score`.

        Of the cuts within one standard error of the lowest error, the choice is the best once it is credited
        for the cool variables that it drops and for a wide gap in heat. Taking the sparsest would thin out
        groups whose members each add little.
        """
        sums = np.sum([fold["sums"] for fold in folds], axis=0)
        cuts, relaxations = np.transpose(candidates)
        order = np.lexsort((sums[:, 1], cuts))
        better = order[np.unique(cuts[order], return_index=True)[1]]
        errors, standard_errors = mean_errors(sums[better], n_samples)
        n_kept = (heat > cuts[better, None]).sum(axis=1)
        coolness = np.maximum(1 - heat / np.average(heat, weights=heat), 0)
        levels = np.r_[np.inf, np.sort(heat)[::-1], 0.0]
        widths = np.minimum(levels[n_kept] / np.maximum(levels[n_kept + 1], 1e-100), WIDE_GAP)
        credit = DROP_CREDIT * (heat <= cuts[better, None]) @ coolness + GAP_CREDIT * np.log(widths)
        charged = n_samples * np.log(errors + 1e-300) - credit
        charged[errors > errors.min() + standard_errors[errors.argmin()]] = np.inf
        return cls(cuts[better], n_kept, relaxations[better], errors, standard_errors, int(charged.argmin()))


def groups(problem: Problem, beta: Floats) -> list[Ints]:
    """The connected pieces of the support, as variables of x, the weightiest first."""
    support, flow = np.flatnonzero(beta), problem.flow
    if not len(support):
        return []
    if problem.settings.model == "heat_flow":
        labels = connected_components(flow.adjacency[support][:, support], directed=False)[1]
    else:
        labels = np.unique(flow.ties[support], return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    pieces = np.split(problem.penalized[support[order]], np.bincount(labels).cumsum()[:-1])
    return [pieces[label] for label in np.argsort(-np.bincount(labels, beta[support] ** 2), kind="stable")]
