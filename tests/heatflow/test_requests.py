"""Regression requests and their results."""

from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError

from spinflow import tables, tasks
from spinflow.errors import InputError
from spinflow.schemas.regression import RegressionRequest, RegressionResult
from tests.heatflow.reference import ask, blocks, codes, columns_of, problem
from tests.shared_data import real_file

X, Y, BETA = blocks([1, 0, -1], n=100, size=4)
COLUMNS = columns_of(X, Y)
GROUPS = {"kind": "groups", "groups": {str(g): [f"x{j}" for j in range(4 * g, 4 * g + 4)] for g in range(3)}}
TRUE = [f"x{j}" for j in np.flatnonzero(BETA)]
FIXED = {"t": 0.3, "lambda": 0.05, "threshold": False}


def edges(*pairs, weight=1.0):
    return {"kind": "edges", "edges": [{"source": s, "target": t, "weight": weight} for s, t in pairs]}


def test_default_result_is_whole_and_round_trips():
    result = ask(COLUMNS, truth=dict(zip(COLUMNS, BETA, strict=False)))
    assert RegressionResult.model_validate_json(result.model_dump_json()) == result
    assert result.support == TRUE
    assert sorted(result.groups) == [TRUE[:4], TRUE[4:]]
    assert (result.truth.sensitivity, result.truth.specificity) == (1, 1)
    assert (result.graph.estimated, result.graph.n_components, len(result.graph.edges)) == (True, 3, 18)
    times = [curve.t for curve in result.cv.surface]
    assert (times[0], times[-1]) == (0, "infinity")
    best = min(
        (error, lambda_)
        for c in result.cv.surface
        for error, lambda_ in zip(c.errors, c.lambdas, strict=True)
    )
    assert result.lambda_ == best[1]
    [point] = [point for point in result.path if point.lambda_ == result.lambda_]
    assert point.coefficients == {name: result.raw_coefficients[name] for name in point.coefficients}
    assert (result.path[0].lambda_, result.path[0].n_nonzero) == (result.diagnostics.lambda_max, 0)
    assert result.diagnostics.duality_gap <= 1e-6
    assert result.diagnostics.spectral_gap > 0
    assert result.scales["x0"] == pytest.approx(X[:, 0].std())
    assert not result.warnings


@pytest.mark.parametrize(
    "options",
    [
        {"graph": GROUPS},
        {"graph": GROUPS, "kernel": "walks", "walks": 50},
        {"graph": GROUPS, "lambda": 0.05},
        {"graph": GROUPS, "t": "infinity"},
        {"graph": {"kind": "glasso"}},
        {
            "graph": {
                "kind": "walks",
                "endpoints": {x: group for group in GROUPS["groups"].values() for x in group},
            }
        },
        {"model": "lasso"},
        {"model": "group_lasso", "graph": GROUPS},
        {"model": "group_lasso", "n_groups": 3},
        {"time_order": True},
    ],
)
def test_every_kind_of_graph_and_model_finds_the_support(options):
    assert ask(COLUMNS, **options).support == TRUE


@pytest.mark.parametrize(
    ("graph", "n_edges"),
    [
        ({"kind": "groups", "groups": GROUPS["groups"] | {"overlap": ["x3", "x4"]}}, 19),
        ({"kind": "grid", "rows": 3, "columns": 4}, 17),
    ],
)
def test_overlapping_groups_and_grids(graph, n_edges):
    result = ask(COLUMNS, graph=graph)
    assert result.graph.n_edges == n_edges
    assert list(result.coefficients.values()) == pytest.approx(BETA, abs=0.25)


def test_the_order_of_columns_changes_nothing():
    forward, backward = (
        ask(dict(items), graph=GROUPS, **FIXED) for items in (COLUMNS.items(), reversed(COLUMNS.items()))
    )
    assert backward.coefficients == pytest.approx(forward.coefficients, abs=1e-5)
    assert forward.coefficients == forward.raw_coefficients
    assert forward.cv is None


def test_names_that_do_not_match_are_reported():
    result = ask(COLUMNS, graph=edges(("x0", "x1"), ("x1", "X2")), **FIXED)
    assert codes(result)["unmatched_nodes"] == ["X2"]
    assert codes(result)["variables_not_in_graph"] == [f"x{j}" for j in range(2, 12)]
    assert (result.graph.n_edges, result.graph.n_components) == (1, 11)


def test_a_variable_at_which_no_walk_ends_is_still_penalised():
    result = ask(
        COLUMNS, graph={"kind": "walks", "endpoints": {"x0": ["x1"], "x1": ["x1"]}}, **{"lambda": 100}
    )
    assert codes(result)["walks_added"] == ["x0"]
    assert (result.support, result.t) == ([], None)


