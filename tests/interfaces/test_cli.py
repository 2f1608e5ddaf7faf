import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import click
import httpx
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import spinflow
from spinflow.cli import main
from spinflow.cli.values import parse_all
from spinflow.client.shapes import Shape
from spinflow.schemas.kinds import KINDS
from tests.running import alive, environment, free_ports
from tests.shared_data import real_file


def run(line, code=0, **options):
    ran = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)
    assert ran.exit_code == code, ran.output
    return ran


def answer(line, **options):
    return json.loads(run(f"{line} --json", **options).stdout)


def test_every_field_of_every_kind_is_a_parameter():
    for name, kind in KINDS.items():
        command = main.commands[name]
        offered = [parameter.name for parameter in command.get_params(click.Context(command))]
        assert set(Shape.of(kind.request).fields) <= set(offered)
        assert len(set(offered)) == len(offered)


def test_a_flag_that_needs_no_value_leaves_the_file_alone(monkeypatch):
    asked = []
    monkeypatch.setattr("spinflow.client.local.run", lambda _, **options: asked.append(options))
    monkeypatch.setattr("spinflow.cli.common.deliver", lambda *_: None)
    Path("plain").touch()
    for line, expected in {
        "fit --bootstrap survey.csv": {"data": Path("survey.csv"), "bootstrap": True},
        "fit --bootstrap level=0.9 --stability plain": {"data": Path("plain"), "bootstrap": {"level": 0.9}},
        "fit --bootstrap 20 --model-check -": {"data": b"piped", "bootstrap": 20, "model_check": True},
        "compare --paired typo.csv --other b.csv": {"data": Path("typo.csv"), "paired": True},
        "compare --paired plain survey.csv": {"data": Path("survey.csv"), "paired": "plain"},
    }.items():
        run(line, input="piped")
        assert expected.items() <= asked.pop().items()
    assert "FILE" in run("fit --bootstrap 20", code=2).stderr


@pytest.mark.parametrize(("command", "absent"), [([], "pydantic"), (["fit"], "numpy")])
def test_help_loads_little(command, absent):
    line = [sys.executable, "-X", "importtime", "-m", "spinflow.cli", *command, "--help"]
    ran = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in ran.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {absent, "httpx", "rich", "numba"}


@pytest.mark.parametrize(
    ("kind", "field", "texts", "value"),
    [
        ("fit", "exclude", ["a, b", "1"], ["a", "b", "1"]),
        ("fit", "exclude", ['["a, b"]', "x=y", "[note]", "a[1,2]"], ["a, b", "x=y", "[note]", "a[1,2]"]),
        ("fit", "target", ["1"], "1"),
        ("fit", "folds", ["5"], 5),
        ("fit", "folds", ["site"], "site"),
        ("fit", "lambda", [".5"], 0.5),
        ("fit", "t", ["infinity"], "infinity"),
        ("fit", "missing_values", ["-9,refused"], [-9, "refused"]),
        ("fit", "missing_values", ["a=8,9,b=0"], {"a": [8, 9], "b": [0]}),
        ("fit", "binarize", ["a=2.5", "b=median"], {"a": 2.5, "b": "median"}),
        ("fit", "weights", ["column=7,kind=survey"], {"column": "7", "kind": "survey"}),
        ("fit", "bootstrap", ["replicates=9,level=0.9"], {"replicates": 9, "level": 0.9}),
        ("fit", "graph", ["glasso"], {"kind": "glasso"}),
        ("fit", "graph", ["sbm:sizes=2,3,within=1"], {"kind": "sbm", "sizes": [2, 3], "within": 1}),
        (
            "fit",
            "graph",
            ["grid:neighbors=8,periodic=true"],
            {"kind": "grid", "neighbors": 8, "periodic": True},
        ),
        ("fit", "graph", ["t=1/grid.csv"], Path("t=1/grid.csv")),
        ("fit", "truth", ["x1=0.5"], {"x1": 0.5}),
        ("compare", "other", ["after.csv"], Path("after.csv")),
        ("compare", "other", ["dataset=123"], {"dataset": "123"}),
        ("experiments", "methods", ["refit,ebic", "lambda=0.1"], ["refit", "ebic", {"lambda": 0.1}]),
        (
            "experiments",
            "graphs",
            ["chain:n_nodes=3", "a.csv"],
            [{"kind": "chain", "n_nodes": 3}, Path("a.csv")],
        ),
    ],
)
def test_values(kind, field, texts, value):
    assert parse_all(tuple(texts), Shape.of(KINDS[kind].request).field(field)) == value


