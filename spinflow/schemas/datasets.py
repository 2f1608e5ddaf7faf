"""How a file is read, and what it was found to hold."""

from typing import Literal

from pydantic import Field

from spinflow.schemas.base import Notice, Schema

Value = bool | int | float | str
"""One cell. Numbers match however they are written, and so do true/false and yes/no in any case."""

Format = Literal["csv", "xlsx", "parquet", "arrow", "npy", "npz", "json", "sav", "memory"]


class ReadOptions(Schema):
    """Settles what a file leaves open. Whatever is left out is worked out from the content."""

    header: bool | None = None
    """Whether the table's first row holds the column names. Without one they are V1, V2 and so on."""
    skip_rows: int | None = Field(None, ge=0, le=100)
    """How many lines stand above the table."""
    delimiter: str | None = Field(None, pattern=r"^[\t !#-/:-@|~^]$")
    """The character between cells."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other of the two may then group thousands."""
    encoding: str | None = Field(None, max_length=40)
    """The encoding of a text file that is neither Unicode nor Windows-1252, such as `cp1251`."""
    sheet: str | None = Field(None, max_length=100)
    """The workbook's sheet that holds the table."""


class Reading(ReadOptions):
    """How a file was read. Fields that do not apply to its format are null."""

    format: Format = "memory"
    gzipped: bool = False
    index_column: bool = False
    """Whether a column of row names, as R and pandas write, was set aside."""
    n_empty_rows: int = 0
    """How many rows of blank cells were passed over. A row of `NA` is data."""
    warnings: list[Notice] = Field(default_factory=list)
    """What the reader had to decide. Every fit of the dataset repeats these."""


class ColumnSummary(Schema):
    """What one column holds."""

    name: str
    kind: Literal["binary", "number", "text", "constant", "empty"]
    """`binary` is any two values; `text` is more than two, not all of them numbers."""
    n_missing: int
    values: list[Value]
    """Up to 20 distinct values, text before numbers. Empty for a column of more than 20 numbers."""
    n_values: int | None
    """How many distinct values there are. Null for a column of more than 20 numbers."""
    n_text: int = 0
    """How many of the distinct values are not numbers."""
    minimum: float | None = None
    maximum: float | None = None


class TableSummary(Schema):
    """A table's shape and columns: enough to check a request without loading the cells."""

    n_rows: int
    n_columns: int
    columns: list[str]
    details: list[ColumnSummary]
    """One entry for each of `columns`."""
    sparse: bool = False
    reading: Reading = Field(default_factory=Reading)
