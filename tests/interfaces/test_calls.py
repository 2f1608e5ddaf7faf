"""The calls in this process: what they take, and what their results do."""

import io
import pickle
import subprocess
import sys
from types import ModuleType

import networkx as nx
import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import spinflow
from spinflow.schemas.graphs import ChainGraph
from spinflow.schemas.kinds import KINDS
from spinflow.tasks import compiling
from tests.running import environment

CHAIN = {"kind": "chain", "n_nodes": 5, "weight": 0.5}
FIXED = {"target": "y", "t": 1.0, "lambda_": 0.3, "threshold": False}


def python(code):
    ran = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran


def test_importing_loads_nothing_heavy():
    python(
        "import sys, spinflow\n"
        "assert not {'numpy', 'pydantic'} & set(sys.modules)\n"
        "spinflow.Client, spinflow.AsyncClient\n"
        "heavy = {'numba', 'fastapi', 'pandas', 'sklearn', 'matplotlib', 'networkx'} & set(sys.modules)\n"
        "assert not heavy, heavy"
    )


def test_every_public_name_loads_and_every_kind_has_its_calls():
    assert all(getattr(spinflow, name) for name in spinflow.__all__)
    assert all(hasattr(owner, kind) for kind in KINDS for owner in (spinflow, spinflow.Client))
    public = [
        {name for name in dir(cls) if name[0] != "_"} for cls in (spinflow.Client, spinflow.AsyncClient)
    ]
    assert public[0] == public[1]


def test_the_kernels_that_progress_counts_are_those_that_a_task_loads():
    python(
        "import sys\n"
        "from spinflow.tasks import compiling, ising\n"
        "loaded = {\n"
        "    (each.__module__, each.__name__)\n"
        "    for name, module in list(sys.modules.items()) if name.startswith('spinflow.')\n"
        "    for each in vars(module).values() if hasattr(each, 'py_func') and each.stats.cache_path\n"
        "}\n"
        "assert loaded and sorted(loaded) == sorted(compiling.kernels([ising.__name__]))"
    )


def test_compiling_is_announced_once_and_then_counted(monkeypatch, caplog):
    def compile_all(progress):
        module = sys.modules["spinflow.made_up"] = ModuleType("spinflow.made_up")
        with compiling.watched([], progress):
            for home, name in ("theirs", "other"), (module.__name__, "one"), (module.__name__, "two"):
                setattr(module, name, numba.njit("int64()")(eval("lambda: 1", {"__name__": home})))

    monkeypatch.setitem(sys.modules, "spinflow.made_up", None)
    kernels = [("spinflow.made_up", "one"), ("spinflow.made_up", "two")]
    monkeypatch.setattr(compiling, "kernels", lambda _: kernels)
    compile_all(None)
    assert caplog.messages[1:] == ["Compiling kernel 1 of 2.", "Compiling kernel 2 of 2."]
    compile_all((shares := []).append)
    assert (shares, caplog.messages[3:]) == ([0, 0.5], caplog.messages[:1])


def test_every_form_of_data_gives_the_same_fit(items):
    expected, names = spinflow.fit(items), list(items)
    assert [(edge.source, edge.target) for edge in expected.edges] == list(nx.path_graph(names).edges)
    semicolons = io.BytesIO(items.to_csv(index=False, sep=";").encode())
    for data, options in [
        ("survey.csv", {"exclude": "group"}),
        ("survey.xlsx", {"columns": items.columns, "sheet": "wave2"}),
        (semicolons, {"delimiter": ";"}),
        (pl.from_pandas(items), {}),
        (items.to_dict("list"), {}),
        (items.to_numpy(), {"names": items.columns}),
        (sparse.csr_array(items.to_numpy()), {"names": names}),
        ({"rows": items.to_numpy().tolist(), "columns": names}, {"seed": np.int64(0)}),
    ]:
        assert spinflow.fit(data, **options).edges == expected.edges


