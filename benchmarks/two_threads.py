"""Whole library calls on two threads, beside one."""

from functools import partial

import numpy as np

import spinflow
from benchmarks.harness import best_time, publish
from benchmarks.heatflow import large_problem
from benchmarks.ising import show
from benchmarks.matrix_cases import regression_data, spins_of
from spinflow import tables


def ising(n, p, missing=0.0):
    cells = np.where(np.random.default_rng(0).random((n, p)) < missing, np.nan, spins_of(n, p) > 0)
    return tables.from_array(cells), {}


def regression(x, y, adjacency):
    names = [f"V{column + 1}" for column in range(x.shape[1])]
    return tables.from_array(np.column_stack([x, y]), [*names, "y"]), {"target": "y", "graph": adjacency}


def blocks(n, p, family="gaussian"):
    x, targets, graph = regression_data(n, p)
    return regression(x, targets[family], graph.adjacency)


def cases():
    yield "Ising", *ising(400, 25)
    yield "Ising", *ising(12_000, 1_200)
    yield "Ising", *ising(1_000_000, 50)
    yield "Ising `ebic`", ising(12_000, 600)[0], {"selection": "ebic"}
    yield "Ising `cv`", ising(4_000, 80)[0], {"selection": "cv"}
    yield "Ising, 10% missing", *ising(12_000, 600, missing=0.1)
    yield "Ising, 100 bootstraps", ising(4_000, 200)[0], {"bootstrap": 100}
    yield "heat flow", *blocks(150, 40)
    yield "heat flow", *blocks(40_000, 500)
    yield "heat flow, binomial", *blocks(8_000, 500, "binomial")
    table, options = regression(*large_problem()[:3])
    yield "heat flow", table, options
    yield "lasso", table, {"target": "y", "model": "lasso"}


def measure(name, table, options):
    call = partial(spinflow.fit, table, progress=False, **options)
    one, two = (best_time(partial(call, threads=count), repeats=20)[0] for count in (1, 2))
    size = f"{table.n_rows:,} x {table.n_columns - ('target' in options):,}"
    return {
        "fit": name,
        "n x p": size,
        "one thread": show(one),
        "two": show(two),
        "gain": f"{one / two:.2f}x",
    }


if __name__ == "__main__":
    publish("benchmarks/README.md", "two_threads", [measure(*case) for case in cases()])
