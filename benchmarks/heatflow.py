"""The speed of heat flow regression: `python -m benchmarks.heatflow [clarabel] [paths] [large]`."""

import json
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian

from benchmarks.harness import best_time, chosen, peer_python, publish, thread_environment
from spinflow import threads
from spinflow.graphs.generators import sbm
from spinflow.heatflow.certificate import Accuracy
from spinflow.heatflow.design import Design, Scaling
from spinflow.heatflow.fitting import fit
from spinflow.heatflow.inputs import Data
from spinflow.heatflow.kernels import flow_on
from spinflow.heatflow.losses import FAMILIES, Gaussian
from spinflow.heatflow.penalty import Penalty
from spinflow.heatflow.solver import Solver, lambda_max
from spinflow.simulation.regression import Blocks

PAGE = "benchmarks/heat-flow.md"
ACCURACY = 1e-6
PATHS = [  # rows, variables, group size, correlation within blocks of 10, family
    (200, 100, 1, 0.6, "gaussian"),
    (500, 5000, 1, 0.3, "gaussian"),
    (10_000, 500, 1, 0.6, "gaussian"),
    (200, 100, 1, 0.6, "binomial"),
    (500, 5000, 1, 0.3, "binomial"),
    (200, 100, 5, 0.6, "gaussian"),
    (500, 5000, 10, 0.3, "gaussian"),
    (10_000, 500, 10, 0.6, "gaussian"),
    (200, 100, 5, 0.6, "binomial"),
    (500, 5000, 10, 0.3, "binomial"),
]


def standardised(x, y):
    weights = np.full(len(y), 1 / len(y))
    columns = Scaling.learn(x, np.arange(len(y)), weights, standardize=True, centre=True)[1]
    return Design(columns, np.ones((1, len(y))), y, weights)


def ask_peers(problems):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{index}.npz" for index in range(len(problems))]
        for file, problem in zip(files, problems, strict=True):
            np.savez(file, **problem)
        command = [peer_python(), Path(__file__).with_name("heatflow_peers.py"), *files]
        answer = subprocess.run(command, env=thread_environment(1), stdout=subprocess.PIPE, check=True)
    return json.loads(answer.stdout.splitlines()[-1])


def clarabel_solve(design, kernel, lambda_):
    """Clarabel's own solve time and objective, at the accuracy asked of spinflow."""
    import cvxpy as cp

    beta, roots = cp.Variable(len(kernel)), np.sqrt(kernel * (kernel > 1e-16))
    loss = cp.sum_squares(design.y - design.y.mean() - design.columns.T @ beta) / (2 * len(design.y))
    terms = [cp.norm(cp.multiply(root[root > 0], beta[np.flatnonzero(root)])) for root in roots]
    problem = cp.Problem(cp.Minimize(loss + lambda_ * cp.sum(cp.hstack(terms))))
    problem.solve(cp.CLARABEL, tol_gap_rel=ACCURACY, tol_gap_abs=0, tol_feas=ACCURACY, max_threads=1)
    return problem.solver_stats.solve_time, problem.objective.value


def clarabel():
    rows = []
    for scale, times, shares in [(1, (0.01, 0.1, 1, 10), (0.3, 0.1, 0.03, 0.01)), (5, (0.1, 1), (0.1, 0.01))]:
        rng, sizes = np.random.default_rng(scale), scale * np.array([16, 24, 40, 20])
        graph = sbm(sizes, 0.5 / scale, 0.01 / scale, 0).adjacency
        x = Blocks(sizes, [0.6, 0.9, 0.7, 0.4]).draw(200, rng)
        beta = np.repeat([1, 0, -1, 0], sizes) * rng.uniform(0.5, 0.7, sizes.sum())
        design = standardised(x, x @ beta + 0.5 * rng.standard_normal(200))
        flow, figures = flow_on(graph, np.arange(len(beta))), []
        for t in times:
            penalty, kernel = flow.penalty(t), np.maximum(linalg.expm(-t * laplacian(graph).toarray()), 0)
            for lambda_ in lambda_max(design, Gaussian(), penalty) * np.array(shares):
                ours, [found] = time_path(design, Gaussian(), penalty, np.array([lambda_]), ACCURACY)
                theirs, objective = clarabel_solve(design, kernel, lambda_)
                figures.append((ours, theirs, found / objective - 1))
        ours, theirs, excess = np.transpose(figures)
        rows.append(
            {
                "p": len(beta),
                "problems": len(figures),
                "spinflow, ms": f"{1e3 * np.exp(np.log(ours).mean()):.2f}",
                "Clarabel, ms": f"{1e3 * np.exp(np.log(theirs).mean()):.0f}",
                "times faster": f"{np.exp(np.log(theirs / ours).mean()):.0f}",
                "at worst": f"{(theirs / ours).min():.0f}",
                "largest excess over Clarabel's objective": f"{excess.max():.0e}",
            }
        )
    publish(PAGE, "clarabel", rows)


