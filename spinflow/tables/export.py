"""CSV in which a user's text stays text when a spreadsheet opens it."""

import codecs
import csv
import io
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from spinflow.tables.table import MISSING, Table, look_up
from spinflow.tables.values import NUMBER, plain

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
CHUNK_CELLS = 2**18
BYTE_TEXTS = np.array(["" if n == MISSING else str(n) for n in np.arange(256).astype(np.int8)], dtype=object)


def guarded(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip("' ").startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def unguarded(text: str) -> str:
    """Undo `guarded`, so that an exported file reads back with its own names and labels."""
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    """Rows of cells as UTF-8 CSV. None is an empty cell."""
    text = _join([guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return _mark([text]) + text.encode()


def csv_chunks(table: Table) -> Iterator[bytes]:
    """A table as UTF-8 CSV, in pieces of about a megabyte."""
    index = [] if table.row_names is None else [""]
    mark = _mark(chain(table.names, table.row_names or (), *table.labels.values()))
    yield mark + _join([map(guarded, index + table.names)]).encode()
    labels = {
        position: (table.cells(name), np.array([*map(guarded, table.labels[name]), ""], dtype=object))
        for position, name in enumerate(table.names)
        if name in table.labels
    }
    large = table.large.tocsr() if table.is_sparse else table.large
    step = max(1, CHUNK_CELLS // table.n_columns)
    for start in range(0, table.n_rows, step):
        rows = slice(start, start + step)
        small, floats = table.small[rows], large[rows].toarray() if table.is_sparse else large[rows]
        cells = np.empty((len(small), table.n_columns), dtype=object)
        cells[:, table.is_small] = BYTE_TEXTS[small.view(np.uint8)]
        cells[:, ~table.is_small] = np.frompyfunc(_number, 1, 1)(floats)
        for position, (codes, texts) in labels.items():
            cells[:, position] = look_up(codes[rows], texts)
        gaps = np.flatnonzero(cells[:, 0] == "")
        cells[gaps[(cells[gaps] == "").all(axis=1)], 0] = "NA"  # a row of blanks would be read as no row
        lines = cells.tolist()
        if table.row_names is not None:
            lines = [[guarded(name), *line] for name, line in zip(table.row_names[rows], lines, strict=True)]
        yield _join(lines).encode()


def _mark(texts: Iterable[str]) -> bytes:
    """Excel reads UTF-8 only behind a byte order mark, which R and pandas pass over."""
    return b"" if all(map(str.isascii, texts)) else codecs.BOM_UTF8


def _number(number: float) -> float | str:
    return "" if math.isnan(number) else plain(number)


def _join(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
