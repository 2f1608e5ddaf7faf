"""The rows of the benchmark matrix: each feature on a small and a large input, with what to hold it against.

No default or constant of spinflow was chosen on these draws. Change `SEED` after tuning on them.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from benchmarks.harness import best_time
from benchmarks.heatflow import ask_peers
from benchmarks.ising_inputs import drawn, lambda_for
from spinflow import tables
from spinflow.graphs.generators import erdos_renyi, sbm
from spinflow.simulation.regression import Blocks
from spinflow.tasks.graphs import edge_list

SEED = 11
BLOCK = 10  # variables in a group
GIBBS_SWEEPS = 100


@dataclass
class Case:
    feature: str
    size: str
    options: dict
    baseline: str
    time_baseline: Callable[[], float]
    table: tables.Table | None = None
    kind: str = "fit"
    fit_first: bool = False  # the job takes the default fit of its table


def random_graph(p):
    return erdos_renyi(p, 4 / p, SEED).weighted(0.3, mixed=True, seed=SEED)


def spins_of(n, p):
    return drawn(random_graph(p), n, field=-0.2)


def ising_case(peer, feature, n, p, options, fits=1, paths=False, **more):
    """`fits` is how many l1 fits, or paths, the feature would take with adelie."""
    spins = spins_of(n, p)
    lambda_ = 0 if paths else lambda_for(spins)
    baseline = f"adelie, {fits} x {'paths' if paths else 'fit'}"
    more = {"table": tables.from_array((spins > 0).astype(np.int8))} | more
    return Case(
        feature,
        f"{n:,} x {p:,}",
        options,
        baseline,
        lambda: fits * peer.time(spins, lambda_, 1e-7)[0],
        **more,
    )


def ising_cases(peer, large):
    case = partial(ising_case, peer)
    wide, medium, narrow = [(12_000, 1_200), (4_000, 200), (2_000, 40)] if large else [(400, 25)] * 3
    bare = {"diagnostics": False}
    yield case("Ising `theory`", *wide, bare | {"selection": "theory"})
    yield case("with diagnostics", *wide, {"selection": "theory"})
    yield case("Ising `refit`", *wide, bare)
    yield case("Ising `ebic`", *medium, bare | {"selection": "ebic"}, paths=True)
    yield case("Ising `cv`", *narrow, bare | {"selection": "cv"}, fits=11, paths=True)
    cells = np.where(np.random.default_rng(0).random(medium) < 0.1, np.nan, spins_of(*medium) > 0)
    yield case("10% missing", *medium, bare, fits=9, table=tables.from_array(cells))
    yield case(
        "bootstrap", *narrow, {"selection": "ebic", "bootstrap": {"replicates": 50}}, fits=51, paths=True
    )

    n, p = narrow
    grouped = np.column_stack([spins_of(2 * n, p) > 0, np.arange(2 * n) % 2]).astype(np.int8)
    options = {"by": f"V{p + 1}", "selection": "ebic", "permutations": 24}
    yield case(
        "comparison", n, p, options, fits=50, paths=True, kind="compare", table=tables.from_array(grouped)
    )

    n, p = medium
    graph = {
        "kind": "erdos_renyi",
        "n_nodes": p,
        "probability": 4 / p,
        "weight": 0.3,
        "signs": "mixed",
        "seed": SEED,
    }
    options = {"graphs": [graph], "sample_sizes": [n], "methods": [{"selection": "theory"}], "trials": 10}
    yield case("experiment", n, p, options, fits=10, kind="experiments", table=None)
    options = {"model": "ising", "graph": graph, "n_samples": n}
    baseline = f"NumPy, {GIBBS_SWEEPS} Gibbs sweeps"
    yield Case("sampling", f"{n:,} x {p:,}", options, baseline, partial(gibbs_seconds, n, p), kind="simulate")
    fitted = case("predict", n, p, {}, kind="predict", fit_first=True)
    yield replace(fitted, baseline="NumPy and `json`", time_baseline=partial(predict_seconds, n, p))


def gibbs_seconds(n, p):
    random, couplings = np.random.default_rng(0), random_graph(p).adjacency
    chains, starts = random.choice([-1.0, 1.0], (p, n)), couplings.indptr

    def sweep():
        for node in range(p):
            row = slice(starts[node], starts[node + 1])
            local = couplings.data[row] @ chains[couplings.indices[row]]
            chains[node] = np.where(random.uniform(-1, 1, n) < np.tanh(local), 1, -1)

    return GIBBS_SWEEPS * best_time(sweep)[0]


def predict_seconds(n, p):
    spins, couplings = spins_of(n, p), random_graph(p).adjacency
    return best_time(lambda: json.dumps(((1 + np.tanh(couplings @ spins.T)) / 2).tolist()), repeats=2)[0]


def regression_data(n, p):
    """Variables in correlated blocks, a target for each family, and a graph that is mostly the blocks."""
    random, sizes = np.random.default_rng(SEED), [BLOCK] * (p // BLOCK)
    x = Blocks(sizes, [0.8] * len(sizes)).draw(n, random)
    signal = x[:, : 2 * BLOCK] @ (np.repeat([1, -1], BLOCK) * random.uniform(0.3, 0.6, 2 * BLOCK))
    y = signal + 0.5 * signal.std() * random.standard_normal(n)
    targets = {"gaussian": y, "binomial": y > 0, "poisson": random.poisson(np.exp(signal / signal.std()))}
    return x, targets, sbm(sizes, 0.5, 0.2 / p, SEED)


def regression_cases(large):
    n, p = (800, 400) if large else (150, 40)
    x, targets, graph = regression_data(n, p)
    edges = {"kind": "edges", "edges": [edge.model_dump() for edge in edge_list(graph)]}
    groups = {"kind": "groups", "groups": {f"g{j}": graph.names[j : j + BLOCK] for j in range(0, p, BLOCK)}}

    @cache
    def adelie_seconds(size, family):
        problem = {"x": x, "y": targets[family], "size": size, "family": family}
        return ask_peers([problem, problem])[1]["seconds"]  # the warm run

    def case(feature, **options):
        family = options["family"] if options.get("family") in targets else "gaussian"  # adelie has no Huber
        table = tables.from_array(np.column_stack([x, targets[family]]), [*graph.names, "y"])
        grouped = options.get("model") != "lasso"
        baseline = f"adelie, tuned {family} {'group ' * grouped}lasso"
        seconds = partial(adelie_seconds, BLOCK if grouped else 1, family)
        return Case(feature, f"{n:,} x {p:,}", options | {"target": "y"}, baseline, seconds, table)

    yield case("lasso", model="lasso")
    yield case("group lasso", model="group_lasso", graph=groups)
    for family in ("gaussian", "binomial", "huber", "poisson"):
        yield case(f"heat flow, {family}", graph=edges, family=family)
    for kernel in ("sparse", "walks"):
        yield case(f"{kernel} kernel", graph=edges, kernel=kernel)
    for estimate in ("correlation", "glasso"):
        yield case(f"{estimate} graph", graph={"kind": estimate})
