"""The HTTP contract, on the real tasks."""

import json
import re
import select
import socket
import subprocess
import sys

import numpy as np
import pytest

import spinflow
from spinflow import limits, tables, tasks
from spinflow.schemas.jobs import Dataset, Problem
from spinflow.schemas.kinds import KINDS

SIMULATION = {"model": "ising", "graph": {"kind": "chain", "n_nodes": 5, "weight": 0.6}, "n_samples": 500}
NAMES = ["a", "b", "c", "é"]


@pytest.fixture(scope="module")
def rows():
    """A chain: each column copies the one before, most of the time."""
    return (np.cumsum(np.random.default_rng(0).random((400, 4)) < [0.5, 0.2, 0.2, 0.2], axis=1) % 2).tolist()


@pytest.fixture(scope="module")
def csv(rows):
    return "".join(",".join(map(str, line)) + "\r\n" for line in [NAMES, *rows]).encode()


def problem(answer, status):
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, "application/problem+json"), (
        answer.text
    )
    return Problem.model_validate_json(answer.content)


def test_a_dataset_from_upload_to_deletion(service, csv):
    raw, form = (
        service.http.post("/datasets", content=csv),
        service.http.post("/datasets", files={"file": csv}),
    )
    for answer in (raw, form):
        dataset, address = Dataset.model_validate_json(answer.content), answer.headers["Location"]
        assert (answer.status_code, dataset.n_rows, dataset.n_columns, dataset.columns) == (
            201,
            400,
            4,
            NAMES,
        )
        assert service.http.get(address).content == answer.content
        assert service.http.get(f"{address}/data").content.endswith(csv)
    pages = [service.http.get("/datasets", params={"limit": 1, "offset": offset}).json() for offset in (0, 1)]
    assert [page["items"][0]["id"] for page in pages] == [form.json()["id"], raw.json()["id"]]

    assert service.http.delete(address).status_code == 204
    assert dataset.id in problem(service.http.get(address), 404).detail
    assert service.http.get("/datasets").json()["total"] == pages[0]["total"] - 1
    assert not list(service.data_dir.glob(f"files/*/*/{dataset.id}"))
    assert not list((service.data_dir / "scratch").iterdir())


def test_reading_options_are_query_parameters(service, csv):
    assert service.http.post("/datasets?header=false", content=csv).json()["n_rows"] == 401
    assert problem(service.http.post("/datasets?headre=false", content=csv), 422).errors[0].field == "headre"
    assert service.run("/fit?header=false&skip_rows=1", files={"file": csv})["result"]["variables"][0] == "V1"
    assert "has none" in problem(service.http.post("/simulate?header=false", json=SIMULATION), 422).detail


def test_every_way_to_send_data_gives_the_librarys_result(service, rows, csv):
    spec = {"exclude": ["c"], "lambda": 0.05}
    dataset = service.http.post("/datasets", content=csv).json()["id"]
    jobs = [
        service.run("/fit", spec | {"data": {"dataset": dataset}}),
        service.run("/fit", spec | {"data": {"rows": rows, "columns": NAMES}}),
        service.run("/fit", files={"file": csv}, data={"spec": json.dumps(spec)}),
        service.run("/fit", files={"spec": json.dumps(spec), "file": csv}),
    ]
    request = KINDS["fit"].requests.validate_python(spec | {"data": {"dataset": "d"}})
    expected = tasks.run(request, tasks.LocalContext({"d": tables.from_rows(rows, NAMES)})).model_dump(
        mode="json"
    )
    for job in jobs:
        KINDS["fit"].job.model_validate(job)
        assert (job["result"]["edges"], job["result"]["nodes"]) == (expected["edges"], expected["nodes"])
        assert job["request"] == spec | {
            "model": "ising",
            "data": {"dataset": job["request"]["data"]["dataset"]},
        }
        assert service.http.get(f"/datasets/{job['request']['data']['dataset']}/data").content.endswith(csv)
    assert expected["edges"]


