"""The cells of a delimited file whose dialect and layout are known."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from spinflow.errors import InputError
from spinflow.tables import short_cells
from spinflow.tables.assemble import are_named
from spinflow.tables.export import unguarded
from spinflow.tables.numerals import IDENTIFIER
from spinflow.tables.short_cells import DIGITS, GAPS
from spinflow.tables.table import Table
from spinflow.tables.values import MISSING_WORDS

LARGE_BYTES = 2**25  # from here on it pays to read digits as bytes, in an eighth of the memory
BLOCK_BYTES = 2**20  # at the least, that one of Arrow's threads takes at a time
GRAPH_COLUMNS = 3  # at most, in an edge list, where NA may be a name and so words are read as plain text
RAGGED = re.compile(r"Expected \d+ columns")  # in Arrow's error


@dataclass(frozen=True)
class CellReader:
    start: int  # where the rows of data begin in the text
    names: list[str]
    delimiter: str
    head: list[list[str]]  # the first of those rows

    @cached_property
    def seen(self) -> set[str]:
        return set[str]().union(*self.head)

    def read(self, text: bytes, decimal: str | None) -> Table | None:
        """None if the rows differ in length."""
        return self._read_short(text) or self._read_any(text, decimal)

    def count_lines(self, text: bytes) -> int:
        codes = np.frombuffer(text, np.uint8, offset=self.start)[:-1]
        end = ord("\n" if b"\n" in text else "\r")
        pieces = (codes[at : at + 2**18] for at in range(0, len(codes), 2**18))
        return 1 + sum(int(np.count_nonzero(piece == end)) for piece in pieces)

    def _read_short(self, text: bytes) -> Table | None:
        """The table, if its first rows promise a quick reading and the rest bear that out."""
        names, words = self.names, self.seen.difference(GAPS)
        if not are_named(names):
            return None
        cells, labels = None, {}
        if self.seen <= DIGITS:
            cells = short_cells.read_digits(text, self.start, len(names), self.delimiter)
        elif len(words) == 2 and len(names) > GRAPH_COLUMNS and all(map(_is_word, words)):
            labels = dict.fromkeys(names, pair := sorted(words))
            cells = short_cells.read_words(text, self.start, len(names), self.delimiter, pair)
        return None if cells is None else Table.of_bytes(cells, names, labels)

    def _read_any(self, text: bytes, decimal: str | None) -> Table | None:
        from spinflow.tables.arrow import from_arrow

        pair = self._commonest_words()
        if (parsed := self._parse(text, decimal, pair)) is None:
            return None
        return _with_plain_labels(from_arrow(parsed, self.names, decimal, pair), text)

    def _parse(self, text: bytes, decimal: str | None, pair: list[str]) -> Any:
        """Arrow's table, with the two words of `pair` as false and true."""
        import pyarrow as pa
        from pyarrow import csv

        # Arrow's threads get no object of Python's: one that let go of it late would abort an ending process.
        content = pa.allocate_buffer(len(text) - self.start)
        pa.FixedSizeBufferWriter(content).write(memoryview(text)[self.start :])
        fields = [str(place) for place in range(len(self.names))]
        block_size = max(BLOCK_BYTES, min(2**26, 4096 * len(fields)))
        as_text = dict.fromkeys(map(str, self._padded_columns()), pa.string())

        def parse(types: dict[str, Any], multiline: bool) -> Any:
            return csv.read_csv(
                content,
                csv.ReadOptions(column_names=fields, block_size=block_size),
                csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=multiline),
                csv.ConvertOptions(
                    column_types=types,
                    false_values=pair[:1],
                    true_values=pair[1:],
                    null_values=list(MISSING_WORDS),
                    decimal_point=decimal or ".",
                ),
            )

        # A large file is first tried on hopes that save work: digits stay digits, and rows are lines.
        table, is_quoted = None, text.find(b'"', self.start) >= 0
        small = self._digit_columns() if len(text) > LARGE_BYTES else []
        if small or (is_quoted and len(text) > block_size):
            with suppress(pa.ArrowInvalid):
                hoped = parse(dict.fromkeys(map(str, small), pa.int8()) | as_text, multiline=False)
                table = hoped if not is_quoted or hoped.num_rows == self.count_lines(text) else None
        try:
            return parse(as_text, multiline=is_quoted) if table is None else table
        except pa.ArrowInvalid as error:
            if RAGGED.search(str(error)):
                return None
            raise

    def _padded_columns(self) -> set[int]:
        """Left to itself, Arrow would read "007" as 7."""
        padded = set(filter(IDENTIFIER.fullmatch, self.seen))
        return {at for row in self.head if padded for at, cell in enumerate(row) if cell in padded}

    def _commonest_words(self) -> list[str]:
        """Arrow's booleans take far less work afterwards than its text, so two words stand in for them."""
        counts = Counter(cell for row in self.head for cell in row)
        words = (cell for cell, _ in counts.most_common(20) if _is_word(cell))
        return list(islice(words, 2)) if len(self.names) > GRAPH_COLUMNS else []

    def _digit_columns(self) -> list[int]:
        """The columns of single digits, if most are. A column that counts the first rows is an id."""
        columns = zip(*(row for row in self.head if len(row) == len(self.names)), strict=True)
        found = [at for at, cells in enumerate(map(set, columns)) if cells <= DIGITS and len(cells) <= 4]
        return found if 2 * len(found) > len(self.names) else []


def _is_word(cell: str) -> bool:
    return cell.isalpha() and cell not in MISSING_WORDS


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
