import subprocess
import sys
from functools import cache
from typing import get_args
from xml.etree import ElementTree

import matplotlib
import pytest
from bs4 import BeautifulSoup

from spinflow import reports
from spinflow.errors import InputError
from spinflow.reports.views import VIEWS
from spinflow.reports.wording import shown
from spinflow.schemas.kinds import KINDS
from tests.reports.results import MAKERS, NAMES, result, run

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@cache
def html(name):
    return reports.to_html(result(name))


def svg_texts(content):
    return {node.text for node in ElementTree.fromstring(content).iterfind(".//{*}text")}


def test_every_kind_of_job_has_a_view_and_a_sample():
    def classes(annotation):
        members = get_args(annotation)
        return {each for member in members for each in classes(member)} if members else {annotation}

    results = {each for kind in KINDS.values() for each in classes(kind.result) if isinstance(each, type)}
    assert results == set(VIEWS) == {type(result(name)) for name in MAKERS}


@pytest.mark.parametrize("name", MAKERS)
def test_a_report_is_whole_self_contained_and_inert(name):
    fit = result(name)
    page = BeautifulSoup(html(name), "html.parser")
    assert len(page.select("figure svg")) == len(reports.figures(fit)) > 0
    assert not page.select("script, b, iframe, [src]")
    links = [value for tag in page.find_all() for key, value in tag.attrs.items() if key.endswith("href")]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert [warning.text for warning in page.select(".warning")] == [each.message for each in fit.warnings]
    assert page.select_one("meta[name=exports]")["content"].split() == reports.formats(fit)
    assert reports.summary(fit).startswith(page.h1.text)
    for format in reports.formats(fit):
        if format.endswith((".csv", ".graphml")):
            assert reports.render(fit, format).content


def test_the_edge_table_has_the_names_and_the_intervals():
    fit = result("resampled")
    page = BeautifulSoup(html("resampled"), "html.parser")
    rows = [[cell.text for cell in row.select("td")] for row in page.select("#edges tbody tr")]
    expected = [
        [edge.source, edge.target, *map(shown, (edge.weight, *edge.interval, edge.inclusion, edge.weight_01))]
        for edge in sorted(fit.edges, key=lambda edge: -abs(edge.weight))
    ]
    assert rows == expected
    assert fit.diagnostics.summary in page.text


def test_without_a_bootstrap_intervals_come_from_standard_errors():
    edges = reports.table(result("ising"))
    for weight, error, low, high in zip(
        *(edges[name] for name in ("weight", "standard_error", "low", "high")), strict=True
    ):
        assert (low, high) == pytest.approx((weight - 1.959964 * error, weight + 1.959964 * error))


def test_coefficients_are_ranked_whatever_their_units():
    sheet = reports.table(result("heat_flow"))
    assert sheet["name"][:2] == NAMES[:2]
    assert sheet["coefficient"][:2] == pytest.approx([2, -0.001], rel=0.1)
    assert sheet["per_sd"][:2] == pytest.approx([2, -1], rel=0.25)
    assert reports.figures(result("heat_flow")) == ["network", "coefficients", "path", "cv"]


def test_a_regression_shows_its_labels_and_their_reference():
    rows = [[label, index] for index, label in enumerate(["yes", "no", "yes."] * 4)]
    data = {"columns": ["smokes", "y"], "rows": rows}
    fit = run("fit", data=data, target="y", model="lasso", **{"lambda": 0.1})
    assert reports.table(fit, "labels") == {
        "column": ["smokes"],
        "reference": ["no"],
        "others": ["yes., yes"],
    }


def test_the_mistakes_are_those_of_the_result():
    truth = result("truth").truth
    mistakes = list(zip(*reports.table(result("truth"), "mistakes").values(), strict=True))
    assert truth.missed_edges
    assert [row[:2] for row in mistakes if row[2] == "missed"] == list(map(tuple, truth.missed_edges))


@pytest.mark.parametrize(
    ("name", "figure"), [("ising", "network"), ("ising", "nodes"), ("diagnose", "network")]
)
def test_names_stay_text_in_figures(name, figure):
    fit = result(name)
    assert set(fit.variables) <= svg_texts(reports.render(fit, f"{figure}.svg").content)


def test_labels_stay_text_in_titles_and_legends():
    assert {"$x$ <b>", "_$y$"} <= svg_texts(reports.render(result("experiment"), "success.svg").content)


def test_curves_show_the_results_points():
    experiment = result("experiment")
    lines = reports.figure(experiment, "scaled").axes[0].lines
    assert lines[0].get_xydata().tolist() == [
        [p.control_parameter, p.success] for p in experiment.curves[0].points
    ]


def test_matplotlibs_settings_neither_matter_nor_change():
    usual = reports.render(result("ising"), "svg").content
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = matplotlib.rcParams.copy()
        assert reports.render(result("ising"), "svg").content == usual
        assert matplotlib.rcParams.copy() == before


def test_a_summary_keeps_sentences_whole():
    summary = reports.summary(result("diagnose"))
    assert all(meaning in summary for meaning in reports.table(result("diagnose"))["meaning"])


def test_the_notebook_view_styles_nothing_but_itself():
    view = BeautifulSoup(reports.notebook_html(result("ising")), "html.parser")
    assert len(view.select("svg")) == len(view.select("table")) == len(view.select("style")) == 1
    assert all(rule.strip().startswith(".spinflow") for rule in view.style.text.split("}")[:-1])


def test_what_a_result_lacks_is_refused_with_what_it_has():
    with pytest.raises(InputError, match=r"no figure 'path'\. It has network, edges, nodes"):
        reports.figure(result("ising"), "path")
    with pytest.raises(InputError, match=r"no format 'graphml'\. It has points"):
        reports.render(result("experiment"), "graphml")
    with pytest.raises(InputError, match="no graph"):
        reports.graph(result("lasso"))


def test_only_what_is_needed_is_loaded_and_another_process_makes_the_same_report():
    fit = result("ising")
    program = """
import sys
from spinflow import reports
stored = sys.stdin.buffer.read()
reports.export("fit", stored, "csv")
assert not {"matplotlib", "networkx"} & set(sys.modules)
sys.stdout.buffer.write(reports.export("fit", stored, "html").content)
assert not {"numba", "matplotlib.pyplot", "pandas"} & set(sys.modules)
"""
    made = subprocess.run(
        [sys.executable, "-c", program], input=fit.model_dump_json().encode(), capture_output=True
    )
    assert made.returncode == 0, made.stderr
    assert made.stdout.decode() == html("ising")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.12345, "0.123"),
        (0.5, "0.500"),
        (-0.0, "0"),
        (12345.6, "12,346"),
        (3e-9, "3e-09"),
        (99.99, "100"),
        (True, "yes"),
    ],
)
def test_numbers_as_shown(value, text):
    assert shown(value) == text
