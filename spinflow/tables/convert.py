"""Tables from objects in memory: arrays, sparse matrices, rows, records and data frames."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.arrays import Array
from spinflow.errors import InputError
from spinflow.tables.assemble import (
    BOOLEAN_LABELS,
    GLANCE,
    Column,
    are_named,
    assemble,
    narrow,
    object_column,
    require_finite,
    spell,
)
from spinflow.tables.table import Table, default_names
from spinflow.tables.values import tidied


def as_table(data: Any, names: Sequence[str] | None = None) -> Table:
    """A table from a path, a pandas or Polars frame, an Arrow table, a dict of columns, or, with optional
    `names`, a NumPy array, a SciPy sparse matrix or a list of rows."""
    if isinstance(data, Table):
        return data
    if is_file(data):
        from spinflow.tables.files import read

        return read(data)
    if hasattr(data, "iloc"):
        return from_pandas(data.to_frame() if data.ndim == 1 else data)
    if hasattr(data, "__arrow_c_stream__"):
        from spinflow.tables.arrow import from_stream

        return from_stream(data)
    if hasattr(data, "tocsc"):
        return from_sparse(data, names)
    if isinstance(data, Mapping):
        return from_columns(data)
    if isinstance(data, list | tuple):
        return from_rows(data, names)
    return from_array(data, names)


def is_file(data: Any) -> bool:
    """Whether this is a file's path, its content, or the open file."""
    return isinstance(data, str | os.PathLike | bytes) or hasattr(data, "read")


def from_array(array: Any, names: Sequence[str] | None = None) -> Table:
    """A table of an array's columns. It shares the memory of an int8 or float64 array."""
    if np.ma.isMaskedArray(array):
        array = np.array(array.tolist(), dtype=object)  # masked cells become None
    array = np.asarray(array)
    if array.dtype.names and array.ndim == 1:
        return from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        raise InputError(f"A table has rows and columns, but this array has {array.ndim} dimensions.")
    array = array[:, None] if array.ndim == 1 else array
    n_rows, n_columns = array.shape
    limits.require_shape(n_rows, n_columns)
    names = _names(names, n_columns)
    if array.dtype.kind not in "biuf":
        return assemble(names, n_rows, map(_column, names, array.T))
    labels = dict.fromkeys(names, BOOLEAN_LABELS) if array.dtype.kind == "b" else {}
    if (small := narrow(array)) is not None:
        return Table.of_bytes(small, names, labels)
    if array.dtype.kind in "iu" and narrow(array[:GLANCE, 1:]) is not None:  # small numbers beside an id
        return assemble(names, n_rows, map(Column, array.T))
    large = array.astype(np.float64, copy=False)
    return require_finite(Table(names, np.zeros(n_columns, bool), np.empty((n_rows, 0), np.int8), large))


def from_sparse(matrix: Any, names: Sequence[str] | None = None) -> Table:
    """A table that stays sparse. An entry that is not stored is a zero, not a missing cell."""
    from scipy.sparse import csc_array

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("A sparse matrix must have two dimensions and hold real numbers.")
    n_rows, n_columns = matrix.shape
    limits.require_shape(n_rows, n_columns, matrix.nnz)
    large = csc_array(matrix, dtype=np.float64, copy=True)
    large.sum_duplicates()
    large.eliminate_zeros()
    small = np.empty((n_rows, 0), np.int8)
    return require_finite(Table(_names(names, n_columns), np.zeros(n_columns, bool), small, large))


def from_rows(rows: Sequence[Any], names: Sequence[str] | None = None) -> Table:
    """A table from lists of cells, or from records, in which a key that is left out is a missing cell."""
    if not rows:
        raise InputError("The table has no rows of data.")
    names = None if names is None else list(names)
    if all(isinstance(row, Mapping) for row in rows):
        fields = list(names or {field: None for row in rows for field in row})
        limits.require_shape(len(rows), len(fields))
        return from_rows([[row.get(field) for field in fields] for row in rows], fields)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | np.ndarray):
            raise InputError(f"Row {number} is not a list of cells.")
        if len(row) != (width := len(names or rows[0])):
            raise InputError(f"Row {number} has {len(row)} cells, but the table has {width} columns.")
    names = _names(names, len(rows[0]))
    return assemble(names, len(rows), map(object_column, names, zip(*rows, strict=True)))


def from_columns(columns: Mapping[Any, Any]) -> Table:
    names = [spell(name) for name in columns]
    lengths = [len(cells) if hasattr(cells, "__len__") else -1 for cells in columns.values()]
    for name, length, cells in zip(names, lengths, columns.values(), strict=True):
        if length < 0 or isinstance(cells, str | Mapping):
            raise InputError(f"Column {name!r} is not a list of cells.")
        if length != lengths[0]:
            raise InputError(f"Column {name!r} has {length} cells, but {names[0]!r} has {lengths[0]}.")
    return assemble(names, max(lengths, default=0), map(_column, names, columns.values()))


def from_pandas(frame: Any) -> Table:
    """A table of a frame's columns. Its index is not a column."""
    names = [spell(name) for name in frame.columns]
    types = set(frame.dtypes)
    if types and all(getattr(dtype, "fill_value", None) == 0 for dtype in types):
        return from_sparse(frame.sparse.to_coo(), names)
    columns = map(_series, names, (series for _, series in frame.items()))
    uniform = len(types) == 1 and isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "biuf"
    if uniform and are_named(names):
        table = from_array(frame.to_numpy(), names)
    else:
        table = assemble(names, len(frame), columns)
    return table.indexed_by(frame.index) if frame.index.dtype.kind == "O" else table


def _series(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return _column(name, series.to_numpy())
    codes, distinct = series.factorize()
    column = object_column(name, distinct.tolist())
    return column._replace(cells=np.append(column.cells, np.nan)[codes])


def _column(name: str, cells: Any) -> Column:
    if isinstance(cells, list | tuple):
        return object_column(name, cells)
    array: Array = np.asarray(cells)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: a table holds real numbers and labels.")
    if array.ndim == 1 and array.dtype.kind in "biuf":
        return Column(array, BOOLEAN_LABELS if array.dtype.kind == "b" else None)
    return object_column(name, array.tolist())


def _names(names: Sequence[str] | None, count: int) -> list[str]:
    if names is None:
        return default_names(count)
    if len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} columns.")
    return tidied([spell(name) for name in names])
