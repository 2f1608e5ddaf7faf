"""Columns to a regression's features and target."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from spinflow.errors import InputError
from spinflow.tables import as_table
from spinflow.tables.features import features
from tests.tables.helpers import codes, design

NAN = np.nan
COLUMNS = {
    "age": [30, 41.5, None, 200, 60],
    "site": ["north", "east", "South", None, "south"],
    "flag": [True, False, True, True, False],
    "y": [1.5, 2, 0, 7, 3],
}


def test_a_text_column_becomes_one_group_of_dummies():
    data = design(COLUMNS)
    assert data.names == ["age", "site=north", "site=south", "flag"]
    assert data.groups == {"site": ["site=north", "site=south"]}
    assert_array_equal(
        data.features.T, [[30, 41.5, NAN, 200, 60], [1, 0, 0, NAN, 0], [0, 0, 1, NAN, 1], [1, 0, 1, 1, 0]]
    )
    assert (data.target.tolist(), data.events) == (COLUMNS["y"], None)
    assert design({name: cells[::-1] for name, cells in COLUMNS.items()}).names == data.names


def test_numbers_can_be_labels():
    data = design(
        {"dose": [10, 2, 5, 9], "y": [1, 2, 3, 4]}, categorical=["dose"], missing_values={"dose": [9]}
    )
    assert data.names == ["dose=5", "dose=10"]
    assert_array_equal(data.features, [[0, 1], [0, 0], [1, 0], [NAN, NAN]])


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 1), (False, True), ("control", "case")])
def test_a_two_valued_target(low, high):
    columns = {"x": [1, 2, 3], "y": [high, low, high]}
    data = design(columns)
    assert (data.events.tolist(), data.coding.target.positive) == ([1, 0, 1], high)
    assert data.target.tolist() == ([1, 0, 1] if isinstance(low, str) else columns["y"])
    assert design(columns, positive=low).events.tolist() == [0, 1, 0]


def test_rows_without_a_target_are_dropped_and_counted():
    data = design(COLUMNS | {"y": [None, 2, 0, -99, 3]}, missing_values=[-99])
    assert (data.rows.tolist(), data.target.tolist()) == ([1, 2, 4], [2, 0, 3])
    assert data.notices[0].message.startswith("2 of 5 rows")
    assert data.groups == {"site": ["site=south"]}  # "north" went with its row


def test_numbers_above_a_row_of_totals_are_a_feature():
    assert design(b"dose,y\n1,1\n2,5\n4,3\nTotal,9\n").features.tolist() == [[1], [2], [4]]


def test_missing_features():
    data = design(COLUMNS, missing="drop")
    assert (data.rows.tolist(), codes(data)) == ([0, 1, 4], ["rows_dropped"])
    assert not np.isnan(data.features).any()
    with pytest.raises(InputError, match=r"'age'.*row 3"):
        design(COLUMNS, missing="error")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"age": [30, "?", 2, 3, 4]}, {}, r"part numbers and part text: 'age' \('\?', 2, 3, 4, 30\)"),
        ({"age": [None] * 5}, {}, "empty: 'age'"),
        (
            {"site": ["a", "b", None, None, None], "y": [None, None, 1, 2, 3]},
            {},
            "'site' is empty in the rows",
        ),
        ({"y": list("abcde")}, {}, "neither numbers nor two labels: 'y'"),
        ({"y": [1] * 5}, {}, "does not vary"),
        ({}, {"target": "z"}, "no column 'z'"),
        ({"y": [1, 2, None, None, None], "w": [0, 0, 1, 1, 1]}, {"weights": "w"}, "no rows"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(InputError, match=message):
        design(COLUMNS | change, **options)


def test_an_id_does_not_become_dummies():
    with pytest.raises(InputError, match=r"like an id or free text: 'id' \('p0', .* and 22 more\)"):
        design({"id": [f"p{row}" for row in range(30)], "y": range(30)})


def test_a_stray_word_can_be_declared_missing():
    assert_array_equal(
        design({"x": [1.5, "?", 3], "y": [1, 2, 3]}, missing_values=["?"]).features, [[1.5], [NAN], [3]]
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"missing": "drop"}, {"missing_values": [2]}, {"missing_values": [0]}, {"categorical": ["V2"]}],
)
def test_sparse_stays_sparse_and_equals_dense(options):
    cells = np.random.default_rng(0).choice([0, 0, 0, 1, 2, 3, NAN], (40, 5))
    thin, dense = (design(data, target="V3", **options) for data in (sparse.csr_array(cells), cells))
    assert thin.features.format == "csc"
    assert_array_equal(thin.features.toarray(), dense.features)
    assert_array_equal(thin.target, dense.target)


def test_new_data_is_matched_by_name_and_label():
    coding = design(COLUMNS).coding
    new = {"flag": [0, 1], "site": ["SOUTH", None], "age": [1, 2]}
    assert_array_equal(features(as_table(new), coding), [[1, 0, 1, 0], [2, NAN, NAN, 1]])
    with pytest.raises(InputError, match="'site' has 'west'"):
        features(as_table(new | {"site": ["west", "east"]}), coding)
    with pytest.raises(InputError, match="no column 'age'"):
        features(as_table({"flag": [0], "site": ["east"]}), coding)