def test_a_job_from_submission_to_deletion(service):
    answer = service.http.post("/simulate", json=SIMULATION)
    id, address = answer.json()["id"], answer.headers["Location"]
    assert (answer.status_code, address, answer.json()["result"]) == (202, f"/jobs/{id}", None)
    job = service.job(id, wait=60)
    assert (job["status"], job["progress"], job["request"]) == ("succeeded", 1, SIMULATION)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert service.http.get("/jobs").json()["items"][0] == {
        name: value for name, value in job.items() if name not in ("request", "result")
    }
    assert len(service.run("/fit", {"data": {"dataset": job["result"]["dataset"]}})["result"]["edges"]) == 4

    refused = problem(service.http.post(f"{address}/predict", json={"data": {"rows": [[1]]}}), 422)
    assert "not a fit" in refused.detail

    assert service.http.delete(address).status_code == 204
    problem(service.http.get(address), 404)
    assert not list(service.data_dir.glob(f"files/*/jobs/{id}"))
    assert service.http.get(f"/datasets/{job['result']['dataset']}").json()["n_rows"] == 500


def test_a_long_request_is_echoed_whole(service):
    edges = [{"source": f"node {number}", "target": f"node {number + 1}"} for number in range(200)]
    request = SIMULATION | {"graph": {"kind": "edges", "edges": edges}, "n_samples": 2}
    job = service.run("/simulate", request)
    assert (job["request"], len(job["result"]["edges"])) == (request, 200)


def test_a_target_means_regression_and_its_fit_predicts(service, csv):
    fit = service.run("/fit", files={"file": csv, "spec": '{"target": "a", "t": 0, "lambda": 0.02}'})
    assert fit["request"]["model"] == fit["result"]["model"] == "heat_flow"
    job = service.run(
        f"/jobs/{fit['id']}/predict", {"data": {"rows": [[0, 0, 0], [1, 1, 1]], "columns": NAMES[1:]}}
    )
    low, high = job["result"]["predictions"]["a"]
    assert (job["kind"], job["request"]["job"]) == ("predict", fit["id"])
    assert low < 0.5 < high


def test_a_large_result_arrives_whole(service):
    sample = spinflow.simulate({"kind": "grid", "rows": 5, "weight": 0.4}, n_samples=5000)
    with spinflow.Client(service.url) as client:
        fit = client.fit(sample)
        answer = service.http.get(f"/jobs/{client.predict(fit, sample).job_id}")
    assert int(answer.headers["content-length"]) == len(answer.content) > 2 * 2**20
    expected = spinflow.predict(fit, sample).predictions
    assert answer.json()["result"]["predictions"] == expected


def test_a_form_is_recognised_under_its_idempotency_key(service, csv):
    first, again, other = (
        service.http.post("/fit", files={"file": file}, headers={"Idempotency-Key": "a form"})
        for file in (csv, csv, csv + b"0,0,0,0\r\n")
    )
    assert first.json()["id"] == again.json()["id"]
    assert problem(other, 422).code == "idempotency_key_reused"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("", 400, "not JSON"),
        ("a,b\n1,0\n", 400, "-F file="),
        ('{"data": "\\ud800"}', 400, "not JSON"),
        ("[" * 5000, 400, "not JSON"),
        ("[]", 422, "JSON object"),
        ("{}", 422, "data: Field required"),
        ('{"data": {"dataset": "d"}, "lamda": 1}', 422, "lamda: There is no such field"),
        ('{"data": {"dataset": "d"}, "lambda": NaN}', 422, "lambda: "),
        ('{"data": {"dataset": "d"}, "model": "potts"}', 422, "heat_flow"),
        ('{"data": {"dataset": "d"}, "model": []}', 422, "heat_flow"),
        ('{"data": {"dataset": "d"}, "target": "y", "graph": {"kind": "edges", "edges": [{}]}}',
         422, "graph.edges.0.source"),
        ('{"data": {"dataset": "d"}, "target": "y", "graph": {"kind": "edges", "edges": [], "nodes": [[]]}}',
         422, "graph.nodes.0: "),
        ('{"data": {"rows": [[0]], "columns": [null, null]}}', 422, "data.columns.1: "),
        ('{"data": {"dataset": "d"}}', 404, "no dataset 'd'"),
        ('{"data": {"rows": [[0, 1], [1]]}}', 422, "ow 2"),
        ('{"data": {"rows": [[0, 1], [1, 0]]}, "exclude": ["nope"]}', 422, "'nope'"),
        ('{"data": {"rows": [[0, 1], [1, 2], [0, 3]]}}', 422, "'V2'"),
    ],
)  # fmt: skip
def test_bad_requests_are_refused_before_the_queue_and_store_nothing(service, body, status, words):
    before = set(service.data_dir.glob("files/*/datasets/*"))
    assert words in problem(service.http.post("/fit", content=body), status).detail
    assert set(service.data_dir.glob("files/*/datasets/*")) <= before


