"""Every stated limit. Each stands above real use, and input past one is refused before work starts."""

from spinflow.errors import LimitError

MAX_UPLOAD_BYTES = 2 * 2**30  # holds 20,000 x 10,000 cells even as 64-bit numbers
MAX_DECOMPRESSED_BYTES = 2 * 2**30  # what a gzip, xlsx, npz, Parquet or Arrow file may unpack to
MAX_JSON_BYTES = 256 * 2**20  # a JSON file or request body, which becomes Python objects ten times as large

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 250_000_000  # rows x columns; for a sparse matrix, the entries that it stores
MAX_SHEET_CELLS = 50_000_000  # a spreadsheet's cells pass through Python objects
MAX_NAME_LENGTH = 1_000  # characters in a column's name
MAX_LINE_BYTES = 16 * 2**20  # one row of a text file
MAX_LEVELS = 200  # labels in a column that becomes dummies
MAX_MISSING_VALUES = 16  # entries of `missing_values` for one column
MAX_TOTAL_COUNT = 10**12  # the sum of a column of counts

MAX_ISING_VARIABLES = 20_000  # a fit holds two p x p arrays of 32-bit numbers
MAX_PREDICTIONS = 20_000_000  # rows x nodes, about 400 MB of JSON

MAX_GRAPH_NODES = MAX_COLUMNS
MAX_GRAPH_EDGES = 5_000_000
MAX_GRAPH_WEIGHT = 1e12  # keeps sums of weights, and their squares, finite in single precision

MAX_TRIALS = 10_000  # for each point of an experiment
MAX_EXPERIMENT_FITS = 1_000_000  # graphs x sample sizes x methods x trials
MAX_REPLICATES = 10_000
MAX_PERMUTATIONS = 100_000
MAX_REFIT_NUMBERS = 2**27  # kept from all replicates or permutations together, about 1 GB
MAX_SHUFFLED_ROWS = 10**9 - 1  # the total count that NumPy can draw from without replacement


def require(amount: int, limit: int, what: str) -> None:
    """Refuse an amount past its limit. `what` is a plural, such as "rows"."""
    if amount > limit:
        raise LimitError(f"Too many {what}: {amount:,} is past the limit of {limit:,}.")


def require_shape(n_rows: int, n_columns: int, n_cells: int | None = None) -> None:
    """Refuse a table that is too large. A sparse one gives the number of cells that it stores."""
    require(n_rows, MAX_ROWS, "rows")
    require(n_columns, MAX_COLUMNS, "columns")
    require(n_rows * n_columns if n_cells is None else n_cells, MAX_CELLS, "cells")
