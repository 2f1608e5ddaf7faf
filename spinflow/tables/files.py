"""Reading a file of any format, which is told from its content and never from its name."""

import gzip
import io
import os
import re
import struct
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from spinflow import limits
from spinflow.errors import InputError, LimitError, cannot_open, listing
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables import convert, stored
from spinflow.tables.records import read_json
from spinflow.tables.table import Table

Source = str | os.PathLike[str] | bytes | IO[bytes]

GZIP = b"\x1f\x8b"
SIGNATURES = {
    stored.SIGNATURE: "spinflow",
    b"\x93NUMPY": "npy",
    b"PAR1\x15": "Parquet",
    b"ARROW1\0": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"PK\x03\x04": "xlsx or .npz",
    b"$FL2": "SPSS",
    b"$FL3": "SPSS",
}
UNREAD = {
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "a pickle, which could run code and is never opened",
    (b"\xd0\xcf\x11\xe0",): "an .xls or password-protected workbook",
    (b"RDX2\n", b"RDX3\n", b"X\n\x00\x00"): "an R data file",
    (b"<stata_dta>",): "a Stata file",
    (b"\x89HDF", b"MATLAB 5", b"MATLAB 7"): "an HDF5 or MATLAB file",
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff"): "a document or a picture",
    (GZIP, b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed with something other than one gzip",
}
CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
FORMATS = "CSV, TSV, xlsx, Parquet, Arrow, .npy, sparse .npz, JSON or SPSS .sav"
DAMAGE = (  # what the formats' libraries raise on bytes that they cannot make sense of
    ValueError, TypeError, LookupError, EOFError, OverflowError, RuntimeError, SyntaxError,
    gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError,
)  # fmt: skip


def read(source: Source, options: ReadOptions | None = None) -> Table:
    """Read a table from a path, from bytes, or from a binary file that can seek."""
    options = options or ReadOptions()
    with _opened(source) as file:
        limits.require(file.seek(0, os.SEEK_END), limits.MAX_UPLOAD_BYTES, "bytes in the file")
        if not _start(file).startswith(GZIP):
            return _read(file, options)
        with tempfile.TemporaryFile() as unpacked:
            with _blaming("gzip"):
                _gunzip(file, unpacked)
            return _read(unpacked, options).read_as(gzipped=True)


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        try:
            file = Path(source).open("rb")  # noqa: SIM115
        except OSError as error:
            raise cannot_open(source, error) from error
        with file:
            yield file if file.seekable() else io.BytesIO(file.read(limits.MAX_UPLOAD_BYTES + 1))
    else:
        yield io.BytesIO(source) if isinstance(source, bytes) else source


@contextmanager
def _blaming(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"The {kind} file is damaged or cut short: {str(error)[:200]}") from error


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    return start


def _gunzip(file: IO[bytes], unpacked: IO[bytes]) -> None:
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        while chunk := packed.read(2**22):
            if unpacked.tell() + len(chunk) > limits.MAX_DECOMPRESSED_BYTES:
                raise LimitError(
                    f"The file unpacks to more than the limit of {limits.MAX_DECOMPRESSED_BYTES:,} bytes."
                )
            unpacked.write(chunk)


def _read(file: IO[bytes], options: ReadOptions) -> Table:
    if not (start := _start(file)):
        raise InputError("The file is empty.")
    for signatures, what in UNREAD.items():
        if start.startswith(signatures):
            raise InputError(f"The file is {what}. Save the table as {FORMATS}.")
    kind = next((kind for signature, kind in SIGNATURES.items() if start.startswith(signature)), "text")
    with _blaming(kind):
        match kind:
            case "spinflow":
                return stored.load_checked(file)
            case "npy":
                return convert.from_array(stored.read_array(file)).read_as(format="npy")
            case "xlsx or .npz":
                return _read_zip(file, options)
            case "Parquet" | "Arrow":
                from spinflow.tables import arrow

                return arrow.read_parquet(file) if kind == "Parquet" else arrow.read_ipc(file)
            case "SPSS":
                from spinflow.tables.spss import read_sav

                return read_sav(file)
            case _:
                return _read_text(file, options)


def _read_text(file: IO[bytes], options: ReadOptions) -> Table:
    from spinflow.tables.text import to_utf8

    size = file.seek(0, os.SEEK_END)  # without a size, a buffered file copies its content twice
    file.seek(0)
    text, encoding = to_utf8(file.read(size), options.encoding)
    start = text[:1000]
    if len(CONTROL_CHARACTER.findall(start)) > max(1, len(start) / 25):
        raise InputError(
            "The file is not text, nor a table in any known format. "
            "If it is text, save it as UTF-8 or set the reading option `encoding`."
        )
    if b"".join(start.split()).startswith((b'{"', b"[[", b"[{", b"[]", b"{}")):
        with _blaming("JSON"):
            return read_json(text, options).read_as(format="json", encoding=encoding)
    from spinflow.tables.delimited import read_delimited

    return read_delimited(text, options).read_as(format="csv", encoding=encoding)


def _read_zip(file: IO[bytes], options: ReadOptions) -> Table:
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require(size, limits.MAX_DECOMPRESSED_BYTES, "bytes when unpacked")
        members = archive.namelist()
        if members and all(member.endswith(".npy") for member in members):
            return _from_npz(archive).read_as(format="npz")
    if "xl/workbook.xml" not in members:
        raise InputError(f"The file is a zip archive. Unpack it, and send the table as {FORMATS}.")
    from spinflow.tables.workbook import read_xlsx

    return read_xlsx(file, options)


def _from_npz(archive: zipfile.ZipFile) -> Table:
    names = [member.removesuffix(".npy") for member in archive.namelist()]
    arrays = {name: stored.read_array(archive.open(f"{name}.npy")) for name in names}
    if len(arrays) == 1:
        return convert.from_array(arrays[names[0]])
    if "format" not in arrays:
        raise InputError(
            f"The .npz file holds several arrays ({listing(names)}). Save one, or a sparse matrix."
        )
    from scipy import sparse

    n_rows, n_columns = arrays["shape"].tolist()
    limits.require_shape(n_rows, n_columns, arrays["data"].size)
    del arrays
    assert archive.fp is not None
    archive.fp.seek(0)
    matrix = sparse.load_npz(archive.fp)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # indices out of range would crash the conversion
    return convert.from_sparse(matrix)
