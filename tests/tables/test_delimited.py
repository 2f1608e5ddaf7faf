"""Text files as people save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv as arrow_csv

from spinflow.errors import InputError
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables import csv_chunks, read, summarize
from spinflow.tables.short_cells import read_digits, read_words
from spinflow.tables.table import MISSING
from spinflow.tables.values import key
from tests.tables.helpers import content

CLEAN = "größe,smokes,score,site\n1,yes,-0.5,north\n0,no,1250.25,south\n1,,3,north\n0,yes,,east\n"
EXPECTED = {
    "größe": [1, 0, 1, 0],
    "smokes": ["yes", "no", None, "yes"],
    "score": [-0.5, 1250.25, 3, None],
    "site": ["north", "south", "north", "east"],
}
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


def indexed(header):
    return lines(header + HEADER, *(f'"{number}",{row}' for number, row in enumerate(ROWS, 1)))


AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\xa0250"),
    "thousands commas": CLEAN.replace("1250.25", '"1,250.25"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survey of 2020\n\n" + CLEAN,
    "padded titles": "Survey,,,\nExported,3 May,,\n,,,\n" + CLEAN,
    "comment": "# wave 1, wave 2\n" + CLEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "empty rows": lines(HEADER, "", ROWS[0], ",,,", "  ", *ROWS[1:], ",,,", ""),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": lines(*('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS])),
    "quotes after spaces": lines(*('"' + row.replace(",", '", "') + '"' for row in [HEADER, *ROWS])),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in the data": lines(HEADER, *(row + "," for row in ROWS)),
    "write.csv": indexed('"",'),
    "write.table": indexed(""),
    "pandas, saved twice": indexed("Unnamed: 0,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "quoted decimal commas": CLEAN.replace("-0.5", '"-0,5"').replace("1250.25", '"1250,25"'),
    "letter case": CLEAN.replace("0,yes", "0,YES").replace("3,north", "3,North"),
}


def read_text(text, **options):
    return read(text if isinstance(text, bytes) else text.encode(), ReadOptions(**options))


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form):
    table = read_text(AS_SAVED[form])
    assert content(table) == EXPECTED
    assert not table.reading.warnings


def test_the_reading_is_on_record():
    reading = read_text(gzip.compress(("Title\n\n" + EUROPEAN + ";;;\n").encode("cp1252"))).reading
    assert reading.model_dump(exclude_defaults=True) == {
        "format": "csv",
        "gzipped": True,
        "encoding": "windows-1252",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "skip_rows": 2,
        "n_empty_rows": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        "0,1,1\n1,0,1\n0,0,0\n",
        ",,1\n1,0,1\n0,0,0\n",
        "0.5 1.5 2\n1 0 1\n3 2 1\n",
        "yes,no,no\nno,no,yes\nno,yes,no\n",
        "a,b,0.5\nb,c,1\nc,d,2\n",
    ],
)
def test_a_first_row_of_data_is_kept(text):
    table = read_text(text)
    assert (table.names, table.n_rows) == (["V1", "V2", "V3"], 3)
    assert [notice.code for notice in table.reading.warnings] == ["no_header"]


def test_numbered_columns_are_a_header():
    assert content(read_text("0,1,2\n1,0,1\n")) == {"0": [1], "1": [0], "2": [1]}
    assert read_text("# a b\n1 0\n0 1\n1 1\n").names == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("7157,672\n1,0\n", {"header": True}, {"7157": [1], "672": [0]}),
        ("a,b\nb,c\n", {"header": False}, {"V1": ["a", "b"], "V2": ["b", "c"]}),
        ('a,b\n"1,250",1\n', {"decimal": "."}, {"a": [1250], "b": [1]}),
        ("a;b\n1.250;1\n", {"decimal": ","}, {"a": [1250], "b": [1]}),
        ("a;b\n1,250;1\n", {"decimal": ","}, {"a": [1.25], "b": [1]}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(text, option, expected):
    with pytest.raises(InputError, match=f"`{next(iter(option))}`"):
        read_text(text)
    assert content(read_text(text, **option)) == expected


@pytest.mark.parametrize("name", ["RDX", "RDX2", "ARROW1", "PAR1"])
def test_a_first_name_is_not_taken_for_another_format_s_signature(name):
    assert read_text(f"{name},TP53\n1,0\n").names == [name, "TP53"]


@pytest.mark.parametrize("encoding", ["utf-8", "no such encoding"])
def test_a_named_encoding_that_does_not_fit_is_refused(encoding):
    with pytest.raises(InputError, match=f"in the encoding '{encoding}'"):
        read_text(CLEAN.encode("cp1252"), encoding=encoding)


def test_commas_in_one_column_do_not_turn_the_points_of_another_into_thousands():
    table = read_text('ticked,dose\n"1,2",0.5\n"1,3",1.125\n"2,3",0.5\n')
    assert table.column("dose").tolist() == [0.5, 1.125, 0.5]


def test_other_options():
    assert read_text("имя,b\n1,0\n".encode("cp1251"), encoding="cp1251").names == ["имя", "b"]
    assert content(read_text("x:y\na:b\n1:0\n", delimiter=":", skip_rows=1)) == {"a": [1], "b": [0]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,a\n1,0,1\n", "named 'a'"),
        ("a,b,c\n1,0,1\n\n1,0\n0,0,1\n", "Line 4 has 2 cells, but the table has 3"),
        ("a,b,c\n" + "1,0,1\n" * 500 + "1,0,1,1\n", "Line 502 has 4 cells"),
        ("a,b\n1,0,1\n1,0,1\n1,1,1\n", "Line 2 has 3 cells"),
        ('a,b\nx,1\ny,"2\n' + "z,3\n" * 5, "quote"),
        ("a,b\n1,1e999\n", "'b' holds infinity in row 1"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_what_comes_after_the_first_rows_is_read_too():
    table = read_text("a;b;c\n" + "1;0;no\n" * 20_000 + "2,5;ü;TRUE\n")
    assert [cells[-1] for cells in content(table).values()] == [2.5, "ü", 1]
    assert [column.n_values for column in summarize(table).details] == [2, 2, 2]


@pytest.mark.parametrize("last", [1, 300, 0.5])
def test_a_large_file_of_digits_may_hold_other_numbers_later(last, monkeypatch):
    monkeypatch.setattr("spinflow.tables.cells.LARGE_BYTES", 0)
    table = read_text(lines("id,a,b", *(f"P{row},0,1" for row in range(500)), f"NA,1,{last}"))
    assert table.numbers(["a", "b"])[-2:].tolist() == [[0, 1], [1, last]]
    ids = summarize(table).details[0]
    assert (ids.kind, ids.n_values, ids.n_missing) == ("text", 500, 1)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,0\nNA,NA\n0,1\n",
        "a,b\r\n1,0\r\n,\r\nNA,\r\n \r\n0,1\r\n,",
        'a;b\r1;0\r"";" "\r.;#N/A\r0;1\r\xa0;\r',
        ",a,b\n0,1,0\n1,,\n2,0,1\n",
        '"",a,b\n1,1,0\n,,\n2,NA,NA\n3,0,1\n',
        '[["a","b"],[1,0],[null,null],["",""],[0,1]]',
    ],
)
def test_a_row_of_missing_values_is_a_row_and_a_blank_one_is_not(text):
    table = read_text(text)
    exported = read(b"".join(csv_chunks(table)))
    assert content(table) == content(exported) == {"a": [1, None, 0], "b": [0, None, 1]}


@pytest.mark.parametrize("note", ["one line", 'two\n"",lines', "1\n2,3"])
def test_quoted_line_breaks_survive_the_cuts_between_blocks(note, monkeypatch):
    monkeypatch.setattr("spinflow.tables.cells.BLOCK_BYTES", 0)
    notes = ["plain"] * 200 + [note] * 5000
    table = read_text(lines("n,note", *(f'{n},"{each}"' for n, each in enumerate(notes))))
    assert table.text("note") == [each.replace('""', '"') for each in notes]


def test_arrows_threads_hold_nothing_of_pythons(monkeypatch):
    """A thread that lets go of such an object while Python is ending aborts the process."""
    text, read_csv, calls = CLEAN.encode(), arrow_csv.read_csv, []

    def watched(content, reading, parsing, converting):
        calls.append((content.is_mutable, parsing.invalid_row_handler))  # a view of bytes is not mutable
        return read_csv(content, reading, parsing, converting)

    monkeypatch.setattr(arrow_csv, "read_csv", watched)
    assert content(read(text + b" \n")) == EXPECTED
    assert set(calls) == {(True, None)}


def test_a_row_of_totals_is_left_out_with_a_warning():
    table = read_text("site,a\nx,1\ny,2\nTotal,3\n")
    assert content(table) == {"site": ["x", "y"], "a": [1, 2]}
    assert table.reading.warnings[0].code == "totals_row"
    assert read_text("site,a\nx,1\ny,2\nTotal,7\n").n_rows == 3


def test_graph_files_keep_their_names():
    edges = read_text("source,target\nNA,007\nPA,12\n12345678901234567890,NA\n")
    assert edges.text("source") == ["NA", "PA", "12345678901234567890"]
    assert edges.text("target") == ["007", "12", "NA"]
    for header, names in ('"",NA,b', ["NA", "b"]), (",5,9", ["5", "9"]):
        matrix = read_text(lines(header, f"{names[0]},0,0.5", f"{names[1]},0.5,0"))
        assert matrix.names == matrix.row_names == names
        assert matrix.numbers().tolist() == [[0, 0.5], [0.5, 0]]
    groups = read_text(",group\nage,body\nbmi,body\nsmoke,habit\n")
    assert (groups.row_names, groups.text("group")) == (["age", "bmi", "smoke"], ["body", "body", "habit"])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(
            st.sampled_from(["0", "1", "-1", "9", "", "NA"] * 6 + ["10", "-", "A", "1-", "--1", "1,1", ":"]),
            min_size=3,
            max_size=3,
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_digit_reader_is_right_or_declines(rows, end):
    found = read_digits(end.join(map(",".join, rows)).encode(), 0, 3, ",")
    if {cell for row in rows for cell in row} <= {"0", "1", "-1", "9", "", "NA"}:
        assert found.tolist() == [
            [MISSING if cell in ("", "NA") else int(cell) for cell in row] for row in rows
        ]
    else:
        assert found is None


WORDS = {"no": 0, '"no"': 0, "sí": 1, '"sí"': 1, "": MISSING, '""': MISSING, "NA": MISSING}
OTHERS = ["n", "nno", "No", '"no', '"no,no"', "no no no no", "1", "no,no"]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.sampled_from([*WORDS] * 9 + OTHERS)] * 3), min_size=1, max_size=4))
def test_the_word_reader_is_right_or_declines(rows):
    found = read_words("\r\n".join(map(",".join, rows)).encode(), 0, 3, ",", ["no", "sí"])
    if all(cell in WORDS for row in rows for cell in row):
        assert found.tolist() == [[WORDS[cell] for cell in row] for row in rows]
    else:
        assert found is None


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "TRUE"), ("disagree", "undecided")])
@pytest.mark.parametrize("last", ["NA", "maybe"])
def test_a_file_of_two_words(words, last):
    cells = np.array(words, object)[np.random.default_rng(0).integers(0, 2, (20_000, 4))]
    cells[-1, -1] = last
    table = read_text(lines("a,b,c,d", *map(",".join, cells)))
    assert content(table) == {name: list(map(key, cells[:, at])) for at, name in enumerate("abcd")}


def test_the_digit_reader_joins_its_chunks():
    cells = np.random.default_rng(0).integers(0, 2, (3000, 60))
    cells[2000:] -= 1
    text = lines(",".join(f"v{n}" for n in range(60)), *(",".join(map(str, row)) for row in cells))
    assert np.array_equal(read_text(text).numbers(), cells)
