"""Every feature through every interface: `python -m benchmarks.matrix [features] [extremes]`."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from pyarrow import csv

import spinflow
from benchmarks.harness import best_time, chosen, publish, thread_environment
from benchmarks.ising import Peer, show
from benchmarks.ising_inputs import drawn
from benchmarks.matrix_cases import ising_cases, regression_cases, spins_of
from benchmarks.reports import networkx_picture
from spinflow import reports, tables, threads
from spinflow.client import local as in_process
from spinflow.graphs.generators import grid
from spinflow.schemas.kinds import KINDS
from tests.running import Service

PAGE = "benchmarks/README.md"
LIBRARIES = "import click, numba, numpy, pydantic, scipy.linalg, scipy.sparse.linalg"

# A child starts with its parent's peak memory, so a small launcher stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments, variables=None):
    """The seconds and the peak megabytes of a Python process."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    seconds, peak = subprocess.check_output(command, env=variables or thread_environment(1)).split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def command(*arguments, **options):
    return process("-m", "spinflow.cli", *arguments, **options)


def write_csv(table, path):
    path.write_bytes(b"".join(tables.csv_chunks(table)))
    return path


def row(feature, size, library, http, sdk, cli, baseline, baseline_seconds):
    library, http, sdk = (best_time(work, repeats=4, patience=1)[0] for work in (library, http, sdk))
    seconds, megabytes = command(*cli)
    times = {"library": library, "HTTP": http, "SDK": sdk, "CLI": seconds}
    found = {"feature": feature, "n x p": size} | {name: show(value) for name, value in times.items()}
    found |= {
        "MB": f"{megabytes:.0f}",
        "baseline": baseline,
        "speed-up": show(baseline_seconds / library) + "x",
    }
    print(found, flush=True)
    return found


def job_row(case, service, client, folder):
    local, remote, path, files = dict(case.options), dict(case.options), KINDS[case.kind].path, []
    if case.table is not None:
        local["data"], remote["data"] = case.table, {"dataset": client.upload(case.table).id}
        files.append(write_csv(case.table, folder / "data.csv"))
    if case.fit_first:
        local["job"] = client.fit(case.table, progress=False)
        local["job"].save(folder / "fit.json")
        path, files = path.format(id=local["job"].job_id), [folder / "fit.json", *files]
    (folder / "spec.json").write_text(json.dumps(case.options))

    def post():
        answer = service.http.post(path, json=remote, headers={"Prefer": "wait=150"})
        assert b'"status":"succeeded"' in answer.content, answer.text[:1000]

    return row(
        case.feature,
        case.size,
        partial(in_process.run, case.kind, progress=False, threads=1, **local),
        post,
        partial(client.run, case.kind, progress=False, **local),
        [case.kind, *files, "--spec", folder / "spec.json", "--json", "--quiet", "--threads", 1],
        case.baseline,
        case.time_baseline(),
    )


def reading_row(large, service, client, folder):
    n, p = (200_000, 100) if large else (400, 25)
    file = write_csv(tables.from_array((spins_of(n, p) > 0).astype(np.int8)), folder / "data.csv")
    theirs, _ = best_time(partial(csv.read_csv, file, csv.ReadOptions(use_threads=False)))
    post = partial(service.http.post, "/datasets", content=file.read_bytes())
    calls = partial(spinflow.read, file), lambda: post().raise_for_status(), partial(client.upload, file)
    return row("reading CSV", f"{n:,} x {p:,}", *calls, ["inspect", file], "pyarrow", theirs)


def report_row(large, service, client, folder):
    n, p = (4_000, 450) if large else (400, 25)
    fit = client.fit(spins_of(n, p), progress=False)
    fit.save(folder / "fit.json")
    theirs, _ = best_time(partial(networkx_picture, fit.to_networkx()), repeats=2)
    get = partial(service.http.get, f"/jobs/{fit.job_id}/report")
    get()  # the service loads matplotlib on its first report
    calls = partial(reports.to_html, fit), lambda: get().raise_for_status(), partial(client.report, fit)
    cli = ["show", folder / "fit.json", "-o", folder / "report.html"]
    return row("report", f"{n:,} x {p:,}", *calls, cli, "networkx, the picture alone", theirs)


def features(folder):
    with ExitStack() as stack, threads.limit(1):
        service = stack.enter_context(Service(folder / "service", workers=1, threads=1))
        client, peer = stack.enter_context(spinflow.Client(service.url)), Peer("adelie", stack)
        for section, large in (("small", False), ("large", True)):
            cases = [*ising_cases(peer, large), *regression_cases(large)]
            rows = [job_row(case, service, client, folder) for case in cases]
            rows += [measure(large, service, client, folder) for measure in (reading_row, report_row)]
            publish(PAGE, section, rows)


def extremes(folder):
    small = write_csv(tables.from_array((spins_of(355, 18) > 0).astype(np.int8)), folder / "small.csv")
    np.save(folder / "large.npy", drawn(grid(100, 100).weighted(0.25, mixed=True), 20_000))
    cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    runs = {
        "importing its libraries": min(process("-c", LIBRARIES) for _ in range(5)),
        "`spinflow fit`, 355 x 18": min(command("fit", small, "--quiet") for _ in range(5)),
        "the same, compiling on the first run": command("fit", small, "--quiet", variables=cold),
        "`spinflow fit`, 20,000 x 10,000 on a grid": command(
            "fit", folder / "large.npy", "--json", "--quiet"
        ),
    }
    publish(
        PAGE,
        "extremes",
        [{"process": name, "seconds": show(s), "MB": f"{mb:,.0f}"} for name, (s, mb) in runs.items()],
    )


if __name__ == "__main__":
    for section in chosen(features, extremes):
        with tempfile.TemporaryDirectory() as scratch:
            section(Path(scratch))
