"""From rows of spins to a network.

With x in {-1, +1}^p and f = h + theta . x_{-r}, node r's loss is the weighted mean of log(1 + exp(-2 x_r f)).
Ravikumar, Wainwright and Lafferty, Annals of Statistics 38 (2010).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from spinflow.arrays import Array, Bools, Floats, Ints, Spins
from spinflow.errors import InputError
from spinflow.ising import lasso, missing, refit
from spinflow.ising.fitted_graph import FittedGraph
from spinflow.ising.lasso import NodeFits
from spinflow.ising.network import Network
from spinflow.ising.regressions import Regressions
from spinflow.ising.rows import split_folds
from spinflow.ising.sample import Packed, Sample
from spinflow.ising.settings import Settings
from spinflow.progress import Progress, part, silent

NodeWork = Callable[[Ints, Progress], NodeFits]
Spread = Callable[[NodeWork, Ints, Progress], NodeFits]
"""Runs the work on all of the nodes, perhaps in parts and elsewhere."""

DEFAULTS = Settings()
EFFORT = {"ebic": 15, "cv": 40}  # for sizing batches: about how many single fits a node costs
# False edges for each variable that the model for filling cells may have: a missed edge biases them far more.
IMPUTATION_LENIENCE = 0.05


def in_place(work: NodeWork, nodes: Ints, progress: Progress) -> NodeFits:
    return work(nodes, progress)


def fit(
    spins: Spins,
    weights: Floats | None = None,
    settings: Settings = DEFAULTS,
    progress: Progress = silent,
    spread: Spread = in_place,
    folds: Ints | None = None,
) -> Network:
    """Fit rows of -1, +1 and 0 (missing). A weight counts as that many copies of its row.

    `folds` may give each row's fold for cross-validation.
    """
    weights = np.ones(len(spins)) if weights is None else np.asarray(weights, np.float64)
    if not weights.sum() > 0:
        raise InputError("There are no rows to fit.")
    observed = usable = None
    if np.count_nonzero(spins) < spins.size:
        rows, weights = missing.unfold(spins, weights, folds)
        spins, folds = spins[rows], None if folds is None else folds[rows]
        observed = spins != 0
    if settings.min_sum is not None:
        usable = _free_to_vary(spins, weights, settings.min_sum)
    if observed is not None:
        usable = observed if usable is None else usable & observed

    def sample_of(rows: Spins, too_rare: int, progress: Progress) -> Sample:
        masks = {"observed": observed, "usable": usable}
        return Sample.of(rows, weights, fields=settings.fields, too_rare=too_rare, progress=progress, **masks)

    if observed is not None:
        filling, progress = part(progress, 0, 0.8), part(progress, 0.8, 1)
        lenient = Settings(fwer=IMPUTATION_LENIENCE * spins.shape[1])
        spins = missing.impute(
            spins,
            weights,
            lambda rows: fit_sample(sample_of(rows, 0, silent), lenient),
            settings.seed,
            filling,
        )
    sample = sample_of(spins, 1 if settings.selection == "ebic" else 0, part(progress, 0, 0.1))
    split = split_folds(sample, spins, weights, usable, settings, folds) if settings.selection == "cv" else ()
    return fit_sample(sample, settings, part(progress, 0.1, 1), spread, split)


def fit_sample(
    sample: Sample,
    settings: Settings,
    progress: Progress = silent,
    spread: Spread = in_place,
    folds: Sequence[Packed] = (),
) -> Network:
    """Fit rows that are already packed. Only cross-validation needs `folds`."""

    def work(nodes: Ints, progress: Progress) -> NodeFits:
        effort = EFFORT.get(settings.selection, 1)
        return NodeFits.join(
            sample.map(lambda batch: _fit_nodes(sample, batch, settings, folds), nodes, progress, effort)
        )

    searching = settings.selection == "refit"
    fits = spread(work, sample.nodes, part(progress, 0, 0.4 if searching else 1))

    def per_node(values: Array, elsewhere: Array | float) -> Array:
        full = np.full(sample.p, elsewhere, values.dtype)
        full[fits.nodes] = values
        return full

    starts = np.concatenate([[0], per_node(fits.degrees, 0).cumsum()])
    regressions = Regressions.of(
        starts, fits.neighbours, fits.theta, per_node(fits.fields, sample.empty_fields)
    )
    if not searching:
        regressions.converged[fits.nodes], regressions.separated[fits.nodes] = fits.converged, fits.separated
        return Network(sample, settings, regressions, fits)
    graph = FittedGraph(sample, regressions)
    search = refit.select(graph, settings.fwer, settings.fdr, part(progress, 0.4, 1))
    return Network(sample, settings, graph.fits, fits, search)


def theory_lambdas(sample: Sample, scale: float) -> Floats:
    """Each node's scale * sqrt(log p / n)."""
    return np.asarray(scale * np.sqrt(math.log(max(len(sample.nodes), 2)) / np.maximum(sample.sizes, 1)))


def _fit_nodes(sample: Sample, nodes: Ints, settings: Settings, folds: Sequence[Packed]) -> NodeFits:
    match settings.selection:
        case "ebic":
            return lasso.by_ebic(sample, nodes, settings.gamma)
        case "cv":
            return lasso.by_cross_validation(sample, nodes, folds)
        case "refit":
            lambdas = refit.start_lambdas(sample, nodes)
        case "theory":
            lambdas = theory_lambdas(sample, settings.lambda_scale)[nodes]
        case "fixed":
            lambdas = np.full(len(nodes), settings.lambda_, np.float64)
    return lasso.at_lambdas(sample, nodes, lambdas, settings.standardised)


def _free_to_vary(spins: Spins, weights: Floats, min_sum: int) -> Bools:
    """The cells whose row would have reached `min_sum` without them. The others were forced to +1."""
    ones = spins > 0
    if short := weights[(spins >= 0).sum(axis=1) < min_sum].sum():
        raise InputError(
            f"`min_sum` says that every row has at least {min_sum} variables at +1, but "
            f"{math.ceil(short):,} rows have fewer. Remove those rows or lower `min_sum`."
        )
    return np.asarray(ones.sum(axis=1, dtype=np.int32)[:, None] - ones >= min_sum)
