"""Every format and container gives the same table, and a damaged one a clear error."""

import base64
import csv
import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from scipy import sparse

from spinflow.errors import InputError
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables import as_table, csv_bytes, csv_chunks, from_rows, load, read, summarize, to_bytes
from tests.tables.helpers import content

COLUMNS = {
    "a": [1, 0, 1, 0],
    "b": [-1, None, 1, 1],
    "score": [0.5, -2.25, None, 300.0],
    "site": ["north", "south", None, "north"],
    "flag": [True, False, False, True],
}
FRAME = pd.DataFrame(COLUMNS)
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
MATRIX = np.array([[0, 1, 0], [2.5, 0, 0], [0, 1, -1]])


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(**sheets):
    def write(file):
        with pd.ExcelWriter(file) as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)

    return saved(write)


FILES = {
    "csv": lambda: FRAME.to_csv().encode(),
    "tsv.gz": lambda: gzip.compress(FRAME.to_csv(sep="\t", index=False).encode()),
    "xlsx": lambda: workbook(data=FRAME),
    "parquet": lambda: saved(FRAME.set_axis([3, 1, 8, 4]).to_parquet),
    "feather": lambda: saved(FRAME.astype({"site": "category"}).to_feather),
    "arrow stream": lambda: saved(pl.DataFrame(COLUMNS).write_ipc_stream),
    "json records": lambda: FRAME.to_json(orient="records").encode(),
    "json lines": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "json split": lambda: FRAME.to_json(orient="split").encode(),
    "json by index": lambda: FRAME.to_json().encode(),
    "json rows": lambda: json.dumps({"columns": list(COLUMNS), "rows": ROWS}).encode(),
    "json grid": lambda: json.dumps([list(COLUMNS), *ROWS]).encode(),
    "json columns": lambda: json.dumps(COLUMNS).encode(),
    "stored": lambda: to_bytes(as_table(COLUMNS)),
    "exported": lambda: b"".join(csv_chunks(as_table(COLUMNS))),
}
MATRIX_FILES = {
    "npy": lambda: saved(lambda file: np.save(file, MATRIX)),
    "npy by column": lambda: saved(lambda file: np.save(file, np.asfortranarray(MATRIX, ">f4"))),
    "npz": lambda: saved(lambda file: np.savez_compressed(file, MATRIX)),
    "csr": lambda: saved(lambda file: sparse.save_npz(file, sparse.csr_array(MATRIX), compressed=False)),
    "coo": lambda: saved(lambda file: sparse.save_npz(file, sparse.coo_matrix(MATRIX))),
    "stored sparse": lambda: to_bytes(as_table(sparse.csr_array(MATRIX))),
}


@pytest.mark.parametrize("form", FILES)
def test_a_format_is_told_from_its_content(form, tmp_path):
    (tmp_path / "misnamed.txt").write_bytes(FILES[form]())
    assert content(read(tmp_path / "misnamed.txt")) == COLUMNS


@pytest.mark.parametrize("form", MATRIX_FILES)
def test_matrix_files(form):
    table = read(MATRIX_FILES[form]())
    assert table.names == ["V1", "V2", "V3"]
    assert np.array_equal(table.numbers(), MATRIX)
    assert table.is_sparse == (not form.startswith("np"))
    assert summarize(table).details == summarize(as_table(MATRIX)).details


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype("category"),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
        ROWS,
        np.array(ROWS, dtype=object),
    ],
)
def test_objects_in_memory(data):
    assert content(as_table(data, list(COLUMNS))) == COLUMNS


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "float64"])
def test_wide_arrow_tables_keep_every_number(dtype):
    cells = np.random.default_rng(0).integers(-1, 2, (50, 200)).astype(dtype)
    cells[7, 150] = -128  # the byte that marks a missing cell
    for mask in None, cells == 0:
        columns = {
            f"v{n}": pa.array(cells[:, n], mask=mask if mask is None else mask[:, n]) for n in range(200)
        }
        expected = cells if mask is None else np.where(mask, np.nan, cells)
        assert np.array_equal(as_table(pa.table(columns)).numbers(), expected, equal_nan=True)


