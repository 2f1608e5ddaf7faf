"""Builds a table from columns, whichever reader they came from."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spinflow import limits
from spinflow.arrays import Array
from spinflow.errors import InputError
from spinflow.schemas.datasets import Reading
from spinflow.tables.numerals import as_numbers, decimal_mark
from spinflow.tables.table import MISSING, Table, as_floats, is_missing, look_up
from spinflow.tables.values import plain, tidied, written

INDEX_NAME = re.compile(r"|Unnamed: 0|\.\.\.1|__index_level_0__")  # as R, pandas and readr leave it
BOOLEAN_LABELS = ["false", "true"]
PIECE_CELLS = 2**17  # few enough to stay in the cache
GLANCE = 32  # cells that are tried first, to turn most columns of floats away at no cost


class Column(NamedTuple):
    """Numbers with NaN for missing cells or, given `labels`, positions in that list."""

    cells: Array
    labels: list[str] | None = None
    is_final: bool = False  # the cells are already bytes with MISSING, or floats that stay floats


def narrow(numbers: Array) -> Array | None:
    """The numbers as bytes, or None if one of them is not a small whole number."""
    if numbers.dtype.kind == "b":
        return numbers.astype(np.int8)
    if numbers.dtype.kind in "iu":
        # Without negative numbers, one pass over the cells does the work of two.
        fits = numbers[:GLANCE].min(initial=0) == 0 and 0 <= np.bitwise_or.reduce(numbers, None) < -MISSING
        fits = fits or (numbers.min(initial=0) > MISSING and numbers.max(initial=0) < -MISSING)
        return numbers.astype(np.int8, copy=False) if fits else None
    small = np.empty_like(numbers, np.int8)
    sources, targets = (numbers.T, small.T) if np.isfortran(numbers) else (numbers, small)
    step = max(1, PIECE_CELLS * len(sources) // max(1, sources.size))
    bounds = sorted({0, min(GLANCE, step), *range(step, len(sources), step), len(sources)})
    with np.errstate(invalid="ignore"):
        for source, target in ((sources[a:b], targets[a:b]) for a, b in pairwise(bounds)):
            target[...] = source
            differs = target != source
            if ((target == MISSING) & ~differs).any():
                return None
            if differs.any():
                if not np.array_equal(differs, np.isnan(source)):
                    return None
                target[differs] = MISSING
    return small


def block_columns(block: Array) -> list[Column]:
    """The columns of a matrix of numbers, settled all at once if they are of one kind."""
    if (small := narrow(block)) is not None:
        return [Column(cells, None, True) for cells in small.T]
    is_final = block.dtype.kind == "f"
    return [Column(cells, None, is_final) for cells in block.T]


def text_column(name: str, codes: Array, labels: list[str], decimal: str | None = None) -> Column:
    """A column of text, or of numbers if that is all its labels are."""
    labels, numbers = as_numbers(name, tidied(labels), decimal)
    if numbers is None:
        return Column(codes, labels)
    return Column(look_up(codes, np.array([*numbers, np.nan])))


def object_column(name: str, cells: Sequence[Any], decimal: str | None = None) -> Column:
    """A column of Python objects, in which None is a missing cell."""
    types = set(map(type, cells))
    if types & {list, dict, tuple}:
        raise nested(name)
    if types <= {int, float, type(None)}:
        numbers = np.array(cells, dtype=object if int in types else float)
        if int not in types or all(abs(cell) < 2**53 for cell in set(cells) if type(cell) is int):
            return Column(numbers.astype(float))
    if float in types and str in types:  # the point of a true number must not be taken to group thousands
        decimal = decimal or decimal_mark(cell.strip() for cell in cells if isinstance(cell, str))
        if decimal == ",":
            cells = [spell(cell).replace(".", ",") if type(cell) is float else cell for cell in cells]
    positions: dict[str, int] = {}
    codes = [np.nan if cell is None else positions.setdefault(spell(cell), len(positions)) for cell in cells]
    return text_column(name, np.array(codes, dtype=float), list(positions), decimal)


def nested(name: str) -> InputError:
    return InputError(f"Column {name!r} holds lists or objects. Each cell must be one number or label.")


def spell(cell: Any) -> str:
    """Any cell as text."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else written(plain(cell) if isinstance(cell, float) else cell)


def assemble(names: Sequence[str], n_rows: int, columns: Iterable[Column]) -> Table:
    """Sort columns into a table's two matrices, setting aside an index and nameless empty columns."""
    limits.require_shape(n_rows, len(names))
    # Either matrix has room for every column; the pages that are never written cost nothing.
    small, large = np.empty((len(names), n_rows), np.int8), np.empty((len(names), n_rows))
    kept: list[str] = []
    is_small: list[bool] = []
    labels, row_names, indexed, n_small = {}, None, False, 0
    for position, (name, column) in enumerate(zip(tidied(list(names)), columns, strict=True)):
        if not name and _is_empty(column):
            continue
        if not (kept or indexed) and len(names) > 1 and INDEX_NAME.fullmatch(name) and _is_index(column):
            indexed, row_names = True, _row_names(column, len(names) - 1)
            continue
        name = name or f"V{position + 1}"
        cells = column.cells if column.is_final else narrow(column.cells)
        is_small.append(cells is not None and cells.dtype == np.int8)
        if cells is not None and is_small[-1]:
            small[n_small] = cells
            n_small += 1
        else:
            large[len(kept) - n_small] = column.cells
        kept.append(name)
        if column.labels is not None:
            labels[name] = column.labels
    small.resize((n_small, n_rows), refcheck=False)
    large.resize((len(kept) - n_small, n_rows), refcheck=False)
    reading = Reading(index_column=indexed)
    return require_finite(Table(kept, np.array(is_small), small.T, large.T, labels, row_names, reading))


def are_named(names: list[str]) -> bool:
    """Whether `assemble` would keep every column, so that a reader may take them all as one matrix."""
    return not any(map(INDEX_NAME.fullmatch, tidied(names)))


def require_finite(table: Table) -> Table:
    cells = (table.large.data if table.is_sparse else table.large).ravel("K")
    if any(np.isinf(cells[at : at + PIECE_CELLS]).any() for at in range(0, cells.size, PIECE_CELLS)):
        rows, slots = (abs(table.large) == np.inf).nonzero()
        name = table.names[np.flatnonzero(~table.is_small)[slots[0]]]
        raise InputError(
            f"Column {name!r} holds infinity in row {rows[0] + 1}. Put a number there, or leave it empty."
        )
    return table


def _is_empty(column: Column) -> bool:
    return column.labels is None and bool(is_missing(column.cells).all())


def _is_index(column: Column) -> bool:
    """Row names may repeat, after frames were stacked, but two values in many rows are a variable."""
    distinct = np.unique(column.cells[:1000])
    whole = (distinct == np.round(distinct)).all()
    return bool(whole) and len(distinct) >= min(3, len(column.cells))


def _row_names(column: Column, n_columns: int) -> list[str] | None:
    if column.labels is None:
        square = len(column.cells) == n_columns
        return [spell(cell) for cell in as_floats(column.cells).tolist()] if square else None
    if len(column.cells) > limits.MAX_GRAPH_NODES:
        return None
    return list(look_up(column.cells, np.array([*column.labels, ""], dtype=object)))