def path_problem(n, p, size, correlation, family):
    rng = np.random.default_rng(n + p + size)
    x = Blocks([10] * (p // 10), [correlation] * (p // 10)).draw(n, rng)
    signal = x[:, :40] @ rng.standard_normal(40)
    y = signal + signal.std() / 2 * rng.standard_normal(n)
    design = standardised(x, y if family == "gaussian" else (y > 0).astype(float))
    loss, penalty = FAMILIES[family](), Penalty.of_groups(np.arange(p) // size)
    return design, loss, penalty, lambda_max(design, loss, penalty) * np.geomspace(1, 0.01, 100)


def time_path(design, loss, penalty, lambdas, tolerance):
    """Seconds and objectives. Each run gets a new design, which has cached nothing."""
    seconds, found = best_time(
        lambda: Solver(replace(design), loss, penalty).path(lambdas, Accuracy(tolerance)), patience=0.5
    )
    assert all(solution.converged for solution in found)
    return seconds, np.array([solution.objective for solution in found])


def paths():
    problems, seconds = [], []
    for n, p, size, correlation, family in PATHS:
        design, _, _, lambdas = problem = path_problem(n, p, size, correlation, family)
        certified, optima = time_path(*problem, ACCURACY)
        looser = (time_path(*problem, tolerance) for tolerance in (1e-4, 1e-5))
        equal = next((taken for taken, found in looser if (found / optima).max() <= 1 + ACCURACY), certified)
        seconds.append((equal, certified))
        data = {"x": design.columns.T, "y": design.y, "size": size, "lambdas": lambdas, "family": family}
        problems.append(data | {"optima": optima, "accuracy": ACCURACY})

    def shown(timing):
        return "" if timing is None else f"{'' if timing[1] else '> '}{1e3 * timing[0]:.0f}"

    rows = [
        {
            "model": "lasso" if size == 1 else f"groups of {size}",
            "family": family,
            "n x p": f"{n:,} x {p:,}",
            "spinflow, ms": f"{1e3 * ours:.0f}",
            "with proof, ms": f"{1e3 * certified:.0f}",
            "adelie, ms": shown(peers["adelie"]),
            "skglm, ms": shown(peers.get("skglm")),
            "times faster": f"{min(timing[0] for timing in peers.values()) / ours:.1f}",
        }
        for (n, p, size, _, family), (ours, certified), peers in zip(
            PATHS, seconds, ask_peers(problems), strict=True
        )
    ]
    publish(PAGE, "paths", rows)


def large_problem():
    rng = np.random.default_rng(0)
    graph = sbm([50] * 400, 8 / 49, 4e-6, 0).adjacency
    x = Blocks([50] * 400, [0.3] * 400).draw(1000, rng)
    beta = np.r_[np.repeat([1, -1, 1, -1, 1], 50) * rng.uniform(0.5, 0.7, 250), np.zeros(19_750)]
    signal = x @ beta
    y = signal + signal.std() / 2 * rng.standard_normal(1000)
    return np.asfortranarray(x), y, sparse.csr_array(graph), beta


def large_fit():
    """In a process of its own, so that the peak memory is this fit's."""
    x, y, graph, _ = large_problem()
    start = time.perf_counter()
    with threads.limit(1):
        fitted = fit(Data(x, y), graph)
    assert fitted.optimum.converged
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, fitted.coefficients, peak


def large():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, coefficients, peak = pool.submit(large_fit).result()
    x, y, _, beta = large_problem()
    [peer] = ask_peers([{"x": x, "y": y, "size": 50, "family": "gaussian"}])

    def row(name, time_taken, found, memory):
        return {
            "fit": name,
            "seconds": f"{time_taken:.1f}",
            "over adelie's": f"{time_taken / peer['seconds']:.1f}",
            "peak memory, GB": memory,
            "true variables found, of 250": np.count_nonzero(found[beta != 0]),
            "false ones": np.count_nonzero(found[beta == 0]),
            "estimation error": f"{np.linalg.norm(found - beta):.2f}",
        }

    rows = [
        row("spinflow, heat flow on the graph", seconds, coefficients, f"{peak / 1e9:.2f}"),
        row("adelie, group lasso told the blocks", peer["seconds"], np.array(peer["coefficients"]), ""),
    ]
    publish(PAGE, "large", rows)


if __name__ == "__main__":
    with threads.limit(1):
        for section in chosen(clarabel, paths, large):
            section()