def test_a_fit_is_the_same_everywhere(service, items):
    expected = spinflow.fit(items, selection="ebic", fields=False).model_dump(mode="json")
    flags = "--exclude group --selection ebic --no-fields"
    assert answer(f"fit survey.csv {flags}") == expected
    assert answer(f"fit survey.xlsx --sheet wave2 {flags} --url {service.url}") == expected
    assert answer(f"fit - {flags}", input=Path("survey.csv").read_bytes()) == expected
    Path("spec.json").write_text('{"exclude": ["group"], "selection": "cv", "fields": false}')
    assert answer("fit survey.csv --spec spec.json --selection ebic") == expected


def test_adhd_gives_isingfits_edges():
    assert (
        len(answer(f"fit '{real_file('binary/adhd.csv')}' --exclude group --selection ebic")["edges"]) == 70
    )


def test_bare_flags():
    assert answer("fit survey.csv --exclude group --model-check")["model_check"]["replicates"] == 200
    pd.read_csv("survey.csv")[::-1].to_csv("later.csv", index=False)
    compared = answer("compare survey.csv --other later.csv --exclude group --permutations 3 --paired")
    assert compared["settings"]["paired"] is True


def test_a_saved_fit_predicts_and_exports(study):
    summary = run(
        "fit study.csv --target y --graph study_groups.csv:layout=groups -o fit.json -o a.csv"
    ).stdout
    assert "x1" in summary
    assert run("show fit.json -o b.csv").stdout == summary
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    predicted = answer("predict fit.json study.csv")["predictions"]["y"]
    assert study["y"].corr(pd.Series(predicted)) > 0.95


def test_warnings_reach_the_user_beside_json(items):
    items.assign(flat=1).to_csv("flat.csv", index=False)
    ran = run("fit flat.csv --json")
    assert json.loads(ran.stdout)["warnings"][0]["message"] in ran.stderr


def test_progress_goes_to_standard_error(monkeypatch):
    monkeypatch.setattr("spinflow.cli.common.LINE_SECONDS", 0)
    ran = run("fit survey.csv --exclude group --json")
    assert json.loads(ran.stdout)["edges"]
    assert "100% done" in ran.stderr
    assert run("fit survey.csv --exclude group --quiet").stderr == ""


def test_a_graph_file_takes_reading_options():
    Path("bare.txt").write_text("x1;x2\nx2;x3\n")
    fit = answer("fit study.csv --target y --t 1 --graph bare.txt:header=false,layout=edges")
    assert fit["graph"]["n_edges"] == 2


def test_a_regression_fit_is_a_model_to_simulate():
    run("fit study.csv --target y --t 1 -o fit.json")
    run("simulate --job fit.json --dataset study.csv --n-samples 30 -o drawn.csv")
    assert pd.read_csv("drawn.csv").shape == (30, 21)


def test_inspect():
    assert "400 rows, 10 columns" in run("inspect survey.csv").stdout
    assert answer(r"inspect survey.csv --delimiter '\t'")["n_columns"] == 1
    assert answer("inspect survey.csv --no-header")["n_rows"] == 401


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "Cannot open 'absent.csv'"),
        ("fit study.csv", "x1"),
        ("fit --exclude group", "Missing argument"),
        ("fit survey.csv --selecton ebic", "--selection"),
        ("fit survey.csv --fwer lots", "fwer: Input should be a valid number"),
        ("fit survey.csv --exclude '[\"a'", "is not JSON"),
        ("fit survey.csv --spec '[]'", "JSON object"),
        ("fit survey.csv --missing-values 9 --missing-values q1=8", "all columns or by column"),
        ("fit study.csv --target y --selection ebic", "`selection` is not an option of the heat_flow model"),
        ("simulate --job survey.csv --n-samples 5 -o survey.csv", "would be overwritten"),
        ("fit survey.csv --detach", "give --url"),
        ("fit survey.csv -o fit.docx", "Cannot tell a format"),
        ("fit survey.csv -o absent/fit.json", "Cannot write"),
        ("fit survey.csv -o ./survey.csv", "would be overwritten"),
        ("fit study.csv --target y --graph study_edges.csv -o study_edges.csv", "would be overwritten"),
        ("predict survey.csv survey.csv", "does not hold a spinflow result"),
        ("simulate --graph grid:3 --n-samples 5", "name=value"),
        ("serve --port 70000", "SPINFLOW_PORT"),
    ],
)
def test_bad_input_exits_with_2(line, message):
    ran = run(line, code=2)
    assert message in ran.stderr
    assert ran.stdout == ""


