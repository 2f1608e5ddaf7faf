"""Reading files beside pyarrow, how that scales, and the way from a file to the solver's matrix."""

import gzip
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, feather, parquet

from benchmarks.harness import best_time, chosen, publish
from spinflow import tables
from spinflow.schemas.data import SpinRequest
from spinflow.schemas.datasets import TableSummary
from spinflow.tasks.data import spin_data

PAGE = "benchmarks/reading.md"
SHAPES = {"tall": (200_000, 25), "wide": (1_000, 5_000)}
WRITERS = {"csv": csv.write_csv, "parquet": parquet.write_table, "arrow": feather.write_feather}
READERS = {
    "csv": csv.read_csv,
    "csv.gz": csv.read_csv,
    "parquet": parquet.read_table,
    "arrow": feather.read_table,
}
CASES = [
    *(("csv", content) for content in ("0/1", "-1/1, 5% missing", "0/1 and an id", "yes/no", "decimals")),
    ("csv.gz", "0/1"),
    *((form, content) for form in ("parquet", "arrow") for content in ("0/1", "decimals")),
]
MEASURE = """
import json, sys, time, psutil, pyarrow.csv, pandas
from spinflow import tables
def peak():
    return next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if "VmHWM" in line)
tables.read(b"a,b\\n0.5,x\\n1.5,y\\n")
before, start = psutil.Process().memory_info().rss, time.perf_counter()
tables.read(sys.argv[1])
print(json.dumps([time.perf_counter() - start, peak() - before]))
"""


def content(kind, n_rows, n_columns):
    rng = np.random.default_rng(0)

    def column():
        if kind == "decimals":
            return rng.normal(size=n_rows).round(5)
        bits = rng.integers(0, 2, n_rows)
        if kind == "yes/no":
            return pa.array(["no", "yes"]).take(bits)
        return pa.array(2 * bits - 1, mask=rng.random(n_rows) < 0.05) if "missing" in kind else bits

    columns = {"id": [f"P{row}" for row in range(n_rows)]} if kind.endswith("id") else {}
    return pa.table(columns | {f"item{number}": column() for number in range(n_columns)})


def write(folder, form, table):
    path = folder / f"table.{form}"
    if form == "csv.gz":
        path.write_bytes(gzip.compress(write(folder, "csv", table).read_bytes(), 1))
    else:
        WRITERS[form](table, path)
    return path


def beside_pyarrow(folder):
    for form, kind in CASES:
        row = {"format": form, "cells": kind}
        for shape, size in SHAPES.items():
            path = write(folder, form, content(kind, *size))
            theirs, _ = best_time(lambda: READERS[form](path), patience=1)  # noqa: B023
            ours, table = best_time(lambda: tables.read(path), patience=1)  # noqa: B023
            assert table.n_rows == size[0]
            row |= {f"{shape}, ms": f"{ours * 1e3:.0f}", f"{shape}, to pyarrow": f"{ours / theirs:.2f}x"}
        yield row


def scaling(folder):
    for form, kind in ("csv", "0/1"), ("csv", "0/1 and an id"), ("csv", "decimals"), ("parquet", "decimals"):
        costs = []
        for n_rows in 100_000, 1_000_000:
            command = [sys.executable, "-c", MEASURE, write(folder, form, content(kind, n_rows, 30))]
            costs.append(np.min([json.loads(subprocess.check_output(command)) for _ in range(2)], axis=0))
        (seconds, memory), growth = costs[1], costs[1] / costs[0]
        yield {
            "format": form,
            "cells": kind,
            "seconds": f"{seconds:.2f}",
            "time grew": f"{growth[0]:.1f}x",
            "peak MB": f"{memory / 1e6:.0f}",
            "memory grew": f"{growth[1]:.1f}x",
        }


def to_spins(upload):
    """What the service does between receiving a file and starting the solver, without the disk."""
    table = tables.read(upload)
    summary = TableSummary.model_validate_json(tables.summarize(table).model_dump_json())
    stored = tables.load(io.BytesIO(tables.to_bytes(table))).summarized_as(summary)
    return spin_data(SpinRequest(data={"dataset": "id"}), stored).spins


def file_to_solver(folder):
    for size in (355, 18), (5_000, 400), (10_000, 1_024):
        table = content("0/1", *size)
        cells = np.column_stack(table.columns).astype(np.int8)
        np.save(folder / "table.npy", cells)
        uploads = {
            "SDK": tables.to_bytes(tables.from_array(cells)),
            ".npy": (folder / "table.npy").read_bytes(),
            "Arrow": write(folder, "arrow", table).read_bytes(),
            "CSV": write(folder, "csv", table).read_bytes(),
        }
        times = {name: best_time(lambda: to_spins(upload))[0] for name, upload in uploads.items()}  # noqa: B023
        yield {"table": "{:,} x {:,}".format(*size)} | {
            f"{name}, ms": f"{t * 1e3:.1f}" for name, t in times.items()
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for section in chosen(beside_pyarrow, scaling, file_to_solver):
            publish(PAGE, section.__name__, list(section(Path(scratch))))