def test_every_form_of_graph_gives_the_same_fit(study):
    edges = pd.read_csv("study_edges.csv")
    graph = nx.from_pandas_edgelist(edges)
    matrix = nx.to_pandas_adjacency(graph)
    counted = nx.Graph()
    counted.add_edges_from(reversed(list(nx.convert_node_labels_to_integers(graph).edges)))
    expected = spinflow.fit(study, graph="study_edges.csv", **FIXED)
    assert expected.graph.n_edges == 16
    for form in [
        edges,
        graph,
        nx.DiGraph(graph.edges),
        counted,
        list(graph.edges),
        matrix,
        matrix.to_numpy(),
        sparse.csr_array(matrix.to_numpy()),
        {"kind": "dataset", "dataset": edges.set_axis(["a", "b"], axis=1), "layout": "edges"},
    ]:
        assert spinflow.fit(study, graph=form, **FIXED).coefficients == pytest.approx(expected.coefficients)


def test_counted_nodes_go_by_name_where_the_columns_have_those_names(study):
    frame = study.rename(columns={f"x{number + 1}": 19 - number for number in range(20)})
    graph = nx.empty_graph(20)
    graph.add_edge(0, 1)
    [edge] = spinflow.fit(frame, graph=graph, **FIXED).graph.edges
    assert {edge.source, edge.target} == {"0", "1"}


def test_columns_may_be_named_like_options(items):
    frame = items.iloc[:, :4].set_axis(["job", "graph", "data", "lambda_"], axis=1)
    fit = spinflow.fit(frame, positive={"job": 0, "graph": 1, "lambda_": 0})
    assert [coding.positive for coding in fit.codings] == [0, 1, 1, 0]


def test_short_forms(items, study):
    assert spinflow.fit(items.set_axis(range(9), axis=1), exclude=[0, 1]).variables[0] == "2"
    assert spinflow.fit(items, bootstrap=5).bootstrap.replicates == 5
    assert spinflow.fit(study, **FIXED, bootstrap=3).bootstrap.replicates == 3
    assert spinflow.fit(items, bootstrap=False).bootstrap is None
    assert spinflow.fit(study, **FIXED | {"t": np.inf}, graph="correlation").t == "infinity"
    assert spinflow.diagnose(ChainGraph(n_nodes=3)).variables == ["x1", "x2", "x3"]
    assert spinflow.simulate(blocks=[{"size": 3, "correlation": 0.5}], n_samples=5).target == "y"
    assert (
        spinflow.experiments(graphs=CHAIN, sample_sizes=50, methods="ebic", trials=2).curves[0].n_nodes == 5
    )


def test_numbers_and_sequences_of_any_type(items):
    numbered = items.set_axis(range(9), axis=1)
    for columns in range(3), numbered.columns[:3], np.arange(3):
        fit = spinflow.fit(numbered, columns=columns, positive={0: 0})
        assert [(coding.name, coding.positive) for coding in fit.codings] == [("0", 0), ("1", 1), ("2", 1)]
    assert spinflow.diagnose([(np.int64(7), np.int64(8), 0.3)]).variables == ["7", "8"]
    graphs = (CHAIN | {"n_nodes": size} for size in (2, 3))
    curves = spinflow.experiments(graphs=graphs, sample_sizes=np.int64(20), trials=1).curves
    assert [curve.n_nodes for curve in curves] == [2, 3]


def test_a_method_may_have_only_options_that_both_models_take():
    [curve] = spinflow.experiments(graphs=CHAIN, sample_sizes=20, methods={"lambda_": 0.1}, trials=1).curves
    assert curve.method == "l1 lambda=0.1"


def test_a_bootstrap_takes_the_unnamed_graph_that_its_fit_takes(study):
    for size in 19, 20:
        fit = spinflow.fit(study, graph=np.eye(size, k=1), unpenalized="x1", bootstrap=2, **FIXED)
        assert fit.bootstrap.replicates == 2


def test_a_saved_result_serves_as_a_graph():
    sample = spinflow.simulate(CHAIN, n_samples=2000)
    sample.save("model.json")
    assert spinflow.fit(sample, truth="model.json").truth.signed_recovery
    pd.DataFrame({"source": ["a"], "target": ["b"]}).to_json("table.json", orient="records")
    assert spinflow.diagnose("table.json").variables == ["a", "b"]
    table = {"kind": "dataset", "dataset": sample.to_frame("edges")}
    assert spinflow.fit(sample, truth=table).truth.signed_recovery


