"""Finding the table in rows of cells as people save them: below titles, with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinflow.errors import InputError, listing
from spinflow.schemas.base import Notice
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables.assemble import assemble, object_column, spell
from spinflow.tables.export import unguarded
from spinflow.tables.numerals import is_number
from spinflow.tables.table import Table, default_names, is_missing
from spinflow.tables.values import ANSWERS, MISSING_WORDS, tidy

HEAD_ROWS = 120  # more than `skip_rows` can pass over
HEAD_CELLS = 8_000  # of a wide table, a few rows say enough
TITLE_CELLS = 2  # as in "Exported on", "3 May"
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    skip_rows: int
    header: bool
    names: list[str]

    @property
    def first_row(self) -> int:
        """Where the data starts."""
        return self.skip_rows + self.header


def find_layout(head: Rows, options: ReadOptions) -> Layout:
    """Where the table starts and what its columns are called, from its first rows without their padding."""
    start = _title_rows(head) if options.skip_rows is None else options.skip_rows
    start = next((row for row in range(start, len(head)) if any(head[row])), len(head))
    if start == len(head):
        raise InputError("The file holds no table: it is empty.")
    first, body = list(head[start]), [row for row in head[start + 1 :] if any(row)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(first)
    if len(first) == width + 1 and first[0] == "#":  # numpy.savetxt, with spaces between cells
        del first[0]
    if len(first) == width - 1:
        if not any(row[-1] for row in body):  # a delimiter ends each row of data
            first.append("")
        elif len({row[0] for row in body}) == len(body) > 2 and options.header is not False:
            first.insert(0, "")  # R's write.table gives its row names no heading
    if not (_is_header(first, body) if options.header is None else options.header):
        used = [any(place < len(row) and row[place] for row in head[start:]) for place in range(len(first))]
        left, right = used.index(True), used[::-1].index(True)
        return Layout(start, False, [""] * left + default_names(len(first) - left - right) + [""] * right)
    while len(first) > width and not first[-1]:
        first.pop()
    first[0] = first[0].removeprefix("# ")  # numpy.savetxt
    return Layout(start, True, [unguarded(name) for name in first])


def _title_rows(head: Rows) -> int:
    """Count the rows above the table."""
    filled = [len(row) - row.count("") for row in head]
    width = max(filled, default=0)
    for number, row in enumerate(head):
        if filled[number] == width or (filled[number] and not _is_title(row, head[number + 1 :], width)):
            return number
    return 0


def _is_title(row: Sequence[str], below: Rows, width: int) -> bool:
    """Whether a row that does not fill the table's width is a comment, a title or an upper heading."""
    cells = [cell for cell in row if cell]
    if cells[0].startswith("#"):
        return True
    if len(cells) > TITLE_CELLS and any(map(is_number, cells)):
        return False
    is_data = is_number(cells[0]) or (len(row) > 1 and any(cells[0] in other for other in below[:10]))
    is_index_header = not row[0] and len(cells) == width - 1
    if is_data or is_index_header or not below:
        return False
    is_set_off = len(cells) <= TITLE_CELLS and not all(map(any, below[:8]))
    return 2 * len(cells) <= width or is_set_off or (all(below[0]) and _heads_numbers(below[0], below[1:]))


def _heads_numbers(row: Sequence[str], body: Rows) -> bool:
    """Whether a word in this row stands above a column that is mostly numbers."""
    for place, cell in enumerate(row):
        if cell not in MISSING_WORDS and not is_number(cell):
            below = [
                other[place] for other in body if place < len(other) and other[place] not in MISSING_WORDS
            ]
            if cell not in below and 2 * sum(map(is_number, below)) > len(below):
                return True
    return False


def _is_header(first: Sequence[str], body: Rows) -> bool:
    """Whether the first row names the columns. Refuses to guess when it could be either."""
    if _heads_numbers(first, body):
        return True
    cells = [cell for cell in first if cell not in MISSING_WORDS]
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) > 2 and numbers in ([str(start + n) for n in range(len(numbers))] for start in (0, 1)):
        return True  # pandas numbers the columns that have no names
    if len(set(numbers)) < len(numbers) or not all(number.isdigit() for number in numbers):
        return False
    seen = {cell.casefold() for row in body for cell in row} | {word for word in ANSWERS if len(word) > 1}
    n_familiar = sum(cell.casefold() in seen for cell in cells)
    if not numbers and 2 * n_familiar < len(cells):
        return True
    if not first[0] and len(set(first)) == len(first) and all(row[0] for row in body):
        return True  # the corner above an index is blank
    if n_familiar == len(cells) and cells != ["0", "1"]:
        return False
    raise InputError(
        f"The first row ({listing(first)}) could be the column names or could be data. "
        "Set the reading option `header` to true or false."
    )


def ragged(number: int, n_cells: int, width: int) -> InputError:
    return InputError(
        f"Line {number} has {n_cells} cell{'s' * (n_cells != 1)}, but the table has {width} columns. "
        "Mend that line; a cell that holds the delimiter needs quotes."
    )


def from_grid(rows: Sequence[Sequence[Any]], options: ReadOptions) -> Table:
    """The table in rows of Python objects. Empty text is a blank cell, and None a missing value."""
    n_head = max((options.skip_rows or 0) + 12, HEAD_CELLS // max([1, *map(len, rows[:HEAD_ROWS])]))
    head = [[tidy(spell(cell)) for cell in row] for row in rows[: min(n_head, HEAD_ROWS)]]
    layout = find_layout(head, options)
    width, body, n_empty_rows = len(layout.names), [], 0
    for number, row in enumerate(rows[layout.first_row :], layout.first_row + 1):
        if len(row) != width:
            if any(tidy(spell(cell)) for cell in row):
                raise ragged(number, len(row), width)
        elif all(isinstance(cell, str) and not tidy(cell) for cell in row):
            n_empty_rows += 1
        else:
            body.append([None if cell == "" else cell for cell in row])
    if not body:
        raise InputError("The table has no rows of data.")
    cells = zip(layout.names, zip(*body, strict=True), strict=True)
    columns = (object_column(name, column, options.decimal) for name, column in cells)
    return finish(assemble(layout.names, len(body), columns), layout, options, n_empty_rows)


def finish(table: Table, layout: Layout, options: ReadOptions, n_empty_rows: int) -> Table:
    """Drop a row of totals, and put the layout on record."""
    warnings = []
    if _ends_in_totals(table):
        table = table.take(np.arange(table.n_rows) < table.n_rows - 1)
        warnings.append(Notice(code="totals_row", message="The last row holds totals and was left out."))
    if not layout.header and options.header is None:
        message = "The first row looks like data, not names, so the columns are called V1, V2 and so on."
        warnings.append(Notice(code="no_header", message=message))
    return table.read_as(
        header=layout.header,
        skip_rows=layout.skip_rows,
        n_empty_rows=n_empty_rows,
        warnings=warnings,
    )


def _ends_in_totals(table: Table) -> bool:
    """Whether the last row starts with a word such as "Total" and holds a column's sum."""
    name = table.names[0]
    if table.n_rows < 3 or not (table.row_names or name in table.labels):
        return False
    code = table.cells(name)[-1:]
    if table.row_names:
        word = table.row_names[-1]
    else:
        word = "" if is_missing(code)[0] else table.labels[name][int(code[0])]
    if not TOTAL.fullmatch(word):
        return False
    numbers = table.numbers([name for name in table.names if name not in table.labels])
    return bool(
        (np.isclose(np.nansum(numbers[:-1], axis=0), numbers[-1], rtol=1e-3) & (numbers[-1] != 0)).any()
    )
