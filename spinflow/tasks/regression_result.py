"""From a fitted regression to its result."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from spinflow.arrays import Floats, Ints
from spinflow.errors import listing
from spinflow.heatflow.fitting import Fit
from spinflow.heatflow.inputs import Settings
from spinflow.heatflow.kernels import EndpointFlow
from spinflow.schemas import regression as schemas
from spinflow.schemas.base import Notice
from spinflow.schemas.graphs import GraphEdge
from spinflow.tasks.data import DesignData

PATH_VARIABLES = 50
EDGES_ECHOED = 20_000  # of a graph that the user already has


def result_of(
    request: schemas.RegressionRequest,
    sample: DesignData,
    settings: Settings,
    fit: Fit,
    notices: list[Notice],
) -> schemas.RegressionResult:
    names, support, optimum = sample.names, np.flatnonzero(fit.coefficients), fit.optimum
    warm = np.flatnonzero(fit.heat)
    kernel = fit.flow.name if fit.flow.flows(fit.t) else None
    return schemas.RegressionResult(
        model=request.model,
        target=request.target,
        n_samples=sample.n_samples,
        variables=names,
        coefficients=dict(zip(names, fit.coefficients.tolist(), strict=True)),
        intercept=fit.intercept,
        raw_coefficients=dict(zip(names, fit.raw_coefficients.tolist(), strict=True)),
        raw_intercept=fit.raw_intercept,
        support=[names[index] for index in support],
        groups=[[names[index] for index in group] for group in fit.groups],
        t=_time(request, fit, fit.t),
        lambda_=optimum.lambda_,
        heat=_by_name(names, fit.penalized[warm], fit.heat[warm]),
        cut=fit.cut,
        path=_path(names, fit),
        cv=_cross_validation(request, fit) if fit.n_folds else None,
        graph=None if request.model == "lasso" else _graph(request, names, fit),
        diagnostics=_diagnostics(request, fit),
        settings=schemas.RegressionSettings(
            **request.model_dump(
                include={"standardize", "intercept", "threshold", "unpenalized", "solver", "tolerance"}
            ),
            family=settings.family,
            huber_delta=fit.loss.residual_limit() if fit.loss.needs_scale else None,
            kernel=kernel,
            walks=request.walks if kernel == "walks" and not isinstance(fit.flow, EndpointFlow) else None,
            folds=fit.n_folds,
            time_order=request.time_order,
            seed=request.seed,
        ),
        coding=sample.coding,
        scales=dict(zip(names, fit.spread.tolist(), strict=True)),
        fill_values=_by_name(names, support, fit.fill[support]),
        warnings=[*notices, *_data_warnings(sample, fit), *_fit_warnings(request, fit)],
    )


def _by_name(names: list[str], positions: Ints, values: Floats) -> dict[str, float]:
    return {names[index]: value for index, value in zip(positions.tolist(), values.tolist(), strict=True)}


def _time(request: schemas.RegressionRequest, fit: Fit, t: float) -> schemas.Time | None:
    if isinstance(fit.flow, EndpointFlow):
        return None
    return "infinity" if t == np.inf or request.model == "group_lasso" else t


def _path(names: list[str], fit: Fit) -> list[schemas.PathPoint]:
    on_path = np.abs([solution.beta for solution in fit.path]).max(axis=0)
    shown = np.lexsort((-on_path, -np.abs(fit.optimum.beta)))[:PATH_VARIABLES]
    shown = shown[on_path[shown] > 0]
    variables = fit.penalized[shown]
    return [
        schemas.PathPoint(
            lambda_=solution.lambda_,
            n_nonzero=np.count_nonzero(solution.beta),
            loss=solution.loss,
            coefficients=_by_name(names, variables, solution.beta[shown] * fit.factor[variables]),
        )
        for solution in fit.path
    ]


def _cross_validation(request: schemas.RegressionRequest, fit: Fit) -> schemas.CrossValidation:
    curves, cuts = [], []
    if surface := fit.surface:
        for row, reached in enumerate(~np.isnan(surface.errors)):
            curves.append(
                schemas.CvCurve(
                    t=_time(request, fit, surface.times[row]),
                    lambdas=surface.lambdas[row, reached].tolist(),
                    errors=surface.errors[row, reached].tolist(),
                    standard_errors=surface.standard_errors[row, reached].tolist(),
                )
            )
    if ladder := fit.cuts:
        rungs = zip(ladder.cuts, ladder.n_kept.tolist(), ladder.errors, ladder.standard_errors, strict=True)
        cuts = [
            schemas.CvCut(cut=cut, n_kept=n, error=error, standard_error=se) for cut, n, error, se in rungs
        ]
    return schemas.CrossValidation(measure=fit.loss.measure, surface=curves, cuts=cuts)


def _graph(request: schemas.RegressionRequest, names: list[str], fit: Fit) -> schemas.VariableGraph:
    kind = request.graph.kind if request.graph else "correlation"
    estimated = kind in ("correlation", "glasso")
    upper = sparse.triu(fit.flow.adjacency, 1, format="csr").sorted_indices().tocoo()
    sources, targets, shown = fit.penalized[upper.row], fit.penalized[upper.col], np.arange(upper.nnz)
    if not estimated and upper.nnz > EDGES_ECHOED:
        shown = np.flatnonzero((fit.coefficients[sources] != 0) & (fit.coefficients[targets] != 0))[
            :EDGES_ECHOED
        ]
    edges = zip(sources[shown].tolist(), targets[shown].tolist(), upper.data[shown].tolist(), strict=True)
    return schemas.VariableGraph(
        kind=kind,
        estimated=estimated,
        n_edges=upper.nnz,
        n_components=len(fit.flow.starts) - 1,
        edges=[GraphEdge(source=names[s], target=names[t], weight=weight) for s, t, weight in edges],
    )


def _diagnostics(request: schemas.RegressionRequest, fit: Fit) -> schemas.RegressionDiagnostics:
    flows = request.model == "heat_flow" and not isinstance(fit.flow, EndpointFlow)
    gap = fit.flow.spectral_gap if flows else None
    return schemas.RegressionDiagnostics(
        objective=fit.optimum.objective,
        duality_gap=fit.optimum.gap,
        converged=fit.optimum.converged,
        iterations=fit.optimum.iterations,
        lambda_max=fit.lambda_max,
        spectral_gap=gap,
        mixing_error=len(fit.penalized) ** 1.5 * np.exp(-fit.t * gap / 2) if gap else None,
    )


def _data_warnings(sample: DesignData, fit: Fit) -> Iterator[Notice]:
    if holed := [sample.names[index] for index in np.flatnonzero(np.isnan(sample.features.sum(axis=0)))]:
        message = f"Missing cells of {listing(holed)} were filled with the mean of the rows being fitted."
        yield Notice(code="imputed", message=message, variables=holed)
    if constant := [sample.names[index] for index in np.flatnonzero(fit.factor == 0)]:
        message = f"These variables do not vary, so their coefficients are zero: {listing(constant)}."
        yield Notice(code="constant_variables", message=message, variables=constant)


def _fit_warnings(request: schemas.RegressionRequest, fit: Fit) -> Iterator[Notice]:
    if not fit.optimum.converged:
        message = (
            f"The {request.solver} solver stopped at a relative duality gap of {fit.optimum.gap:.1e}, "
            f"short of {request.tolerance:g}. The objective is within that share of the optimum."
        )
        yield Notice(code="not_converged", message=message)
    if not fit.refit_converged:
        message = "The refit after the cut did not converge. `raw_coefficients` does not depend on it."
        yield Notice(code="refit_not_converged", message=message)
    if not fit.graph_converged:
        message = (
            "The graphical lasso did not converge, so the graph is approximate. A larger alpha is easier."
        )
        yield Notice(code="graph_not_converged", message=message)
    if not fit.tuning_converged:
        message = (
            "Some fits inside cross-validation or along the path did not converge, "
            "so t, lambda and the cut may not be the best."
        )
        yield Notice(code="tuning_not_converged", message=message)
    if fit.surface and fit.surface.still_falling():
        message = "The held-out error was still falling at the last lambda. A smaller one may do better."
        yield Notice(code="lambda_at_edge", message=message)
    if not fit.groups:
        yield Notice(code="empty_support", message="No penalised variable was selected.")
    if request.model != "lasso" and not fit.flow.adjacency.nnz:
        yield Notice(code="no_edges", message="The graph has no edges, so this fit is the lasso.")
