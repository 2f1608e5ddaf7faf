"""Tables from Arrow: its files, Parquet, and whatever offers its stream, such as a Polars frame."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import IO, Any

import numpy as np
import pyarrow as pa

from spinflow import limits
from spinflow.arrays import Array
from spinflow.tables.assemble import (
    BOOLEAN_LABELS,
    GLANCE,
    PIECE_CELLS,
    Column,
    are_named,
    assemble,
    block_columns,
    narrow,
    nested,
    text_column,
)
from spinflow.tables.convert import from_array
from spinflow.tables.table import BLOCK_CELLS, Table

PLAIN_NUMBERS = (pa.int64(), pa.float64(), pa.int8(), pa.uint8(), pa.int16(), pa.int32(), pa.float32())
TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())}
FEW_COLUMNS = 32  # fewer than this are converted one by one


def from_stream(data: Any) -> Table:
    return _without_index(pa.table(data))


def read_parquet(file: IO[bytes]) -> Table:
    from pyarrow import parquet

    with _as_damage():
        content = _content(file)
        metadata = parquet.read_metadata(content)
        limits.require_shape(metadata.num_rows, metadata.num_columns)
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.require(size, limits.MAX_DECOMPRESSED_BYTES, "bytes when unpacked")
        # Labels stay in their dictionaries, so that one long label repeated cannot fill the memory.
        text = [place for place, column in enumerate(metadata.schema) if column.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(content, metadata=metadata, read_dictionary=text).read()
    return _without_index(table).read_as(format="parquet")


def read_ipc(file: IO[bytes]) -> Table:
    is_stream = file.read(6) != b"ARROW1"
    with _as_damage():
        reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(_content(file))
        if not is_stream:
            limits.require_shape(reader.count_rows(), len(reader.schema))
        batches, n_rows, size = [], 0, 0
        for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            n_rows, size = n_rows + batch.num_rows, size + batch.get_total_buffer_size()
            limits.require_shape(n_rows, batch.num_columns)
            limits.require(size, limits.MAX_DECOMPRESSED_BYTES, "bytes when unpacked")
            batch.validate(full=True)
            batches.append(batch)
    return _without_index(pa.Table.from_batches(batches, reader.schema)).read_as(format="arrow")


def from_arrow(
    table: Any, names: list[str], decimal: str | None = None, booleans: list[str] = BOOLEAN_LABELS
) -> Table:
    """`booleans` are the labels that false and true stand for."""
    limits.require_shape(*table.shape)
    runs = [(kind, len(list(run))) for kind, run in groupby(table.schema.types)]
    if len(runs) == 1 and _is_one_matrix(table) and are_named(names):
        matrix = _matrix(table)
        if (small := narrow(matrix)) is not None:
            return from_array(small, names)
        if (np.floor(matrix[:GLANCE]) < matrix[:GLANCE]).any(axis=0).mean() > 0.5:  # else most may be bytes
            return from_array(matrix, names)
        del matrix

    def columns() -> Iterator[Column]:
        width, start = 8 * PIECE_CELLS // max(1, table.num_rows), 0
        for kind, count in runs:
            end = start + count
            together = kind in PLAIN_NUMBERS and min(width, end - start) >= FEW_COLUMNS and table.num_rows
            for first in range(start, end, width if together else 1):
                if together:
                    yield from _block(table.select(range(first, min(first + width, end))), names[first:])
                else:
                    yield _column(names[first], table.column(first), decimal, booleans)
            start = end

    return assemble(names, table.num_rows, columns())


def _is_one_matrix(table: Any) -> bool:
    """Whether columns of one type are best taken at once: if that is their only copy, or a modest one."""
    kind, (n_rows, n_columns) = table.field(0).type, table.shape
    is_modest = kind in PLAIN_NUMBERS and n_columns >= FEW_COLUMNS and n_rows * n_columns <= BLOCK_CELLS
    return bool(n_rows) and (kind == pa.float64() or is_modest)


def _matrix(piece: Any) -> Array:
    try:
        return np.asarray(piece.to_tensor(row_major=False).to_numpy())
    except pa.ArrowTypeError:  # there are missing cells, so it must be floats
        return np.asarray(piece.to_tensor(null_to_nan=True, row_major=False).to_numpy())


def _block(piece: Any, names: list[str]) -> Iterable[Column]:
    """Columns of one numeric type, converted at once because a call for each costs more than its cells."""
    block = _matrix(piece)
    if pa.types.is_integer(piece.field(0).type) and _has_long_ids(block):
        return map(_column, names, piece.columns)
    return block_columns(block)


def _has_long_ids(integers: Array) -> bool:
    """Floats would round these, so they are kept as text."""
    return integers.itemsize == 8 and bool((abs(integers[:GLANCE]) >= 2**53).any())


def _column(
    name: str, cells: Any, decimal: str | None = None, booleans: list[str] = BOOLEAN_LABELS
) -> Column:
    kind = cells.type
    if kind.num_fields:
        raise nested(name)
    if pa.types.is_null(kind) or pa.types.is_decimal(kind):
        return Column(_numbers(cells.cast(pa.float64())))
    if pa.types.is_boolean(kind):
        return Column(_numbers(cells), booleans, is_final=not cells.null_count)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        numbers = _numbers(cells)
        if pa.types.is_floating(kind) or not _has_long_ids(numbers):
            return Column(numbers)
    if not pa.types.is_dictionary(kind):
        cells = (cells if kind.id in TEXT_TYPES else cells.cast(pa.large_string())).dictionary_encode()
    encoded = cells.combine_chunks()
    labels = [label or "" for label in encoded.dictionary.cast(pa.large_string()).to_pylist()]
    return text_column(name, _numbers(encoded.indices), labels, decimal)


def _numbers(cells: Any) -> Array:
    """Numbers or booleans, with NaN for nulls. Arrow's conversion imports pandas and is slow on bits."""
    kind = cells.type
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    (validity, content), span = cells.buffers(), slice(cells.offset, cells.offset + len(cells))

    def bits(buffer: Any) -> Array:
        return np.unpackbits(np.frombuffer(buffer or b"", np.uint8), bitorder="little")[span]

    if pa.types.is_boolean(kind):
        numbers = bits(content).view(np.int8)
    else:
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        numbers = np.frombuffer(content or b"", f"{letter}{kind.byte_width}", span.stop)[span]
    return np.where(bits(validity), numbers, np.nan) if cells.null_count else numbers


def _without_index(table: Any) -> Table:
    """pandas writes its index last, under a name of its own if it had none."""
    names = table.schema.names
    if "__index_level_0__" in names:
        order = sorted(range(len(names)), key=lambda place: names[place] != "__index_level_0__")
        table, names = table.select(order), [names[place] for place in order]
    return from_arrow(table, names)


def _content(file: IO[bytes]) -> Any:
    """The file mapped or copied by Arrow, so that its threads never call back into Python."""
    if isinstance(file, io.BufferedReader) and isinstance(file.name, str):
        return pa.memory_map(file.name).read_buffer()
    content = pa.allocate_buffer(file.seek(0, os.SEEK_END))
    file.seek(0)
    file.readinto(np.frombuffer(content, np.uint8))  # type: ignore[attr-defined]
    return content


@contextmanager
def _as_damage() -> Iterator[None]:
    """Arrow reports some malformed content as a failure of input or output."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise ValueError(error) from error
