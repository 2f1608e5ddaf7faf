"""A whole fit: tune t and lambda, solve to a certified optimum, cut the support and refit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from spinflow import threads
from spinflow.arrays import Array, Floats, Ints
from spinflow.errors import InputError
from spinflow.graphs.estimate import Correlation
from spinflow.heatflow import support, tuning
from spinflow.heatflow.certificate import Accuracy
from spinflow.heatflow.design import Design
from spinflow.heatflow.first_order import solve_first_order
from spinflow.heatflow.folds import Folds
from spinflow.heatflow.inputs import Data, GraphSource, Settings
from spinflow.heatflow.kernels import EndpointFlow, Flow
from spinflow.heatflow.losses import FAMILIES, Loss
from spinflow.heatflow.outliers import Outliers
from spinflow.heatflow.points import null_point
from spinflow.heatflow.problem import Problem, effective_size
from spinflow.heatflow.solver import Solution, Solver
from spinflow.progress import Progress, part, silent

LARGE = 2_000_000  # cells of x, from which folds are worth sending to other workers, and too big to keep
LARGEST_VALUE = 1e50  # keeps squared errors, and their squares, finite

Outcome = TypeVar("Outcome")
Job = Callable[[Progress], Outcome]
Shard = Callable[[int, Progress], dict[str, Array]]
FanOut = Callable[[Shard, int, float, float], list[dict[str, Array]]]
"""Returns shard(index, progress) for each index below a count, between two shares of the whole progress."""


@dataclass(frozen=True)
class Fit:
    """Coefficients are in the data's units, one for each variable of x."""

    coefficients: Floats
    intercept: float
    raw_coefficients: Floats
    raw_intercept: float
    t: float
    """Zero for the two lassos, and 1 under walks' end points."""
    lambda_max: float
    optimum: Solution
    """On the penalty's scale, with `lambda_` and the certificate."""
    heat: Floats
    cut: float
    refit_converged: bool
    graph_converged: bool
    tuning_converged: bool
    """Whether everything did in the folds, and on the rest of the path."""
    groups: list[Ints]
    path: list[Solution]
    surface: tuning.Surface | None
    cuts: support.Cuts | None
    n_folds: int | None
    loss: Loss
    flow: Flow
    """The graph and its spectrum. It, `heat` and the solutions are on the `penalized` variables."""
    penalized: Ints
    fill: Floats
    """What stood for each variable's missing cells."""
    factor: Floats
    """What each variable was multiplied by; zero for a constant one."""
    spread: Floats
    """Each variable's standard deviation."""


def fit(
    data: Data,
    graph: GraphSource | None = None,
    settings: Settings = Settings(),  # noqa: B008  (frozen)
    progress: Progress = silent,
    fan_out: FanOut | None = None,
) -> Fit:
    """Minimise loss(y, b0 + x beta) + lambda * sum_j sqrt((K beta^2)_j), tuning what `settings` leave open.

    The default graph is estimated from correlations. A large fit sends its folds through `fan_out`.
    """
    data = data.repeated() if data.counts else data
    if not sparse.issparse(data.x):
        data = replace(data, x=np.asfortranarray(data.x, np.float64))
    graph = Correlation() if graph is None else graph
    fitting = _Fitting(data, graph, settings, progress, fan_out)
    with threads.limit():
        robust = np.isfinite(FAMILIES[settings.family]().residual_limit())
        if robust and (outliers := Outliers(data, fitting.weights)).rows.size:
            found = _Fitting(outliers.pulled_in, graph, settings, progress, fan_out).run()
            limit = found.loss.residual_limit()
            fits = (found.coefficients, found.intercept), (found.raw_coefficients, found.raw_intercept)
            if all(outliers.stay_beyond(limit, *each, found.fill) for each in fits):
                path = [outliers.restored(solution, limit) for solution in found.path]
                return replace(found, optimum=outliers.restored(found.optimum, limit), path=path)
        return fitting.run()


