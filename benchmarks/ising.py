"""Ising fits beside adelie, skglm, glmnet and scikit-learn, on one thread.

python -m benchmarks.ising [fixed] [ebic] [selections]
"""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import ROOT, best_time, chosen, peer_python, publish, thread_environment
from benchmarks.ising_inputs import INPUTS, lambda_for, spins_of
from spinflow import tables, threads
from spinflow.ising.diagnostics import diagnose
from spinflow.ising.fitting import fit
from spinflow.ising.settings import Settings
from tests.running import Service

PAGE = "benchmarks/ising.md"
ACCURACY = 1e-4  # in every coefficient
TOLERANCES = 10.0 ** -np.arange(2, 15)
PEER_NODES = 12
PEER_SECONDS = 0.6  # no further node is started after this long
QUICK = 0.05  # a node that takes fewer seconds is timed twice
HOPELESS = 3  # a peer this many times slower than the best is not pushed to a tighter tolerance


class Peer:
    """A peer's process, which solves one node at a time."""

    def __init__(self, name, stack):
        folder = ROOT / "benchmarks"
        command = [peer_python(), folder / "ising_peers.py", name]
        command = ["Rscript", folder / "ising_glmnet.R"] if name == "glmnet" else command
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = stack.enter_context(subprocess.Popen(command, env=thread_environment(1), **pipes))
        self.file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "spins"

    def solve(self, *task):
        print(self.file, *task, sep="\t", file=self.process.stdin, flush=True)
        return [float(number) for number in self.process.stdout.readline().split()]

    def time(self, spins, lambda_, tolerance, exact=None):
        """The seconds for all nodes, scaled from a sample, and whether those were as accurate as `exact`."""
        n, p = spins.shape
        spins.T.tofile(self.file)
        seconds = []
        for node in np.random.default_rng(0).permutation(p)[:PEER_NODES]:
            elapsed, *theta = self.solve(n, p, lambda_, tolerance, node)
            if elapsed < QUICK:
                elapsed = min(elapsed, self.solve(n, p, lambda_, tolerance, node)[0])
            seconds.append(elapsed)
            if exact is not None and np.abs(np.delete(exact[node], node) - theta).max() > ACCURACY:
                return p * np.mean(seconds), False
            if sum(seconds) > PEER_SECONDS:
                break
        return p * np.mean(seconds), True

    def time_accurately(self, spins, lambda_, exact, best):
        """The seconds at the loosest tolerance that is accurate enough, or at which it is far behind."""
        for tolerance in TOLERANCES:
            seconds, accurate = self.time(spins, lambda_, tolerance, exact)
            if accurate or seconds > HOPELESS * best:
                break
        return seconds, accurate


def shape(name):
    return {"input": name, "n x p": "{:,} x {:,}".format(*spins_of(name).shape)}


def show(seconds):
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def fixed(stack):
    peers = {name: Peer(name, stack) for name in ("adelie", "skglm", "glmnet", "scikit-learn")}
    service = stack.enter_context(
        Service(Path(stack.enter_context(tempfile.TemporaryDirectory())), workers=1, threads=1)
    )
    solver_rows, http_rows = [], []
    for name in INPUTS:
        spins = spins_of(name)
        lambda_, floats = lambda_for(spins), spins.astype(np.float32)
        ours, network = best_time(partial(fit, spins, None, Settings("fixed", lambda_)), repeats=9)
        product, _ = best_time(partial(np.matmul, floats.T, floats.copy()), repeats=3)
        row, best = shape(name) | {"spinflow": show(ours)}, np.inf
        for peer_name, peer in peers.items():
            seconds, accurate = peer.time_accurately(spins, lambda_, network.coefficients.toarray(), best)
            row[peer_name], best = ("" if accurate else "> ") + show(seconds), min(best, seconds)
        solver_rows.append(row | {"speed-up": f"**{best / ours:.0f}x**", "products": f"{ours / product:.1f}"})
        print(solver_rows[-1], flush=True)

        csv = b"".join(tables.csv_chunks(tables.from_array((spins > 0).astype(np.int8))))
        upload = {"file": csv, "spec": json.dumps({"lambda": lambda_}).encode()}
        seconds, answer = best_time(
            partial(service.http.post, "/fit", files=upload, headers={"Prefer": "wait=100"})
        )
        assert len(answer.json()["result"]["edges"]) == len(network.edges.weights)
        http_rows.append(shape(name) | {"seconds": show(seconds), "speed-up": f"**{best / seconds:.1f}x**"})
    publish(PAGE, "fixed", solver_rows)
    publish(PAGE, "http", http_rows)


def ebic(stack):
    peers, rows = {name: Peer(name, stack) for name in ("adelie", "glmnet")}, []
    for name in INPUTS:
        spins = spins_of(name)
        ours, _ = best_time(partial(fit, spins, None, Settings("ebic")))
        theirs = {peer_name: peer.time(spins, 0, 0)[0] for peer_name, peer in peers.items()}
        row = shape(name) | {"spinflow": show(ours)} | {peer: show(time) for peer, time in theirs.items()}
        rows.append(row | {"speed-up": f"**{min(theirs.values()) / ours:.0f}x**"})
        print(rows[-1], flush=True)
    publish(PAGE, "ebic", rows)


def selections(_):
    rows = []
    for name in INPUTS:
        spins = spins_of(name)
        settings = Settings("fixed", lambda_for(spins))
        diagnosed, _ = best_time(lambda: diagnose(fit(spins, None, settings)))  # noqa: B023
        refit, _ = best_time(partial(fit, spins))
        with threads.limit(2):
            on_two, _ = best_time(partial(fit, spins))
        times = {"fixed lambda with diagnostics": show(diagnosed), "`refit`": show(refit)}
        rows.append(
            shape(name)
            | times
            | {"ratio": f"{refit / diagnosed:.1f}", "gain from 2 threads": f"{refit / on_two:.2f}x"}
        )
    publish(PAGE, "selections", rows)


if __name__ == "__main__":
    for section in chosen(fixed, ebic, selections):
        with ExitStack() as stack, threads.limit(1):
            section(stack)
