"""Predict from a stored fit: a regression's target, or each Ising node given the rest."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from spinflow import limits
from spinflow.arrays import Floats
from spinflow.errors import InputError, listing
from spinflow.heatflow.design import filled
from spinflow.heatflow.losses import FAMILIES
from spinflow.schemas.base import Notice
from spinflow.schemas.data import Coding, DesignCoding
from spinflow.schemas.predict import PredictRequest, PredictResult, PredictSettings
from spinflow.tables import Table
from spinflow.tables.features import feature_groups, feature_names, features
from spinflow.tasks.context import Context
from spinflow.tasks.data import load, recode_spins
from spinflow.tasks.fits import Fit, load_fit


def run(request: PredictRequest, context: Context) -> PredictResult:
    fit = load_fit(request.job, context)
    table = load(request.data, context)
    result = PredictResult(
        model=fit["model"],
        n_rows=table.n_rows,
        predictions={},
        settings=PredictSettings(job=request.job),
        warnings=list(table.reading.warnings),
    )
    if blank := table.reading.n_empty_rows:
        message = f"Blank rows have no predictions, and the file has {blank:,}. Write NA in a row to keep it."
        result.warnings.append(Notice(code="blank_rows", message=message))
    if holed := (_ising if fit["model"] == "ising" else _regression)(fit, table, result):
        message = f"Missing cells of {listing(holed)} were filled with their means in the fit's data."
        result.warnings.append(Notice(code="imputed", message=message, variables=holed))
    return result


def _regression(fit: Fit, table: Table, result: PredictResult) -> list[str]:
    """Fill in the result, and return the variables that had missing cells."""
    coding, support, target = DesignCoding.model_validate(fit["coding"]), set(fit["support"]), fit["target"]
    dummies = feature_groups(coding)
    coding.columns = [name for name in coding.columns if support.intersection(dummies.get(name, [name]))]
    names = feature_names(coding)
    matrix = features(table, coding) if names else np.zeros((table.n_rows, 0))
    fill = np.array([fit["fill_values"].get(name, 0.0) for name in names])
    predictor = fit["intercept"] + filled(matrix, fill) @ np.array(
        [fit["coefficients"][name] for name in names]
    )
    means = FAMILIES[fit["settings"]["family"]]().mean(predictor)
    _require_finite(means)
    result.predictions[target] = means.tolist()
    if fit["settings"]["family"] == "binomial" and (values := coding.target):
        result.positive[target] = values.positive
        pair: list[Any] = [values.negative, values.positive]
        result.labels[target] = [pair[likelier] for likelier in (predictor > 0).tolist()]
    return [names[index] for index in np.flatnonzero(np.isnan(matrix.sum(axis=0)))]


def _ising(fit: Fit, table: Table, result: PredictResult) -> list[str]:
    """The same for each node's own regression, under which P(+1) = 1 / (1 + exp(-2 f))."""
    nodes, codings = fit["nodes"], [Coding.model_validate(coding) for coding in fit["codings"]]
    limits.require(table.n_rows * len(nodes), limits.MAX_PREDICTIONS, "predictions (rows times nodes)")
    result.positive = {coding.name: coding.positive for coding in codings}
    neighbours = {name for node in nodes for name in node["coefficients"]}
    used = [coding for coding in codings if coding.name in neighbours]
    position = {coding.name: index for index, coding in enumerate(used)}
    spins = recode_spins(table, used) if used else np.zeros((table.n_rows, 0), np.int8)
    means = {node["name"]: 2 * node["mean"] - 1 for node in nodes}
    coefficients = sparse.csr_array(
        (
            [value for node in nodes for value in node["coefficients"].values()],
            np.array([position[name] for node in nodes for name in node["coefficients"]], np.int64),
            np.cumsum([0, *(len(node["coefficients"]) for node in nodes)]),
        ),
        shape=(len(nodes), len(used)),
    )
    cells, holed = spins.T.astype(float, order="C"), np.flatnonzero(~spins.all(axis=0))
    for index in holed:
        cells[index, cells[index] == 0] = means[used[index].name]
    for node, pulls in zip(nodes, coefficients @ cells, strict=True):
        result.predictions[node["name"]] = expit(2 * (node["field"] + pulls), out=pulls)
    return [used[index].name for index in holed]


def _require_finite(means: Floats) -> None:
    if not np.isfinite(means).all():
        raise InputError(
            f"The values in row {np.argmin(np.isfinite(means)) + 1} are too large to predict from."
        )