class _Fitting:
    def __init__(
        self, data: Data, graph: GraphSource, settings: Settings, progress: Progress, fan_out: FanOut | None
    ) -> None:
        self.data, self.settings, self.progress = data, settings, progress
        self.graph: GraphSource | Flow = graph
        self.weights = np.ones(len(data.y)) if data.weights is None else np.asarray(data.weights, float)
        if np.count_nonzero(self.weights) < 2:
            raise InputError("A regression needs at least two rows.")
        for what, values in {
            "A variable": data.x.data if sparse.issparse(data.x) else data.x,
            "The target": data.y,
        }.items():
            if max(np.nanmax(values, initial=0), -np.nanmin(values, initial=0)) > LARGEST_VALUE:
                raise InputError(
                    f"{what} has a value past {LARGEST_VALUE:g}, which is too large to fit. Rescale it."
                )
        FAMILIES[settings.family]().check(data.y[self.weights > 0])
        self.n_samples = effective_size(self.weights, data.counts)
        self.grid = tuning.grid_for(len(data.y), data.x.shape[1], settings.model)
        self.large = data.x.size >= LARGE
        self.fan_out = fan_out if fan_out is not None and self.large else self._in_place
        self._fold_problems: dict[int, tuple[Problem, Design]] = {}
        self._share = 0.0

    def run(self) -> Fit:
        settings, grid = self.settings, self.grid
        [axes] = self.fan_out(self._axes, 1, 0.0, 0.05)
        times, tops = axes["times"], axes["tops"]
        lambdas = np.array([[settings.lambda_] if settings.lambda_ else grid.lambdas(top) for top in tops])

        validated = lambdas.size > 1 or settings.threshold
        scores = self._scores(times, tops, lambdas) if validated else []
        surface = tuning.Surface.of(times, lambdas, scores, self.n_samples) if lambdas.size > 1 else None
        row, column = surface.best() if surface else (0, 0)
        t, lambda_, self._share = float(times[row]), float(lambdas[row, column]), 0.75

        problem = self.whole
        path, optimum = self._solve(t, grid.lambdas(tops[row], lambda_), lambdas[row, column + 1 :])
        refitter = support.Refitter(
            problem, t, lambda_, optimum.beta, optimum.gamma, support.heat_time(problem, t)
        )
        cuts, cut_scores, cut, relaxation = None, [], 0.0, 1.0
        if settings.threshold and refitter.heat.any():
            optima = [(fold["beta"][row, column], fold["gamma"][row, column]) for fold in scores]
            candidates = support.candidates(refitter.heat, self.n_samples)
            cut_scores = self._cut_scores(t, lambda_, optima, candidates)
            cuts = support.Cuts.of(candidates, refitter.heat, cut_scores, self.n_samples)
            cut, relaxation = float(cuts.cuts[cuts.best]), float(cuts.relaxations[cuts.best])
        beta, gamma, refit_converged = refitter.refit(cut, relaxation, 1e-12, self._heartbeat)
        return Fit(
            *problem.in_units(beta, gamma),
            *problem.in_units(optimum.beta, optimum.gamma),
            t=t,
            lambda_max=float(tops[row]),
            optimum=optimum,
            heat=refitter.heat,
            cut=cut,
            refit_converged=refit_converged,
            graph_converged=problem.graph_converged,
            tuning_converged=all(fold["converged"].all() for fold in [*scores, *cut_scores])
            and all(solution.converged for solution in path if solution is not optimum),
            groups=support.groups(problem, beta),
            path=path,
            surface=surface,
            cuts=cuts,
            n_folds=self.folds.count if validated else None,
            loss=problem.loss,
            flow=problem.flow,
            penalized=problem.penalized,
            fill=problem.scaling.fill,
            factor=problem.scaling.factor,
            spread=problem.scaling.spread,
        )

    @cached_property
    def whole(self) -> Problem:
        problem = self._problem(self.weights, self._heartbeat)
        if not problem.scaling.factor[problem.penalized].any():
            raise InputError("No penalised variable varies, so there is nothing to select.")
        design = problem.design
        if len(problem.unpenalized):
            left = design.y - problem.loss.mean(null_point(design, problem.loss).predictor)
            if np.abs(left).max() < 1e-10 * np.ptp(design.y):
                raise InputError(
                    "The unpenalised covariates explain the target exactly, so there is nothing to select."
                )
        return problem

    @cached_property
    def folds(self) -> Folds:
        return Folds(self.data, self.weights, self.settings)

    def _problem(self, weights: Floats, progress: Progress) -> Problem:
        problem = Problem(self.data, weights, self.graph, self.settings, progress)
        if not problem.estimates_graph:
            self.graph = problem.flow  # which then serves every fold
        return problem

    def _fold(self, fold: int, progress: Progress) -> tuple[Problem, Design]:
        if fold in self._fold_problems:
            return self._fold_problems[fold]
        held_out = self.folds.held_out(fold)
        problem = self._problem(self.weights - held_out, lambda _: progress(0.0))
        _ = problem.flow, problem.loss  # before threads share them
        pair = problem, problem.design_of(held_out)
        if self.data.x.size * self.folds.count < 10 * LARGE:
            self._fold_problems[fold] = pair
        return pair

    def _axes(self, index: int, progress: Progress) -> dict[str, Array]:
        """The times to try, and the lambda at which each one's path starts."""
        problem, settings = self.whole, self.settings
        if isinstance(problem.flow, EndpointFlow):
            times = np.ones(1)
        elif settings.model != "heat_flow":
            times = np.zeros(1)
        else:
            times = (
                problem.flow.times(self.grid.n_times) if settings.t is None else np.array([settings.t], float)
            )
        tops = np.array([tuning.largest_lambda(problem, t, progress) for t in times])
        return {"times": times, "tops": tops}

    def _scores(self, times: Floats, tops: Floats, lambdas: Floats) -> list[dict[str, Array]]:
        """Each fold's part of the surface."""
        count, last = self.folds.count, len(times) - 1

        def path(fold: tuple[Problem, Design], row: int, depth: int | None = None) -> Job[dict[str, Array]]:
            return partial(tuning.score_path, *fold, self.grid, times[row], tops[row], depth)

        def by_fold(paths: list[dict[str, Array]]) -> list[dict[str, Array]]:
            return [tuning.stacked(paths[fold::count]) for fold in range(count)]

        def all_times(index: int, progress: Progress) -> dict[str, Array]:
            fold = self._fold(index, progress)
            return tuning.stacked(_side_by_side([path(fold, row) for row in range(len(times))], progress))

        if self.large or last < 2 or self.settings.lambda_:
            return self.fan_out(all_times, count, 0.05, 0.75)
        # With every fold at hand, the two limits can go first, and show how far down the others need go.
        folds = _side_by_side([partial(self._fold, index) for index in range(count)], self._heartbeat)
        ends = [0, last]
        outer = _side_by_side([path(f, row) for row in ends for f in folds], part(self._report, 0.05, 0.35))
        depth = tuning.Surface.of(times[ends], lambdas[ends], by_fold(outer), self.n_samples).depth()
        jobs = [path(fold, row, depth) for row in range(1, last) for fold in folds]
        return by_fold([*outer[:count], *_side_by_side(jobs, part(self._report, 0.35, 0.75)), *outer[count:]])

    def _solve(self, t: float, lambdas: Floats, beyond: Floats) -> tuple[list[Solution], Solution]:
        """The path on all rows, and the optimum at the last of `lambdas`."""
        problem, settings = self.whole, self.settings
        penalty = problem.flow.penalty(t)
        solver = Solver(problem.design, problem.loss, penalty)
        path = solver.path(lambdas[:-1], self.grid.accuracy, self._heartbeat)
        if settings.solver == "certified":
            [optimum] = solver.path(lambdas[-1:], Accuracy(settings.tolerance), self._heartbeat)
        else:
            options = settings.solver, Accuracy(settings.tolerance), settings.seed, self._heartbeat
            optimum = solve_first_order(problem.design, problem.loss, penalty, float(lambdas[-1]), *options)
        beyond = beyond[: self.grid.per_decade // 2]
        return [*path, optimum, *solver.path(beyond, self.grid.accuracy, self._heartbeat)], optimum

    def _cut_scores(
        self, t: float, lambda_: float, optima: list[tuple[Floats, Floats]], candidates: support.Candidates
    ) -> list[dict[str, Array]]:
        """Validate the cuts on each fold's own optimum."""
        heat_time = support.heat_time(self.whole, t)

        def score(fold: int, progress: Progress) -> dict[str, Array]:
            problem, held_out = self._fold(fold, progress)
            refitter = support.Refitter(problem, t, lambda_, *optima[fold], heat_time)
            return refitter.score(held_out, candidates, progress)

        return self._in_place(score, self.folds.count, 0.85, 1)

    def _heartbeat(self, share: float) -> None:
        """Give the caller the chance to stop the work, without claiming progress."""
        self.progress(self._share)

    def _report(self, share: float) -> None:
        self._share = max(self._share, share)
        self.progress(self._share)

    def _in_place(self, shard: Shard, count: int, start: float, end: float) -> list[dict[str, Array]]:
        return _side_by_side(
            [partial(shard, index) for index in range(count)], part(self._report, start, end)
        )


def _side_by_side(jobs: list[Job[Outcome]], progress: Progress) -> list[Outcome]:
    """Run jobs on the budget's threads, and report the mean of their progress."""
    done = [0.0] * len(jobs)

    def run(index: int) -> Outcome:
        def report(share: float) -> None:
            done[index] = max(done[index], share)
            progress(sum(done) / len(done))

        outcome = jobs[index](report)
        report(1.0)
        return outcome

    return threads.map(run, range(len(jobs)))