def test_spss_keeps_codes_and_honours_declared_missing_values(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 9, np.nan], "site": ["x", "y", "", "x"]})
    labels = {"a": {1: "no", 2: "yes"}}
    pyreadstat.write_sav(frame, tmp_path / "s", missing_ranges={"a": [9]}, variable_value_labels=labels)
    assert content(read(tmp_path / "s")) == {"a": [1, 2, None, None], "site": ["x", "y", None, "x"]}
    with pytest.raises(InputError, match="SPSS file is damaged"):
        read((tmp_path / "s").read_bytes()[:200])


def test_a_workbook_s_sheet_is_chosen_openly():
    table = read(workbook(notes=pd.DataFrame({"Notes": ["wave 1"]}), data=FRAME))
    assert (table.reading.sheet, table.reading.warnings[0].code) == ("data", "other_sheets")
    two = workbook(first=FRAME, second=FRAME[:3])
    with pytest.raises(InputError, match="'first', 'second'"):
        read(two)
    assert read(two, ReadOptions(sheet="second")).n_rows == 3


@pytest.mark.parametrize("options", [None, ReadOptions(decimal=",")])
def test_true_numbers_beside_text_with_decimal_commas_keep_their_value(options):
    cells = pd.DataFrame({"dose": [1.125, "2,5", "0,75", 0.5], "b": [0, 1, 0, 1]})
    assert content(read(workbook(data=cells), options))["dose"] == [1.125, 2.5, 0.75, 0.5]


def test_names_may_be_any_sequence():
    assert content(as_table(ROWS, FRAME.columns)) == COLUMNS


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.csv", "a,b\n1,0\n")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps(COLUMNS), "pickle"),
        (saved(lambda file: np.save(file, np.array(ROWS, dtype=object))), "pickled"),
        (saved(lambda file: np.savez(file, x=MATRIX, y=MATRIX)), "several arrays"),
        (saved(zipped), "zip archive"),
        (b'[{"a": 1, "a": 2}]', "named 'a'"),
        (b'[{"a": [1]}]', "'a' holds lists"),
        (b"[[1, 0], [1]]", "2 has 1 cell"),
        (b'[{"a": 1},]', "JSON file is damaged"),
        (pa.table({"a": [[1]]}), "'a' holds lists"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ([[1, 0], [1]], "Row 2 has 1 cell"),
        ({"a": [1], "b": [1, 0]}, "'b' has 2 cells"),
        ("no such file.csv", "Cannot open"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_data_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data)


@pytest.mark.parametrize("form", FILES | MATRIX_FILES)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(form):
    whole, rng, n_refused = (FILES | MATRIX_FILES)[form](), np.random.default_rng(0), 0
    for place in rng.integers(0, len(whole), 40):
        for damaged in whole[:place], whole[:place] + rng.bytes(1) + whole[place + 1 :]:
            try:
                summarize(read(damaged))
            except InputError:
                n_refused += 1
    assert n_refused


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (1, 2), (-100, 100), (1, np.nan), (5, 5)])
@pytest.mark.parametrize("order", "CF")
def test_two_values_are_stored_as_bits(values, order):
    cells = np.asarray(np.random.default_rng(0).choice(values, (1001, 13)), order=order)
    stored = to_bytes(as_table(cells))
    assert len(stored) < cells.size / 4
    assert np.array_equal(load(io.BytesIO(stored)).numbers(), cells, equal_nan=True)


