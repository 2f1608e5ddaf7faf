"""The table that every reader returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.arrays import Array, Bools, Floats, Ints
from spinflow.errors import InputError, listing
from spinflow.schemas.datasets import Reading, TableSummary, Value
from spinflow.tables.values import key, keys, plain, tidy

MISSING = -128  # an empty cell in a block of bytes; in a block of floats it is NaN
BLOCK_CELLS = 2**24  # how much is worked on at once, which bounds temporary arrays


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, held in two matrices so that wide tables need no work column by column.

    Columns of small whole numbers take a byte a cell in `small`, and the others are floats in `large`.
    A column of text holds positions in its list of `labels`. Treat the arrays as read-only.
    """

    names: list[str]
    is_small: Bools
    small: Array
    large: Any  # a NumPy array, or a SciPy CSC array that holds every column
    labels: dict[str, list[str]] = field(default_factory=dict)
    row_names: list[str] | None = None  # an index column, kept where it could name variables
    reading: Reading = field(default_factory=Reading)
    summary: TableSummary | None = field(default=None, init=False)  # if known; a changed copy has none

    def __post_init__(self) -> None:
        if not self.names or not self.n_rows:
            raise InputError(f"The table has no {'rows of data' if self.names else 'columns'}.")
        limits.require(max(map(len, self.names)), limits.MAX_NAME_LENGTH, "characters in a column's name")
        require_distinct(self.names)

    @classmethod
    def of_bytes(cls, cells: Array, names: list[str], labels: dict[str, list[str]] | None = None) -> "Table":
        """The table of an int8 matrix in which MISSING marks the empty cells."""
        return cls(names, np.ones(len(names), bool), cells, np.empty((len(cells), 0)), labels or {})

    @property
    def n_rows(self) -> int:
        return len(self.small)

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.large, np.ndarray)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _slots(self) -> Ints:
        """Each column's place in its own matrix."""
        return np.where(self.is_small, self.is_small.cumsum(), (~self.is_small).cumsum()) - 1

    def positions(self, names: Sequence[str]) -> Ints:
        """Where these columns stand. Refuses a name that the table lacks."""
        try:
            return np.array([self._positions[name] for name in names], dtype=np.int64)
        except KeyError:
            raise unknown_columns(names, self.names) from None

    def blocks(self, names: Sequence[str]) -> Iterator[tuple[Ints, Array]]:
        """The cells of these columns as dense pieces, each with its columns' places in `names`."""
        positions = self.positions(names)
        width = max(1, BLOCK_CELLS // self.n_rows)
        for matrix, held in (self.small, self.is_small), (self.large, ~self.is_small):
            [places] = held[positions].nonzero()
            for start in range(0, len(places), width):
                piece = places[start : start + width]
                block = matrix[:, as_slice(self._slots[positions[piece]])]
                yield piece, block if isinstance(block, np.ndarray) else block.toarray()

    def cells(self, name: str) -> Array:
        """One column as it is held."""
        [position] = self.positions([name])
        cells = (self.small if self.is_small[position] else self.large)[:, self._slots[position]]
        return cells if isinstance(cells, np.ndarray) else cells.toarray().ravel()

    def numbers(self, names: Sequence[str] | None = None) -> Floats:
        """Rows by columns, in column order, with NaN for missing cells. Refuses text."""
        names = self.names if names is None else names
        limits.require_shape(self.n_rows, len(names))
        numbers = np.empty((self.n_rows, len(names)), order="F")
        for places, block in self.blocks(names):
            numbers[:, as_slice(places)] = as_floats(block)
        for place, name in enumerate(names):
            if name in self.labels:
                numbers[:, place] = self.column(name)
        return numbers

    def column(self, name: str, missing_values: Sequence[Value] = ()) -> Floats:
        """One column of numbers, with NaN for missing cells and for `missing_values`. Refuses text."""
        absent = keys(missing_values) | {None}
        if name not in self.labels:
            numbers = as_floats(self.cells(name))
            return np.where(np.isin(numbers, [v for v in absent if isinstance(v, float)]), np.nan, numbers)
        held = map(key, self.held_labels(name))
        if words := [word for word in held if isinstance(word, str) and word not in absent]:
            raise InputError(f"Column {name!r} must hold numbers, but it has {listing(words)}.")
        found = [np.nan if k in absent or isinstance(k, str) else k for k in map(key, self.labels[name])]
        return look_up(self.cells(name), np.array([*found, np.nan]))

    def held_labels(self, name: str) -> list[str]:
        """The labels that occur in a column of text. Others may have gone with their rows."""
        cells, labels = self.cells(name), self.labels[name]
        codes = np.flatnonzero(np.bincount(cells[~is_missing(cells)].astype(np.intp)))
        return [labels[code] for code in codes.tolist()]

    def text(self, name: str) -> list[str | None]:
        """One column as text, with None for empty cells. Whole numbers have no point."""
        cells = self.cells(name)
        if name in self.labels:
            labels = [label or None for label in self.labels[name]]
            return list(look_up(cells, np.array([*labels, None], dtype=object)))
        distinct, codes = np.unique(as_floats(cells), return_inverse=True)
        labels = [None if number != number else str(plain(number)) for number in distinct.tolist()]
        return list(np.array(labels, dtype=object)[codes])

    def take(self, rows: Bools) -> "Table":
        """The table of the marked rows."""
        if rows.all():
            return self
        row_names = self.row_names and [self.row_names[row] for row in np.flatnonzero(rows)]
        return replace(self, small=self.small[rows], large=self.large[rows], row_names=row_names)

    def indexed_by(self, index: Iterable[object]) -> "Table":
        """The same table with these row names, if they are few enough to name variables."""
        few = self.n_rows <= limits.MAX_GRAPH_NODES
        return replace(self, row_names=[tidy(str(name)) for name in index]) if few else self

    def summarized_as(self, summary: TableSummary) -> "Table":
        """The same table, which `summarize` need not scan again."""
        table = replace(self)
        object.__setattr__(table, "summary", summary)
        return table

    def read_as(self, **how: Any) -> "Table":
        """The same table with more on record about how it was read."""
        return replace(self, reading=self.reading.model_copy(update=how))


def as_slice(indices: Ints) -> slice | Ints:
    """A slice where the indices run on without a gap, because a slice copies nothing."""
    runs_on = len(indices) and (indices[1:] - indices[:-1] == 1).all()
    return slice(indices[0], indices[-1] + 1) if runs_on else indices


def is_missing(cells: Array) -> Bools:
    return np.asarray(cells == MISSING if cells.dtype == np.int8 else np.isnan(cells))


def as_floats(cells: Array) -> Floats:
    if cells.dtype != np.int8:
        return cells
    floats = cells.astype(np.float64)
    if cells.min() == MISSING:
        floats[cells == MISSING] = np.nan
    return floats


def look_up(codes: Array, meanings: Array) -> Array:
    """The meaning of each cell in a column of text. The last of `meanings` is that of a missing cell."""
    if codes.dtype == np.int8:
        return meanings.take(codes.view(np.uint8), mode="clip")
    return meanings[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def default_names(count: int) -> list[str]:
    return [f"V{number}" for number in range(1, count + 1)]


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}. Give each its own name.")


def unknown_columns(wanted: Iterable[str], names: Sequence[str]) -> InputError:
    """The error for names that are not among a table's."""
    known = set(names)
    unknown = [name for name in dict.fromkeys(wanted) if name not in known]
    close = get_close_matches(unknown[0][:100], names[:2000], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listing(names)}."
    return InputError(f"The data has no column {listing(unknown)}. {hint}")
