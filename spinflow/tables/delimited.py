"""CSV and its relatives. The first rows settle the dialect, and Arrow reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from spinflow import limits
from spinflow.errors import InputError
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables import layout as layouts
from spinflow.tables import short_cells
from spinflow.tables.assemble import are_named
from spinflow.tables.export import unguarded
from spinflow.tables.layout import Layout
from spinflow.tables.numerals import IDENTIFIER, ambiguous, decimal_mark, is_number
from spinflow.tables.table import Table, is_missing, look_up
from spinflow.tables.values import MISSING_WORDS, is_tidy, tidied

DELIMITERS = "\t;,|"  # in a tie the earlier wins, because commas also stand inside numbers
EXCEL_HINT = re.compile(rb'"?sep=(.)"?[,;\t ]*(\r\n|\r|\n)')
LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n)?")
QUOTED = re.compile(r'"[^"]*"')
LARGE_BYTES = 2**25  # from here on it pays to read digits as bytes, in an eighth of the memory
BLOCK_BYTES = 2**20  # at the least, that one of Arrow's threads takes at a time
GRAPH_COLUMNS = 3  # at most, in an edge list, where NA may be a name and so words are read as plain text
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
    _require_size(text, start, len(layout.names))
    seen: set[str] = set().union(*body)
    decimal = options.decimal or decimal_mark(seen)

    def read(text: bytes) -> Table:
        table = _read_short_cells(text, start, layout.names, delimiter, seen)
        return table or _read_body(text, start, layout, delimiter, decimal, body)

    table = whole = read(text)
    # A row of NA, or with only its index, is data. Just the text tells it from a blank one.
    if _has_void_row(table) and (trimmed := _without_blank_rows(text, start, delimiter)) != text:
        table = read(trimmed)
    if decimal is None and delimiter == ";":
        _require_clear_points(table, seen)
    n_empty_rows = whole.n_rows - table.n_rows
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


def _require_size(text: bytes, start: int, width: int) -> None:
    """Count lines, which is quick, if the text is long enough to be past a limit."""
    limits.require(width, limits.MAX_COLUMNS + 1, "columns")
    if len(text) > limits.MAX_ROWS:
        limits.require_shape(_count_lines(text, start), width - 1)


def _count_lines(text: bytes, start: int) -> int:
    codes = np.frombuffer(text, np.uint8, offset=start)[:-1]
    end = ord("\n" if b"\n" in text else "\r")
    return 1 + sum(int(np.count_nonzero(codes[at : at + 2**18] == end)) for at in range(0, len(codes), 2**18))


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


def _read_short_cells(
    text: bytes, start: int, names: list[str], delimiter: str, seen: set[str]
) -> Table | None:
    """The table, if the cells `seen` in its first rows promise a quick reading and the rest bear it out."""
    cells, labels, words = None, {}, seen - set(short_cells.GAPS)
    if not are_named(names):
        return None
    if seen <= short_cells.DIGITS:
        cells = short_cells.read_digits(text, start, len(names), delimiter)
    elif len(words) == 2 and len(names) > GRAPH_COLUMNS and all(map(_is_word, words)):
        labels = dict.fromkeys(names, pair := sorted(words))
        cells = short_cells.read_words(text, start, len(names), delimiter, pair)
    return None if cells is None else Table.of_bytes(cells, names, labels)


def _is_word(cell: str) -> bool:
    return cell.isalpha() and cell not in MISSING_WORDS


def _read_body(
    text: bytes, start: int, layout: Layout, delimiter: str, decimal: str | None, head: list[list[str]]
) -> Table:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    from spinflow.tables.arrow import from_arrow

    fields = [str(place) for place in range(len(layout.names))]
    block_size = max(BLOCK_BYTES, min(2**26, 4096 * len(fields)))
    found_ragged = False

    def on_odd_row(row: Any) -> str:
        nonlocal found_ragged
        is_blank = not row.text.strip(delimiter + ' \t"\x1a')
        found_ragged |= not is_blank
        return "skip" if is_blank else "error"

    counts = Counter(cell for row in head for cell in row)
    # Left to itself, Arrow would read "007" as 7.
    padded = {cell for cell in counts if IDENTIFIER.fullmatch(cell)}
    as_text = {
        str(at): pa.string() for row in head if padded for at, cell in enumerate(row) if cell in padded
    }
    # Arrow reads booleans much faster than text, so the two commonest words stand in for them.
    words = (cell for cell, _ in counts.most_common(20) if _is_word(cell))
    pair = list(islice(words, 2)) if len(fields) > GRAPH_COLUMNS else []

    def parse(types: dict[str, Any], multiline: bool) -> Any:
        return arrow_csv.read_csv(
            pa.py_buffer(text).slice(start),
            arrow_csv.ReadOptions(column_names=fields, block_size=block_size),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=multiline,
                invalid_row_handler=on_odd_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                false_values=pair[:1],
                true_values=pair[1:],
                null_values=list(MISSING_WORDS),
                decimal_point=decimal or ".",
            ),
        )

    # A large file is first tried on hopes that save time or memory: digits stay digits, and rows are lines.
    table, is_quoted = None, text.find(b'"', start) >= 0
    small = _digit_columns(head, len(fields)) if len(text) > LARGE_BYTES else []
    if small or (is_quoted and len(text) > block_size):
        with suppress(pa.ArrowInvalid):
            hoped = parse(dict.fromkeys(map(str, small), pa.int8()) | as_text, multiline=False)
            table = hoped if not is_quoted or hoped.num_rows == _count_lines(text, start) else None
        found_ragged = False
    try:
        table = parse(as_text, multiline=is_quoted) if table is None else table
    except pa.ArrowInvalid:
        if found_ragged:
            raise _find_ragged(text, layout, delimiter) from None
        raise
    return _with_plain_labels(from_arrow(table, layout.names, decimal, pair), text)


def _digit_columns(head: list[list[str]], width: int) -> list[int]:
    """The columns of single digits, if most are. A column that counts the first rows is an id."""
    columns = zip(*(row for row in head if len(row) == width), strict=True)
    found = [
        at for at, cells in enumerate(map(set, columns)) if cells <= short_cells.DIGITS and len(cells) <= 4
    ]
    return found if 2 * len(found) > width else []


def _with_plain_labels(table: Table, text: bytes) -> Table:
    """Undo the guard that exports put before a formula, and refuse a quote that swallowed other rows."""
    for name, labels in table.labels.items():
        joined = "".join(labels)
        if ("\n" in joined or "\r" in joined) and text.count(b'"') % 2:
            start = next(label for label in labels if "\n" in label or "\r" in label)[:30]
            raise InputError(f"A quote in column {name!r} is never closed, at {start!r}.")
        if "'" in joined:
            table.labels[name] = [unguarded(label) for label in labels]
    return replace(table, row_names=list(map(unguarded, table.row_names))) if table.row_names else table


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