def test_a_file_that_does_not_apply_costs_no_other():
    run("fit survey.csv --exclude group -o fit.json")
    ran = run("predict fit.json survey.csv -o graph.graphml -o predicted.csv", code=2)
    assert "graphml" in ran.stderr
    assert len(pd.read_csv("predicted.csv")) == 400


def test_other_exit_codes(monkeypatch):
    monkeypatch.setattr("spinflow.cli.common.RETRIES", 0)
    assert "No answer" in run(f"jobs list --url http://127.0.0.1:{free_ports(1)[0]}", code=3).stderr
    assert "stopped" in run("fit survey.csv --exclude group --bootstrap 9999 --timeout 0.01", code=1).stderr


def test_jobs_and_datasets_on_a_service(service, monkeypatch):
    monkeypatch.setenv("SPINFLOW_URL", service.url)
    dataset = run("datasets upload survey.csv").stdout.strip()
    assert dataset in run("datasets list").stdout
    assert "q9" in run(f"datasets show {dataset}").stdout
    assert run(f"datasets download {dataset}").stdout.split() == Path("survey.csv").read_text().split()
    job = run(f"fit --dataset {dataset} --exclude group --detach").stdout.strip()
    assert len(answer(f"show {job}")["edges"]) == 8
    assert answer(f"jobs status {job}")["status"] == "succeeded"
    assert job in run("jobs list").stdout
    assert answer(f"predict {job} survey.csv")["n_rows"] == 400
    run(f"simulate --job {job} --n-samples 12 -o drawn.csv")
    assert pd.read_csv("drawn.csv").shape == (12, 9)

    long = run("experiments --graphs grid:rows=8 --sample-sizes 2000 --trials 10000 --detach").stdout.strip()
    assert "cancelled" in run(f"jobs cancel {long}").stdout
    assert "was cancelled" in run(f"show {long}", code=1).stderr
    run(f"jobs delete {job} {long}")
    run(f"datasets delete {dataset}")
    run(f"jobs status {job}", code=2)
    run(f"datasets download {dataset} -o drawn.csv", code=2)
    assert pd.read_csv("drawn.csv").shape == (12, 9)


def test_the_demo_finds_the_pixel_grid():
    fit = answer("demo --data digits.csv")
    place = {name: complex(int(name[1]), int(name[3])) for name in fit["variables"]}
    sides = {frozenset((a, b)) for a in place for b in place if abs(place[a] - place[b]) == 1}
    found = {frozenset((edge["source"], edge["target"])) for edge in fit["edges"] if edge["sign"] > 0}
    assert len(found & sides) > 0.7 * len(sides)
    assert answer("fit digits.csv")["edges"] == fit["edges"]


def test_serve_runs_the_demo_and_goes_on_until_ctrl_c():
    key = "a-key-of-enough-length"
    line = [Path(sys.executable).with_name("spinflow"), "serve", "--demo", "--port", "0", "--workers", "1"]
    variables = environment(api_keys=f"lab:{key}")
    with subprocess.Popen(line, env=variables, stdout=subprocess.PIPE, text=True) as serving:
        try:
            address = next(line for line in serving.stdout if line.startswith("Result:")).split()[1]
            job = httpx.get(address, headers={"Authorization": f"Bearer {key}"}, trust_env=False).json()
            children = psutil.Process(serving.pid).children(recursive=True)
        finally:
            serving.send_signal(signal.SIGINT)
        assert serving.wait(30) == 0
    assert job["result"]["n_samples"] == 1797
    assert not any(map(alive, children))
