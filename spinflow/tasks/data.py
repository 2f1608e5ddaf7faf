"""From a request's `data` and its options to the arrays that the numerics take. Loads no Numba."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.arrays import Floats, Ints, Spins
from spinflow.errors import InputError
from spinflow.progress import part
from spinflow.schemas.base import Notice, Request
from spinflow.schemas.data import (
    Coding,
    Data,
    DatasetData,
    DesignCoding,
    DesignRequest,
    RowsData,
    SpinRequest,
)
from spinflow.schemas.datasets import ColumnSummary, TableSummary
from spinflow.tables import Table, binary, features, from_rows, selection, summarize
from spinflow.tables.weights import WeightKind, row_weights, scaled, weight_kind
from spinflow.tasks import loading
from spinflow.tasks.context import Context


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a table that a fit uses."""

    table: Table  # all of it, for columns that the request set aside
    rows: Ints  # the table's rows that were kept
    names: list[str]
    weights: Floats | None  # positive: counts as given, or survey weights that sum to the effective size
    weight_kind: WeightKind | None
    notices: list[Notice]

    @property
    def n_samples(self) -> float:
        """The rows, their total count, or their effective sample size."""
        return len(self.rows) if self.weights is None else float(self.weights.sum())

    def text(self, name: str) -> list[str | None]:
        """Another column of the kept rows, such as groups or folds."""
        cells = self.table.text(name)
        return [cells[row] for row in self.rows.tolist()]


@dataclass(frozen=True, eq=False)
class SpinData(Sample):
    spins: Spins
    codings: list[Coding]


@dataclass(frozen=True, eq=False)
class DesignData(Sample):
    features: Any  # rows by `names`, NaN where missing: float64 in column order, or a CSC array
    groups: dict[str, list[str]]  # the dummies of each column of labels
    target: Floats  # numbers as given; two labels are 0 and 1
    events: Floats | None  # a two-valued target as 0 and 1
    coding: DesignCoding


def load(data: Data, context: Context) -> Table:
    """The table that a request's `data` stands for."""
    if isinstance(data, DatasetData):
        return context.table(data.dataset)
    if isinstance(data, RowsData):
        return from_rows(data.rows, data.columns)
    loading.load(["simulate"])
    from spinflow.tasks.simulate import draw

    table, notices = draw(data.simulate, context, part(context.progress, 0, 0))
    return table.read_as(warnings=notices)


def check(request: Request, summary: TableSummary) -> None:
    """Raise the error that the request's task would raise about its columns, without the cells."""
    if isinstance(request, SpinRequest):
        _plan_spins(request, summary)
    elif isinstance(request, DesignRequest):
        _plan_design(request, summary)


def spin_data(request: SpinRequest, table: Table) -> SpinData:
    """The request's variables as -1 and +1, with 0 for a missing cell."""
    columns, codings = _plan_spins(request, summarize(table))
    names = [coding.name for coding in codings]
    weights = row_weights(table, request.weights)
    rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    medians = [coding for coding in codings if coding.cut == math.inf]
    notices = list(table.reading.warnings)
    if request.missing != "impute":
        keep = selection.complete_rows(
            request.missing, names, binary.to_spins(table, codings)[rows] == 0, rows
        )
        notices += selection.dropped("rows_dropped", keep, "they have missing cells")
        rows = rows[keep]
    weights, kind = None if weights is None else weights[rows], weight_kind(request.weights)
    for coding in medians:
        coding.cut = binary.median_cut(table.column(coding.name, coding.missing_values)[rows], weights)
    spins = binary.to_spins(table, codings)
    spins = spins if len(rows) == table.n_rows else spins[rows]
    notices += binary.coding_notices(codings, columns)
    return SpinData(table, rows, names, scaled(weights, kind), kind, notices, spins, codings)


