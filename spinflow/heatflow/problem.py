"""Everything that is learnt from one set of training rows before a penalty is solved for.

A fold's problem sees its own rows alone: means, scales, the estimated graph and Huber's scale.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from spinflow.arrays import Floats, Ints
from spinflow.graphs.estimate import Estimator
from spinflow.heatflow.clusters import cliques, merged, spectral_clusters
from spinflow.heatflow.design import Design, Scaling, independent_rows
from spinflow.heatflow.inputs import Data, Endpoints, GraphSource, Settings
from spinflow.heatflow.kernels import EndpointFlow, Flow, flow_on
from spinflow.heatflow.losses import FAMILIES, Huber, Loss
from spinflow.heatflow.penalty import Penalty
from spinflow.heatflow.solver import Solver
from spinflow.matrices import Matrix, dense
from spinflow.progress import Progress

MAD_TO_SD = 1.4826  # under Gaussian noise
SCALE_ROUNDS = 8


def effective_size(weights: Floats, counts: bool) -> float:
    return float(weights.sum() if counts else weights.sum() ** 2 / (weights @ weights))


class Problem:
    def __init__(
        self, data: Data, weights: Floats, graph: GraphSource | Flow, settings: Settings, progress: Progress
    ) -> None:
        self.data, self.settings, self._progress = data, settings, progress
        self.n_samples = effective_size(weights, data.counts)
        self.unpenalized = np.unique(np.array(data.unpenalized, np.int64))
        self.penalized = np.setdiff1d(np.arange(data.x.shape[1]), self.unpenalized)
        ties = self.penalized if data.ties is None else data.ties[self.penalized]
        self.ties: Ints = np.unique(ties, return_inverse=True)[1]

        rows = np.flatnonzero(weights)
        shares = weights[rows] / weights.sum()
        self.scaling, columns = Scaling.learn(data.x, rows, shares, settings.standardize, settings.intercept)
        columns, free = self._split(columns)
        self._basis = independent_rows(free, shares)
        self.design = Design(columns, self._basis @ free, data.y[rows], shares)
        self.flow, self.graph_converged = self._flow(graph)
        self.loss = self._loss()
        self.compact = self.design.compact(self.loss)

    def design_of(self, weights: Floats) -> Design:
        """Other rows, transformed as the training rows were. Their weights are left as given."""
        rows = np.flatnonzero(weights)
        columns, free = self._split(self.scaling.apply(self.data.x, rows))
        return Design(columns, self._basis @ free, self.data.y[rows], weights[rows])

    def _split(self, columns: Matrix) -> tuple[Matrix, Floats]:
        ones = np.ones((int(self.settings.intercept), columns.shape[1]))
        if not len(self.unpenalized):
            return columns, ones
        return columns[self.penalized], np.vstack([dense(columns[self.unpenalized]), ones])

    def in_units(self, beta: Floats, gamma: Floats) -> tuple[Floats, float]:
        """The coefficients of all variables, and the intercept, in the data's units."""
        free = gamma @ self._basis
        coefficients = np.empty(self.data.x.shape[1])
        coefficients[self.penalized], coefficients[self.unpenalized] = beta, free[: len(self.unpenalized)]
        coefficients = coefficients * self.scaling.factor + 0.0  # which turns -0.0 into 0.0
        return coefficients, float(free[len(self.unpenalized) :].sum() - coefficients @ self.scaling.centre)

    def _flow(self, source: GraphSource | Flow) -> tuple[Flow, bool]:
        """The heat flow on the penalised variables, and whether its graph's estimate, if any, converged.

        The two lassos are its t = 0, under their own ties.
        """
        settings, ties, design = self.settings, self.ties, self.design
        if isinstance(source, Flow):
            return source, True
        if isinstance(source, Endpoints):
            return EndpointFlow(self._on_penalized(source.counts), ties), True
        if settings.model == "lasso":
            return flow_on(cliques(ties), ties), True
        if isinstance(source, Estimator):
            graph, converged = source.estimate(design.columns, design.weights, self.n_samples, self._progress)
        else:
            graph, converged = self._on_penalized(source), True
        if settings.model == "group_lasso":
            return flow_on(graph, merged(spectral_clusters(graph, settings.n_groups), ties)), converged
        if ties.max() + 1 < len(ties):
            graph = graph.maximum(cliques(ties) * (graph.data.max() if graph.nnz else 1.0))
        return flow_on(graph, ties, settings.kernel, settings.walks, settings.seed), converged

    def _on_penalized(self, matrix: Matrix) -> Matrix:
        return sparse.csr_array(matrix, dtype=np.float64)[self.penalized][:, self.penalized]

    def _loss(self) -> Loss:
        loss = FAMILIES[self.settings.family]()
        if self.settings.huber_delta is not None:
            return replace(loss, scale=self.settings.huber_delta / Huber.TUNING)
        return self._with_scale(loss) if loss.needs_scale else loss

    def _with_scale(self, loss: Loss) -> Loss:
        """Alternate a robust scale of the residuals with a lasso at the noise level that it implies."""
        design, lasso = self.design, Penalty.of_groups(np.arange(len(self.penalized)))
        spreads = (self.scaling.spread * self.scaling.factor)[self.penalized]
        spread = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
        noise_level = spread * np.sqrt(2 * np.log(2 * len(self.penalized)) / self.n_samples)
        scale = _robust_scale(design.y, design.weights)
        for _ in range(SCALE_ROUNDS):
            solver = Solver(design, replace(loss, scale=scale), lasso)
            [pilot] = solver.path(np.array([scale * noise_level]), progress=self._progress)
            previous, scale = (
                scale,
                _robust_scale(design.y - design.predictor(pilot.beta, pilot.gamma), design.weights),
            )
            if not 1e-6 * previous < scale < 0.9 * previous:
                return replace(loss, scale=scale if scale > 1e-6 * previous else previous)
        return replace(loss, scale=scale)


def _robust_scale(values: Floats, weights: Floats) -> float:
    """From the median absolute deviation, or the mean one where most values are equal."""

    def median(numbers: Floats) -> float:
        return float(np.quantile(numbers, 0.5 + 1e-9, weights=weights, method="inverted_cdf"))

    deviations = np.abs(values - median(values))
    mean = float(weights @ deviations)
    return MAD_TO_SD * median(deviations) if median(deviations) > 1e-6 * mean else mean
