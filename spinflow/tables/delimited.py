"""CSV and its relatives. The first rows settle the dialect, and a `CellReader` reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.errors import InputError
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables import layout as layouts
from spinflow.tables.cells import CellReader
from spinflow.tables.layout import Layout
from spinflow.tables.numerals import ambiguous, decimal_mark, is_number
from spinflow.tables.table import Table, is_missing, look_up
from spinflow.tables.values import is_tidy, tidied

DELIMITERS = "\t;,|"  # in a tie the earlier wins, because commas also stand inside numbers
EXCEL_HINT = re.compile(rb'"?sep=(.)"?[,;\t ]*(\r\n|\r|\n)')
LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n)?")
QUOTED = re.compile(r'"[^"]*"')
HEAD_BYTES = 2**14
MIN_HEAD_ROWS = 6  # beyond HEAD_BYTES, which any titles fit in


def read_delimited(text: bytes, options: ReadOptions) -> Table:
    """Read UTF-8 text."""
    n_head = (options.skip_rows or 0) + MIN_HEAD_ROWS
    if hint := EXCEL_HINT.match(text):
        text = b"\n" + text[hint.end() :]
    lines = _head_lines(text, n_head)
    delimiter = options.delimiter or (hint[1].decode() if hint else _find_delimiter(lines))
    if f'{delimiter} "' in "".join(lines[1:]):  # Arrow sees a quote only at a cell's start
        spaced = rb'("[^"]*")|(?<=%b) +(?=")' % re.escape(delimiter.encode())
        text = re.sub(spaced, rb"\1", text)
        lines = _head_lines(text, n_head)
    parsed = list(_parse(lines, delimiter))
    head, ends = [row for _, row in parsed], [0, *(number for number, _ in parsed)]
    limits.require(max(map(len, head), default=0), limits.MAX_COLUMNS + 1, "columns")
    if not is_tidy(map("".join, head)):
        head = [tidied(row) for row in head]
    layout = layouts.find_layout(head, options)
    start = len("".join(lines[: ends[layout.first_row]]).encode())
    body = head[layout.first_row :]
    if not any(map(any, body)):
        raise InputError("The table has no rows of data.")
    reader = CellReader(start, layout.names, delimiter, body)
    limits.require(len(layout.names), limits.MAX_COLUMNS + 1, "columns")
    if len(text) > limits.MAX_ROWS:  # or it is too short to be past a limit
        limits.require_shape(reader.count_lines(text), len(layout.names) - 1)
    decimal = options.decimal or decimal_mark(reader.seen)
    table, n_empty_rows = reader.read(text, decimal), 0
    # A row of NA, or with only its index, is data. Just the text tells it from a blank one.
    may_have_blanks = table is None or _has_void_row(table)
    if may_have_blanks and (kept := _without_blank_rows(text, start, delimiter)) != text:
        table, n_empty_rows = reader.read(kept, decimal), reader.count_lines(text) - reader.count_lines(kept)
    if table is None:
        raise _find_ragged(text, layout, delimiter)
    if decimal is None and delimiter == ";":
        _require_clear_points(table, reader.seen)
    return layouts.finish(table, layout, options, n_empty_rows).read_as(delimiter=delimiter, decimal=decimal)


def _head_lines(text: bytes, least: int) -> list[str]:
    lines = text[:HEAD_BYTES].splitlines(keepends=True)[:-1][: layouts.HEAD_ROWS]
    later = LINE.finditer(text, sum(map(len, lines)))
    for line in islice(later, min(least, layouts.HEAD_ROWS - len(lines))):
        limits.require(line.end() - line.start(), limits.MAX_LINE_BYTES, "bytes in a line")
        lines.append(line[0])
    return [line.decode() for line in lines if line]


def _parse(lines: Any, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num} cannot be read; a quote may be left open: {error}."
        ) from error


def _find_delimiter(lines: list[str]) -> str:
    """The character that cuts the most rows to one width."""
    lines = [(QUOTED.sub("q", line) if '"' in line else line).strip(" \r\n") for line in lines]

    def agreement(delimiter: str) -> int:
        counts = Counter([line.count(delimiter) for line in lines if delimiter in line])
        return max(counts.values(), default=0)

    whole = "".join(lines)
    best = max([each for each in DELIMITERS if each in whole] or DELIMITERS, key=agreement)
    n_filled = sum(map(bool, lines))
    return " " if 2 * agreement(best) < n_filled and agreement(" ") >= max(2, n_filled - 1) else best


def _has_void_row(table: Table) -> bool:
    """Whether some row has no value at all."""
    rows = np.arange(table.n_rows)
    for name in table.names:  # the first column or two settle nearly every row
        cells, labels = table.cells(name)[rows], table.labels.get(name, [])
        if "" in labels:
            rows = rows[look_up(cells, np.array([*(not label for label in labels), True]))]
        else:
            rows = rows[is_missing(cells)]
        if not len(rows):
            return False
    return True


def _without_blank_rows(text: bytes, start: int, delimiter: str) -> bytes:
    space = r"[^\S\r\n]"
    blank = rf'(?:{space}|"{space}*"|[{re.escape(delimiter)}\0\x1a])++(?:\r\n?|\n|\Z)'
    return text[:start] + re.sub(rf"([\r\n])(?:{blank})++", r"\1", "\n" + text[start:].decode())[1:].encode()


def _find_ragged(text: bytes, layout: Layout, delimiter: str) -> InputError:
    """Arrow's threads do not know line numbers, so the line is looked for afterwards."""
    rows = _parse(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""), delimiter)
    for index, (number, row) in enumerate(rows):
        if index >= layout.first_row and len(row) != len(layout.names) and "".join(row).strip():
            return layouts.ragged(number, len(row), len(layout.names))
    return InputError(
        "The rows differ in length. Remove the spaces beside the delimiters, or set `delimiter`."
    )


def _require_clear_points(table: Table, seen: set[str]) -> None:
    """Where semicolons are the custom, 1.250 exceeds a thousand. Another number must rule that out."""
    unclear = sorted(cell for cell in seen if "." in cell and is_number(cell))
    if unclear:
        fractions = table.large[table.large != np.round(table.large)]
        if not (abs(fractions) < 1).any():
            raise ambiguous("The file", unclear[0])
