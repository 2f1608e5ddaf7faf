"""What each column of a table holds."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.arrays import Array
from spinflow.schemas.datasets import ColumnSummary, TableSummary, Value
from spinflow.tables.table import MISSING, Table, is_missing
from spinflow.tables.values import MISSING_WORDS, NUMBER, distinct_values, plain, rank

VALUES_KEPT = 20  # more than two values and any list of `missing_values`
GLANCE = 64  # rows that show most continuous columns to have more values than that


def summarize(table: Table) -> TableSummary:
    if table.summary:
        return table.summary
    details: list[Any] = [None] * table.n_columns
    for position, n_missing, distinct, extremes in _scan_sparse(table) if table.is_sparse else _scan(table):
        name = table.names[position]
        if name in table.labels:
            found = _describe_text(table, name, n_missing, distinct)
        elif distinct is None:
            found = {"kind": "number", "values": [], "n_values": None, **extremes}
        else:
            found = _describe_numbers(tuple(distinct))
        details[position] = {"name": name, "n_missing": n_missing, **found}
    return TableSummary(
        n_rows=table.n_rows,
        n_columns=table.n_columns,
        columns=table.names,
        details=details,
        sparse=table.is_sparse,
        reading=table.reading,
    )


def levels(table: Table, name: str) -> list[Value]:
    """Every distinct value of a column, in order."""
    if name in table.labels:
        return sorted(distinct_values(table.held_labels(name)), key=rank)
    cells = table.cells(name)
    return [plain(number) for number in np.unique(cells[~is_missing(cells)]).tolist()]


Scan = Iterator[tuple[int, int, Sequence[float] | None, dict[str, float]]]
"""For each column: its position, its missing cells, its distinct cells if they are few, else its range."""


def _scan(table: Table) -> Scan:
    for positions, block in table.blocks(table.names):
        n_missing, low, high = _ranges(block)
        many = np.zeros(len(positions), bool)
        if block.dtype != np.int8:
            many = (np.diff(np.sort(block[:GLANCE], axis=0), axis=0) > 0).sum(axis=0) >= VALUES_KEPT
        two = (high == low) | ((high == low + 1) & (block.dtype == np.int8))
        if not (two | many).all():
            two |= _count(block == low) + _count(block == high) + n_missing == len(block)
        facts = zip(*(fact.tolist() for fact in (positions, n_missing, low, high, two, many)), strict=True)
        for place, (position, absent, least, most, is_two, is_many) in enumerate(facts):
            if absent == len(block):
                yield position, absent, [], {}
            elif is_two:
                yield position, absent, [least] if least == most else [least, most], {}
            else:
                distinct = None if is_many else _few(block[:, place])
                yield position, absent, distinct, {"minimum": least, "maximum": most}


def _scan_sparse(table: Table) -> Scan:
    for position, cells in enumerate(np.split(table.large.data, table.large.indptr[1:-1])):
        known = cells[~np.isnan(cells)]
        n_missing = len(cells) - len(known)
        distinct = np.unique(np.append(known, 0.0) if len(cells) < table.n_rows else known)
        if len(distinct) <= VALUES_KEPT:
            yield position, n_missing, distinct.tolist(), {}
        else:
            yield position, n_missing, None, {"minimum": distinct[0], "maximum": distinct[-1]}


def _count(marks: Array) -> Array:
    return np.asarray(marks.sum(axis=0, dtype=np.int32))


def _ranges(block: Array) -> tuple[Array, Array, Array]:
    """Each column's missing cells, least value and greatest value."""
    low, high = block.min(axis=0), np.fmax.reduce(block, axis=0)
    if not is_missing(low).any():
        return np.zeros(len(low), np.int32), low, high
    # One less than MISSING wraps round to the greatest byte, which takes it out of the minimum.
    low = (block - 1).min(axis=0) + 1 if block.dtype == np.int8 else np.fmin.reduce(block, axis=0)
    return _count(is_missing(block)), low, high


def _few(cells: Array) -> list[float] | None:
    if cells.dtype == np.int8:
        distinct: Array = np.flatnonzero(np.bincount(cells.view(np.uint8))).astype(np.int8)
        distinct = np.sort(distinct[distinct != MISSING])
    else:
        distinct = np.unique(cells[~np.isnan(cells)])
    return distinct.tolist() if len(distinct) <= VALUES_KEPT else None


@lru_cache(maxsize=256)
def _describe_numbers(distinct: tuple[float, ...]) -> dict[str, Any]:
    return _describe([plain(number) for number in distinct])


def _describe_text(table: Table, name: str, n_missing: int, codes: Sequence[float] | None) -> dict[str, Any]:
    labels = table.labels[name]
    held = tuple(table.held_labels(name) if codes is None else (labels[int(code)] for code in codes))
    if not MISSING_WORDS.isdisjoint(held):
        absent = [code for code, label in enumerate(labels) if label in MISSING_WORDS]
        n_missing += int(np.isin(table.cells(name), absent).sum())
    describe = _describe_labels if len(held) <= limits.MAX_LEVELS * 2 else _describe_ids
    return describe(held) | {"n_missing": n_missing}


@lru_cache(maxsize=64)
def _describe_labels(labels: tuple[str, ...]) -> dict[str, Any]:
    return _describe(distinct_values(labels))


def _describe_ids(labels: tuple[str, ...]) -> dict[str, Any]:
    """Labels too many to be categories, whose spellings are not worth the time that comparing them takes."""
    numbers = set(filter(NUMBER.fullmatch, labels))
    not_words = numbers | MISSING_WORDS
    return _describe([*(label for label in labels if label not in not_words), *distinct_values(numbers)])


def _describe(values: list[Value]) -> dict[str, Any]:
    numbers = sorted(value for value in values if not isinstance(value, str))
    words = [value for value in values if isinstance(value, str)]
    kinds = {0: "empty", 1: "constant", 2: "binary"}
    return {
        "kind": kinds.get(len(values), "text" if words else "number"),
        "values": [*sorted(words[:VALUES_KEPT], key=rank), *numbers][:VALUES_KEPT],
        "n_values": len(values),
        "n_text": len(words),
        "minimum": float(numbers[0]) if numbers else None,
        "maximum": float(numbers[-1]) if numbers else None,
    }


def describe_values(column: ColumnSummary) -> str:
    """A column's name and the values seen in it, for a message."""
    if column.n_values is None:
        return f"{column.name!r} (many numbers, from {column.minimum:g} to {column.maximum:g})"
    seen = [repr(value[:30] if isinstance(value, str) else value) for value in column.values[:8]]
    hidden = column.n_values - len(seen)
    return f"{column.name!r} ({', '.join(seen) or 'no values'}{f' and {hidden} more' if hidden else ''})"