@pytest.mark.parametrize("model", ["heat_flow", "lasso", "group_lasso"])
def test_a_text_columns_dummies_stay_together(model):
    site = np.array(list("abcd"))[np.arange(100) % 4]
    other = np.array(list("uvw"))[np.arange(100) % 3]
    result = ask(COLUMNS | {"site": site, "other": other, "y": Y + 3 * (site == "b")}, model=model)
    dummies = {"site=b", "site=c", "site=d"}
    assert any(dummies <= set(group) for group in result.groups)
    assert ("other=v" in result.support) == ("other=w" in result.support)


def test_counts_give_exactly_the_repeated_rows_result():
    counts = np.random.default_rng(0).integers(1, 4, 100)
    counted = ask(COLUMNS | {"n": counts}, weights="n")
    assert counted == ask({name: values.repeat(counts) for name, values in COLUMNS.items()})


def test_survey_weights_have_no_scale_and_use_the_effective_size():
    weights = np.random.default_rng(0).uniform(0.2, 3, 100)
    first, second = (
        ask(COLUMNS | {"w": weights * scale}, weights={"column": "w", "kind": "survey"}, t=0.3)
        for scale in (1, 1000)
    )
    assert first.n_samples == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert first.coefficients == pytest.approx(second.coefficients, abs=1e-5)


def test_unpenalized_covariates_stay_under_any_lambda():
    result = ask(COLUMNS, unpenalized=["x5"], **{"lambda": 1000})
    assert result.support == ["x5"]
    assert [result.coefficients["x5"], result.intercept] == pytest.approx(np.polyfit(X[:, 5], Y, 1))
    assert "empty_support" in codes(result)


@pytest.mark.parametrize("covariate", ["x0", "x5"])
def test_a_graph_may_have_or_lack_the_covariates(covariate):
    every, rest = list(COLUMNS)[:-1], [name for name in list(COLUMNS)[:-1] if name != covariate]
    for nodes in (every, rest):
        expected = [pair for pair in pairwise(nodes) if covariate not in pair]
        for graph in ({"kind": "chain", "n_nodes": len(nodes)}, edges(*pairwise(nodes))):
            result = ask(COLUMNS, graph=graph, unpenalized=[covariate], **FIXED)
            assert [(edge.source, edge.target) for edge in result.graph.edges] == expected
            assert not result.warnings


def test_a_bootstrap_takes_a_matrix_that_lacks_the_covariates():
    context = tasks.LocalContext(tables={"chain": tables.as_table(np.eye(11, k=1))})
    options = FIXED | {"unpenalized": ["x0"], "bootstrap": {"replicates": 10}}
    result = ask(COLUMNS, context, graph={"kind": "dataset", "dataset": "chain"}, **options)
    assert result.bootstrap.groups


def test_walks_are_matched_to_columns_as_edges_are():
    endpoints = {f" {x}": [f"{end} " for end in group] for group in GROUPS["groups"].values() for x in group}
    options = {"lambda": 0.05, "threshold": False, "unpenalized": ["x0"]}
    result = ask(COLUMNS, graph={"kind": "walks", "endpoints": endpoints}, **options)
    assert (result.graph.n_edges, result.warnings) == (15, [])


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_a_covariates_unit_changes_nothing_even_unstandardised(unit):
    plain, rescaled = (
        ask(COLUMNS | {"x0": X[:, 0] * scale, "y": Y + 50}, unpenalized=["x0"], standardize=False, **FIXED)
        for scale in (1, unit)
    )
    assert rescaled.intercept == pytest.approx(plain.intercept)
    assert rescaled.coefficients["x0"] * unit == pytest.approx(plain.coefficients["x0"])


def test_folds_from_a_column_missing_cells_and_constants():
    holed = np.where(np.arange(100) % 9 == 0, np.nan, X[:, 5])
    result = ask(COLUMNS | {"x5": holed, "same": np.full(100, 0.1), "site": list("abcd") * 25}, folds="site")
    assert (result.settings.folds, result.support) == (4, TRUE)
    assert codes(result) == {"imputed": ["x5"], "constant_variables": ["same"]}


@pytest.mark.parametrize("family", ["binomial", "poisson", "huber"])
def test_each_family_tunes(family):
    x, y, _ = problem(family, n=300)
    result = ask(columns_of(x, y), family=None if family == "binomial" else family, t=0.1)
    assert result.settings.family == family
    assert (result.settings.huber_delta is None) == (family != "huber")
    assert result.coefficients["x13"] < 0 < result.coefficients["x0"]