def test_results_feed_other_calls():
    sample = spinflow.simulate(CHAIN, n_samples=2000)
    assert sample.to_frame().shape == (2000, 5)
    fit = spinflow.fit(sample, truth=sample)
    assert fit.truth.signed_recovery
    again = spinflow.simulate(job=fit, n_samples=10)
    assert [edge.weight for edge in again.edges] == pytest.approx([edge.weight for edge in fit.edges])
    assert spinflow.predict(fit, again).n_rows == 10
    comparison = spinflow.compare(sample, again, permutations=3)
    assert comparison.groups[1].n_samples == 10
    with pytest.raises(spinflow.InputError, match="not a fit"):
        spinflow.predict(comparison, again)

    problem = spinflow.simulate(blocks=[{"size": 3, "correlation": 0.5}] * 2, n_samples=200)
    assert spinflow.fit(problem, truth=problem, **FIXED).truth.sensitivity == 1


def test_predictions_keep_to_their_rows_or_say_that_they_do_not(items):
    fit, header = spinflow.fit(items), ",".join(items)
    ones, gaps, blanks = (",".join([cell] * items.shape[1]) for cell in ("1", "NA", ""))
    found = spinflow.predict(fit, "\n".join([header, ones, gaps, blanks, ones]).encode())
    first, _, last = found.predictions[fit.variables[0]]
    assert first == last
    assert [warning.code for warning in found.warnings] == ["blank_rows", "imputed"]


def test_a_result_in_every_form(items):
    fit = spinflow.fit(items)
    edge = fit.edges[0]
    assert fit.to_networkx()[edge.source][edge.target]["weight"] == edge.weight
    assert (fit.adjacency()[0, 1], fit.adjacency("01")[1, 0]) == (edge.weight, edge.weight_01)
    assert sorted(fit.to_frame()["weight"]) == sorted(edge.weight for edge in fit.edges)
    assert len(fit.to_frame("nodes")) == 9
    assert fit.plot().axes
    assert "q1" in fit._repr_html_()
    assert "q1" in repr(fit)
    fit.save("fit.json")
    assert spinflow.load("fit.json") == fit == pickle.loads(pickle.dumps(fit))


def test_a_simulation_saves_its_rows_unless_a_table_is_named():
    sample = spinflow.simulate(CHAIN, n_samples=7)
    for name in "data.csv", "true-edges.csv", "hedges.csv", "sample.json":
        sample.save(name)
    pd.testing.assert_frame_equal(pd.read_csv("data.csv"), sample.to_frame())
    assert (len(pd.read_csv("true-edges.csv")), len(pd.read_csv("hedges.csv"))) == (4, 7)
    with pytest.raises(spinflow.InputError, match="rows are gone"):
        spinflow.load("sample.json").save("data.csv")
    assert len(pd.read_csv("data.csv")) == 7


def test_a_bar_is_drawn_only_for_a_watcher(items, capsys, monkeypatch):
    monkeypatch.setattr("spinflow.client.progress.QUIET_SECONDS", 0)
    spinflow.fit(items)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    spinflow.fit(items)
    assert "fit:   0%" in capsys.readouterr().err


def test_progress_and_timeout(items):
    shares = []
    spinflow.fit(items, bootstrap=20, progress=shares.append)
    assert len(shares) > 2
    assert shares[-1] == 1
    with pytest.raises(spinflow.JobTimeoutError):
        spinflow.fit(items, bootstrap=10_000, timeout=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selecton": "ebic"}, "Did you mean `selection`"),
        ({"lambda_": -1}, "lambda: Input should be greater"),
        ({"gamma": 0.5}, "`gamma` applies only"),
        ({"family": "huber"}, "target: Field required"),
        ({"sheet": "one"}, "only for files"),
        ({"names": ["a"]}, "`names` is for arrays"),
        ({"exclude": "q10"}, "no column 'q10'"),
        ({"truth": "absent.csv"}, "Cannot open 'absent.csv'"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_bad_options_are_named(items, options, message):
    with pytest.raises(spinflow.InputError, match=message):
        spinflow.fit(items, **options)


def test_loading_what_is_no_result():
    with pytest.raises(spinflow.InputError, match="does not hold a spinflow result"):
        spinflow.load("survey.csv")