FORMAT_1 = """
H4sIAAAAAAACA6VQzUrDQBBOPPYpwl6ikIOVHqQIeioIWgsqIhLCNpkmi5vdMJu01hrsO/SF+ig+hjedbdKK0JMuLN/87HzfN7u6HV0O
B1c3Dws2BTRCK9bvBkxFqGeG9XsU8hwoemKcBWxM18QawaIoLUwkT1kYMMkxBXp3QrEpOBpKJlwaoClREoOqpKR4HsVaVjnplFiBnRuD
pPaiISQhpbHMrICuCMNWghp2wCpaVhbWASOTUeuvYUfgiVCpZcsoBNw2zLMo2p2aQgJS5CSIP4VY5FxuU1Cxbqhaggyg3CYTjTmnjOWQ
a5yTp/RVFAUku5WFSuBlt2lbVBHkRTlvfRwHbMZRkYb93rCuO6vh/fXo0XWmzsJPwMTo9z3/TXT9wPNJskSuIo20FdXv7Od5vsl4AZQe
9gKvdxR4tff303Ed1/laugRLxyHY6+dscrrPz2Cz4m9D3f8Z6jib83He4MG6wc/3Dazx4hvrIO29vQIAAA==
"""


def test_the_first_stored_format_still_opens_and_a_later_one_is_refused():
    stored = gzip.decompress(base64.b64decode(FORMAT_1))
    assert content(load(io.BytesIO(stored))) == COLUMNS
    with pytest.raises(InputError, match="newer spinflow"):
        load(io.BytesIO(stored.replace(b'"version":1', b'"version":99')))


def test_exported_text_is_never_a_formula():
    texts = ["=1+1", "+A1", "-x", "@SUM(A1)", "'=2"]
    assert next(csv.reader([csv_bytes([[*texts, -1, "-2.5", None]]).decode()])) == [
        *(f"'{text}" for text in texts),
        *["-1", "-2.5", ""],
    ]
    table = from_rows([[text, 1] for text in texts], ["=name", "b"])
    exported = b"".join(csv_chunks(table))
    assert all(line.startswith(b"'") for line in exported.splitlines())
    assert content(read(exported)) == content(table)


@pytest.mark.parametrize(("name", "label"), [("größe", "x"), ("a", "süd"), ("a", "x")])
def test_excel_is_told_the_encoding_of_a_dataset_when_it_matters(name, label):
    text = f"{name},b\r\n{label},1\r\n"
    exported = b"".join(csv_chunks(as_table({name: [label], "b": [1]})))
    assert exported == text.encode("ascii" if text.isascii() else "utf-8-sig")


def test_reading_loads_only_the_libraries_that_it_needs():
    script = """
import sys, spinflow.tasks.data
from spinflow import tables
tables.summarize(tables.read(tables.to_bytes(tables.read(b"a,b\\n1,0\\n"))))
assert "pyarrow" not in sys.modules
tables.read(b"a,b\\n0.5,x\\n,y\\n")
print(*{"numba", "pandas", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_workbook_keeps_a_row_of_missing_values_and_not_a_blank_one():
    table = read(workbook(data=pd.DataFrame({"a": [0.5, "NA", None, 1], "b": [1, "NA", None, 0]})))
    assert (content(table), table.reading.n_empty_rows) == ({"a": [0.5, None, 1], "b": [1, None, 0]}, 1)


@pytest.mark.parametrize("compression", ["lz4", "uncompressed"])
def test_an_arrow_file_of_floats_does_not_follow_its_file(compression, tmp_path):
    frame, path = pd.DataFrame({" a": [0.5, None, 2], "b": [1.0, 0, 1]}), tmp_path / "table.arrow"
    frame.to_feather(path, compression=compression, chunksize=2)
    table = read(path)
    path.write_bytes(b"")
    assert content(table) == {"a": [0.5, None, 2], "b": [1, 0, 1]}


@pytest.mark.parametrize(("width", "last"), [(40, 1000), (8, 0.5)])
def test_binary_columns_stay_bytes_beside_another_of_their_type(width, last):
    cells = np.column_stack([np.eye(width, dtype=int), np.full(width, last)])
    table = as_table(pa.table({f"v{at}": column for at, column in enumerate(cells.T)}))
    assert np.array_equal(table.numbers(), cells)
    assert table.is_small.tolist() == [True] * width + [False]
