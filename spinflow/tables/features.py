"""A regression's features: numbers as they are, and labels as groups of dummies."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.arrays import Floats
from spinflow.errors import InputError, listing
from spinflow.schemas.data import DesignCoding
from spinflow.schemas.datasets import ColumnSummary, Value
from spinflow.tables.binary import MissingValues, refuse, setting_for, values_left, words_left
from spinflow.tables.summary import levels
from spinflow.tables.table import Table, look_up, require_distinct
from spinflow.tables.values import key, keys, written

FEW_LEVELS = 10  # a column with no more labels than this is never taken for an id


def label_columns(
    columns: Sequence[ColumnSummary], n_rows: int, missing_values: MissingValues, categorical: Collection[str]
) -> list[str]:
    """The columns that become dummies. Refuses ids, free text, and numbers with stray words among them."""
    names, stray, free, empty = [], [], [], []
    for column in columns:
        absent = setting_for(column.name, missing_values) or []
        if column.n_values is not None and not values_left(column, absent):
            empty.append(column)
        elif column.name in categorical:
            names.append(column.name)
        elif words_left(column, absent):
            n_values = column.n_values or 0
            if column.n_text < n_values:
                stray.append(column)
            elif n_values > min(limits.MAX_LEVELS, max(FEW_LEVELS, n_rows / 2)):
                free.append(column)
            names.append(column.name)
    if stray:
        fix = "List text that means missing in `missing_values`, or name the column in `categorical`."
        refuse(stray, "part numbers and part text", fix)
    if free:
        refuse(free, "too varied for dummies, like an id or free text", "Leave a column out with `exclude`.")
    if empty:
        refuse(empty, "empty", "Leave a column out with `exclude`.")
    return names


def dummy_levels(table: Table, name: str, missing_values: MissingValues) -> list[Value]:
    absent = keys(setting_for(name, missing_values) or [])
    found = [level for level in levels(table, name) if key(level) not in absent]
    if not found:
        raise InputError(f"Column {name!r} is empty in the rows that are used. Leave it out with `exclude`.")
    limits.require(len(found), limits.MAX_LEVELS, f"labels in column {name!r}")
    return found


def feature_groups(coding: DesignCoding) -> dict[str, list[str]]:
    """The dummies that stand for each column of labels."""
    return {
        name: [f"{name}={written(level)}" for level in found[1:] or found]
        for name, found in coding.levels.items()
    }


def feature_names(coding: DesignCoding) -> list[str]:
    groups = feature_groups(coding)
    names = [feature for name in coding.columns for feature in groups.get(name, [name])]
    require_distinct(names)
    return names


def features(table: Table, coding: DesignCoding) -> Any:
    """Rows by features with NaN for missing cells: a float array in column order, or CSC if the table is.

    Columns are matched by name and every row is kept, so this also codes new data as a fit's was.
    """
    table.positions(coding.columns)
    # `missing_values` for all columns are blanked in bulk, unless that would fill a sparse matrix's zeros.
    absent, one_by_one = coding.missing_values, {*coding.levels, *table.labels}
    if isinstance(absent, dict):
        one_by_one.update(absent)
    elif table.is_sparse and 0 in keys(absent):
        one_by_one.update(coding.columns)
    special = [place for place, name in enumerate(coding.columns) if name in one_by_one]
    if not special:
        return _plain(table, coding.columns, coding.missing_values)
    width = len(feature_names(coding))
    limits.require_shape(table.n_rows, width, 0 if table.is_sparse else None)
    if table.is_sparse:
        from scipy.sparse import csc_array, hstack

        return hstack([csc_array(piece) for piece in _pieces(table, coding, special)], format="csc")
    matrix, start = np.empty((table.n_rows, width), order="F"), 0
    for piece in _pieces(table, coding, special):
        matrix[:, start : start + piece.shape[1]] = piece
        start += piece.shape[1]
    return matrix


def _pieces(table: Table, coding: DesignCoding, special: Sequence[int]) -> Any:
    start = 0
    for place in special:
        if start < place:
            yield _plain(table, coding.columns[start:place], coding.missing_values)
        name, start = coding.columns[place], place + 1
        absent = setting_for(name, coding.missing_values) or []
        if name in coding.levels:
            yield _dummies(table, name, coding.levels[name], absent)
        else:
            yield table.column(name, absent)[:, None]
    if start < len(coding.columns):
        yield _plain(table, coding.columns[start:], coding.missing_values)


def _plain(table: Table, names: Sequence[str], missing_values: MissingValues) -> Any:
    matrix = table.large[:, table.positions(names)] if table.is_sparse else table.numbers(names)
    cells: Any = matrix.data if table.is_sparse else matrix
    for absent in keys(missing_values) if isinstance(missing_values, list) else ():
        if isinstance(absent, float):
            cells[cells == absent] = np.nan
    return matrix


def _dummies(table: Table, name: str, known: Sequence[Value], absent: Sequence[Value]) -> Floats:
    numbers: dict[Any, float] = dict.fromkeys(keys(absent) | {None}, np.nan)
    numbers |= {key(level): number for number, level in enumerate(known)}
    if unseen := [level for level in levels(table, name) if key(level) not in numbers]:
        raise InputError(f"Column {name!r} has {listing(unseen)}, but the fit saw only {listing(known)}.")
    if name in table.labels:
        meanings = [numbers.get(key(label), np.nan) for label in table.labels[name]]
        level = look_up(table.cells(name), np.array([*meanings, np.nan]))
    else:
        distinct, codes = np.unique(table.column(name), return_inverse=True)
        level = np.array([numbers.get(number, np.nan) for number in distinct.tolist()])[codes]
    return np.where(np.isnan(level)[:, None], np.nan, level[:, None] == np.arange(1, max(2, len(known))))