def design_data(request: DesignRequest, table: Table) -> DesignData:
    """The request's features and target."""
    names, labelled, target_coding = _plan_design(request, summarize(table))
    events = None if target_coding is None else as_events(binary.to_spins(table, [target_coding]))
    absent = binary.setting_for(request.target, request.missing_values) or []
    is_text = target_coding and str in (type(target_coding.negative), type(target_coding.positive))
    target = events if events is not None and is_text else table.column(request.target, absent)

    weights, kind = row_weights(table, request.weights), weight_kind(request.weights)
    used = ~np.isnan(target)
    if request.missing == "error":
        selection.complete_rows("error", [request.target], ~used[:, None], np.arange(table.n_rows))
    notices = [
        *table.reading.warnings,
        *selection.dropped("no_target", used, f"they have no {request.target!r}"),
    ]
    used &= True if weights is None else weights > 0

    def coded() -> tuple[DesignCoding, Any]:
        kept = table.take(used)
        levels = {name: features.dummy_levels(kept, name, request.missing_values) for name in labelled}
        coding = DesignCoding(
            columns=names, levels=levels, missing_values=request.missing_values, target=target_coding
        )
        return coding, features.features(kept, coding)

    coding, matrix = coded()
    if request.missing != "impute":
        rows = np.flatnonzero(used)
        keep = selection.complete_rows(
            request.missing, features.feature_names(coding), matrix != matrix, rows
        )
        if not keep.all():
            notices += selection.dropped("rows_dropped", keep, "they have missing cells")
            used[rows] = keep
            coding, matrix = coded()  # a label may have gone with the rows
    return DesignData(
        table=table,
        rows=np.flatnonzero(used),
        names=features.feature_names(coding),
        weights=None if weights is None else scaled(weights[used], kind),
        weight_kind=kind,
        notices=notices,
        features=matrix,
        groups=features.feature_groups(coding),
        target=target[used],
        events=None if events is None else events[used],
        coding=coding,
    )


def recode_spins(table: Table, codings: Sequence[Coding]) -> Spins:
    """New data, coded as a fit's was. Columns are matched by name, and every row is kept."""
    table.positions([coding.name for coding in codings])
    limits.require_shape(table.n_rows, len(codings))
    binary.require_known_values(codings, {column.name: column for column in summarize(table).details})
    return binary.to_spins(table, codings)


def as_events(spins: Spins) -> Floats:
    """One column of spins as 0 and 1, with NaN for a missing cell."""
    return np.array([0, np.nan, 1])[spins[:, 0] + 1]


def _plan_spins(request: SpinRequest, summary: TableSummary) -> tuple[list[ColumnSummary], list[Coding]]:
    columns = selection.variables(request, summary)
    limits.require_shape(summary.n_rows, len(columns))
    return columns, binary.plan(columns, request.missing_values, request.positive, request.binarize)


def _plan_design(request: DesignRequest, summary: TableSummary) -> tuple[list[str], list[str], Coding | None]:
    """The columns behind the features, those of them that hold labels, and a two-valued target's coding."""
    columns = selection.variables(request, summary)
    labelled = features.label_columns(columns, summary.n_rows, request.missing_values, request.categorical)
    target = summary.details[summary.columns.index(request.target)]
    absent = binary.setting_for(target.name, request.missing_values) or []
    values, coding = binary.values_left(target, absent), None
    if target.n_values == len(target.values) and len(values) < 2:
        binary.refuse([target], "the target, but does not vary", "A target needs at least two values.")
    if target.n_values == len(target.values) and len(values) == 2:
        [coding] = binary.plan([target], request.missing_values, request.positive)
    elif binary.words_left(target, absent):
        fix = "List the text that means missing in `missing_values`."
        binary.refuse([target], "the target, but holds neither numbers nor two labels", fix)
    elif request.positive is not None:
        raise InputError(f"`positive` applies to a target with two values, and {target.name!r} has more.")
    return [column.name for column in columns], labelled, coding
