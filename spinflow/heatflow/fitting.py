"""A whole fit: tune t and lambda, solve to a certified optimum, cut the support and refit."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from spinflow import threads
from spinflow.arrays import Floats, Ints
from spinflow.errors import InputError
from spinflow.graphs.estimate import Correlation, Estimator
from spinflow.heatflow import support, tuning
from spinflow.heatflow.certificate import Accuracy
from spinflow.heatflow.first_order import solve_first_order
from spinflow.heatflow.folds import Folds
from spinflow.heatflow.inputs import Data, GraphSource, Settings
from spinflow.heatflow.kernels import EndpointFlow, Flow
from spinflow.heatflow.losses import FAMILIES, Loss
from spinflow.heatflow.outliers import Outliers
from spinflow.heatflow.points import null_point
from spinflow.heatflow.problem import Problem, effective_size
from spinflow.heatflow.schedule import Arrays, FanOut, Schedule, side_by_side
from spinflow.heatflow.solver import Solution, Solver
from spinflow.heatflow.validation import Validation
from spinflow.progress import Progress, silent

LARGE = 2_000_000  # cells of x, from which folds are worth sending to other workers
THREADS_FROM = 100_000  # cells of x and of a Gram matrix: with fewer, threads mostly wait for the interpreter
LARGEST_VALUE = 1e50  # keeps squared errors, and their squares, finite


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
    n_rows, size = data.x.shape
    with threads.limit(1 if size * (n_rows + size) < THREADS_FROM else None):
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
        self.data, self.settings = data, settings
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
        self.schedule = Schedule(progress, fan_out if self.large else None)

    def run(self) -> Fit:
        settings, grid = self.settings, self.grid
        [axes] = self.schedule.anywhere(self._axes, 1, 0.0, 0.05)
        times, tops = axes["times"], axes["tops"]
        lambdas = np.array([[settings.lambda_] if settings.lambda_ else grid.lambdas(top) for top in tops])

        validated = lambdas.size > 1 or settings.threshold
        scores = self._scores(times, tops) if validated else []
        surface = tuning.Surface.of(times, lambdas, scores, self.n_samples) if lambdas.size > 1 else None
        row, column = surface.best() if surface else (0, 0)
        t, lambda_ = float(times[row]), float(lambdas[row, column])

        problem = self.whole
        path, optimum = self._solve(t, grid.lambdas(tops[row], lambda_), lambdas[row, column + 1 :])
        heat_time = support.heat_time(problem, t)
        refitter = support.Refitter(problem, t, lambda_, optimum.beta, optimum.gamma, heat_time)
        cuts, cut_scores, cut, relaxation = None, [], 0.0, 1.0
        if settings.threshold and refitter.heat.any():
            optima = [(fold["beta"][row, column], fold["gamma"][row, column]) for fold in scores]
            candidates = support.candidates(refitter.heat, self.n_samples)
            cut_scores = self.validation.cuts(t, lambda_, heat_time, optima, candidates)
            cuts = support.Cuts.of(candidates, refitter.heat, cut_scores, self.n_samples)
            cut, relaxation = float(cuts.cuts[cuts.best]), float(cuts.relaxations[cuts.best])
        beta, gamma, refit_converged = refitter.refit(cut, relaxation, 1e-12, self.schedule.heartbeat)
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
            n_folds=self.validation.folds.count if validated else None,
            loss=problem.loss,
            flow=problem.flow,
            penalized=problem.penalized,
            fill=problem.scaling.fill,
            factor=problem.scaling.factor,
            spread=problem.scaling.spread,
        )

    @cached_property
    def whole(self) -> Problem:
        problem = self._problem(self.weights, self.schedule.heartbeat)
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
    def validation(self) -> Validation:
        folds = Folds(self.data, self.weights, self.settings)
        return Validation(folds, self._problem, self.schedule, self.data.x.size)

    def _problem(self, weights: Floats, progress: Progress) -> Problem:
        problem = Problem(self.data, weights, self.graph, self.settings, progress)
        if not isinstance(self.graph, Estimator) or self.settings.model == "lasso":
            self.graph = problem.flow  # which owes nothing to the rows, and so serves every fold
        return problem

    def _axes(self, index: int, progress: Progress) -> Arrays:
        """The times to try, and the lambda at which each one's path starts."""
        problem, settings = self.whole, self.settings
        if isinstance(problem.flow, EndpointFlow):
            times = np.ones(1)
        elif settings.model != "heat_flow":
            times = np.zeros(1)
        elif settings.t is None:
            times = problem.flow.times(self.grid.n_times)
        else:
            times = np.array([settings.t], float)
        tops = side_by_side([partial(tuning.largest_lambda, problem, t) for t in times], progress)
        return {"times": times, "tops": np.array(tops)}

    def _scores(self, times: Floats, tops: Floats) -> list[Arrays]:
        if self.large or len(times) < 3 or self.settings.lambda_:
            return self.validation.whole_paths(self.grid, times, tops)
        return self.validation.staged_paths(self.grid, times, tops)

    def _solve(self, t: float, lambdas: Floats, beyond: Floats) -> tuple[list[Solution], Solution]:
        """The path on all rows, and the optimum at the last of `lambdas`."""
        problem, settings, heartbeat = self.whole, self.settings, self.schedule.heartbeat
        penalty = problem.flow.penalty(t)
        solver = Solver(problem.compact, problem.loss, penalty)
        path = solver.path(lambdas[:-1], self.grid.accuracy, heartbeat)
        if settings.solver == "certified":
            [optimum] = solver.path(lambdas[-1:], Accuracy(settings.tolerance), heartbeat)
        else:
            options = settings.solver, Accuracy(settings.tolerance), settings.seed, heartbeat
            optimum = solve_first_order(problem.design, problem.loss, penalty, float(lambdas[-1]), *options)
        beyond = beyond[: self.grid.per_decade // 2]
        return [*path, optimum, *solver.path(beyond, self.grid.accuracy, heartbeat)], optimum