def test_a_flood_of_errors_is_cut_short(service):
    refused = problem(service.http.post("/fit", json={"data": {"dataset": "d"}, "exclude": [0] * 5000}), 422)
    assert (len(refused.errors), refused.errors[3].field) == (10, "exclude.3")
    assert refused.detail.endswith("and 4990 more.")


def test_bad_forms_are_refused(service, csv):
    post = service.http.post
    assert "`file`" in problem(post("/fit", files={"spec": "{}"}), 422).detail
    assert "'exclude'" in problem(post("/fit", files={"file": csv, "exclude": "c"}), 422).detail
    assert "leave `data` out" in problem(post("/fit", files={"file": csv, "spec": '{"data": 1}'}), 422).detail
    assert "empty" in problem(post("/fit", files={"file": b""}), 422).detail
    assert "also has" in problem(post("/fit", files=[("file", csv), ("file", (None, csv))]), 422).detail
    problem(post("/simulate", files={"file": csv}), 415)
    whole = service.http.build_request("POST", "/fit", files={"file": csv})
    for content_type in (whole.headers["Content-Type"], "multipart/form-data"):
        problem(post("/fit", content=whole.read()[:-200], headers={"Content-Type": content_type}), 400)


def test_unknown_routes_are_problems_too(service):
    problem(service.http.get("/nothing"), 404)
    assert problem(answer := service.http.get("/fit"), 405).code == "method_not_allowed"
    assert answer.headers["Allow"] == "POST"
    assert problem(service.http.get("/jobs?limit=0"), 422).errors[0].field == "limit"


def test_a_body_past_the_limit_is_refused_unread(service):
    with socket.create_connection(("127.0.0.1", service.settings["port"]), timeout=10) as connection:
        length = limits.MAX_UPLOAD_BYTES + 1
        connection.sendall(
            f"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_the_docs_need_no_network(service):
    assets = re.findall(r'(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert len(assets) == 3
    assert all(asset.startswith("/") and service.http.get(asset).is_success for asset in assets)


def test_each_kind_is_documented_with_valid_examples(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    for kind in KINDS.values():
        examples = paths[kind.path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert examples, kind.name
        for example in examples.values():
            kind.requests.validate_python(example["value"] | ({"job": "j"} if "{id}" in kind.path else {}))


def test_the_api_goes_on_answering_while_its_description_is_made(scripted):
    with socket.create_connection(("127.0.0.1", scripted.settings["port"]), timeout=60) as connection:
        connection.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert all(scripted.http.get("/healthz").is_success for _ in range(3))
        assert not select.select([connection], [], [], 0)[0]
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")


def test_the_api_and_its_helpers_load_no_compiler(service, csv):
    service.run("/fit", files={"file": csv})
    for process in service.processes("api") + service.processes("helper"):
        assert not [mapped.path for mapped in process.memory_maps() if "llvmlite" in mapped.path]


def test_warming_loads_every_kernel_so_none_compiles_in_a_job():
    program = """
import pathlib, sys, spinflow, spinflow.worker.main as worker
worker.warm()
loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
sources = pathlib.Path(spinflow.__file__).parent.rglob("*.py")
print([str(path) for path in sources if "\\n@kernel" in path.read_text() and str(path) not in loaded])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