@pytest.mark.parametrize("outlier", [999_999, -1e12])
def test_huber_fits_alike_however_far_out_an_outlier_is(outlier):
    near, far = (
        ask(COLUMNS | {"y": np.where(np.arange(100) % 40 == 3, value, Y)}, family="huber", t=0.3)
        for value in (np.sign(outlier) * 999, outlier)
    )
    assert far.support == TRUE
    assert far.coefficients == pytest.approx(near.coefficients)
    added = 0.03 * (abs(outlier) - 999) * far.settings.huber_delta
    assert far.diagnostics.objective == pytest.approx(near.diagnostics.objective + added)


def test_huber_fits_an_extreme_target_that_the_variables_explain():
    x0 = np.r_[1e4, X[1:, 0]]
    y = Y + BETA[0] * (x0 - X[:, 0])
    result = ask(COLUMNS | {"x0": x0, "y": y}, family="huber", huber_delta=1, **FIXED | {"t": 0})
    assert result.coefficients["x0"] == pytest.approx(BETA[0], rel=0.01)


def test_a_solver_that_stops_short_warns():
    result = ask(COLUMNS, solver="subgradient", **FIXED | {"t": 0})
    assert not result.diagnostics.converged
    assert "not_converged" in codes(result)


@pytest.mark.parametrize(
    ("limit", "options", "expected"),
    [
        ("graphs.glasso.MAX_ITERATIONS", {"graph": {"kind": "glasso"}}, {"graph", "tuning"}),
        ("heatflow.ridge.MAX_STEPS", {"family": "huber", "model": "lasso"}, {"refit", "tuning"}),
    ],
)
def test_every_other_part_that_stops_short_warns(limit, options, expected, monkeypatch):
    def stopped():
        found = codes(ask(COLUMNS, **options))
        return {code.removesuffix("_not_converged") for code in found if "converged" in code}

    assert not stopped()
    monkeypatch.setattr(f"spinflow.{limit}", 1)
    assert stopped() == expected


@pytest.mark.parametrize(("n", "p"), [(3, 1), (4, 30), (50, 1)])
def test_tiny_data_fits(n, p):
    x = np.random.default_rng(0).standard_normal((n, p))
    assert ask(columns_of(x, 2 * x[:, 0])).diagnostics.converged


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"graph": edges(("x0", "x1"), weight=-1)}, "negative weight.*x0 - x1"),
        ({}, {"graph": edges(("a", "b"))}, "No node of the graph"),
        (
            {},
            {"model": "group_lasso", "graph": {"kind": "groups", "groups": {"a": ["x0", "x1"], "b": ["x1"]}}},
            "'x1'",
        ),
        ({}, {"family": "binomial"}, "two values"),
        ({}, {"family": "poisson"}, "needs counts"),
        ({}, {"unpenalized": ["age"]}, "'age'"),
        ({}, {"columns": ["x0"], "unpenalized": ["x0"]}, "nothing to select"),
        ({"x0": np.ones(100)}, {"columns": ["x0"]}, "nothing to select"),
        ({"copy": Y}, {"unpenalized": ["copy"]}, "explain the target exactly"),
        ({"copy": Y}, {"unpenalized": ["copy"], "family": "huber"}, "explain the target exactly"),
        ({"y": X[:, 0] > 0}, {"unpenalized": ["x0"]}, "explain the target exactly"),
        ({"y": np.arange(100) == 0}, {}, "single value"),
        ({"f": np.ones(100)}, {"folds": "f"}, "two folds"),
        ({"f": np.r_[np.nan, np.arange(99) % 3]}, {"folds": "f"}, "empty in row 1"),
        ({"x0": 1e200 * X[:, 0]}, {}, "too large"),
    ],
)
def test_bad_input_names_its_cause(columns, options, message):
    with pytest.raises(InputError, match=message):
        ask(COLUMNS | columns, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"lambda": 0},
        {"t": -1},
        {"model": "lasso", "t": 1},
        {"model": "lasso", "graph": GROUPS},
        {"n_groups": 2},
    ],
)
def test_requests_that_make_no_sense_are_refused(options):
    with pytest.raises(ValidationError):
        RegressionRequest(data={"dataset": "d"}, target="y", **options)


def test_birth_weight_depends_on_what_is_known_to_matter():
    graph = tables.read(real_file("regression/birthwt_groups.csv"))
    result = ask(
        real_file("regression/birthwt.csv"),
        tasks.LocalContext(tables={"groups": graph}),
        target="bwt",
        exclude=["low"],
        graph={"kind": "dataset", "dataset": "groups"},
    )
    assert max(result.coefficients[name] for name in ("smoke", "ht", "ui")) < -0.1
