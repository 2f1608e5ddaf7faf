"""What heat flow finds: `python -m benchmarks.heatflow_quality [simulations] [stress] [held_out]`."""

import numpy as np

from benchmarks.harness import DATA, chosen, publish
from spinflow import tables, tasks, threads
from spinflow.heatflow.fitting import fit
from spinflow.heatflow.inputs import Data, Settings
from spinflow.heatflow.losses import FAMILIES
from spinflow.schemas.regression import RegressionRequest
from spinflow.schemas.simulate import RegressionSimulation
from spinflow.tasks.models import regression_model
from spinflow.tasks.regression import prepare

PAGE = "benchmarks/heat-flow.md"
RUNS = 50
SIZES = [16, 24, 40, 20]
REAL = {  # target, graph file, columns to leave out, whether rows are in time order
    "brca_tcga": ("er_negative", "edges", [], False),
    "ncep_iberia": ("y_tas", "groups", [], True),
    "colon": ("y", "groups", [], False),
    "birthwt": ("bwt", "groups", ["low"], False),
}


def draw(design, seed):
    if design == "I":
        blocks = [{"size": s, "correlation": c} for s, c in zip(SIZES, [0.6, 0.9, 0.7, 0.4], strict=True)]
        simulation = RegressionSimulation(blocks=blocks, n_samples=200)
    else:
        simulation = RegressionSimulation(graph={"kind": "sbm", "sizes": SIZES, "seed": seed}, n_samples=200)
    model = regression_model(simulation, seed, tasks.LocalContext())
    return *model.draw(200, seed), model.coefficients


def recovery(x, beta, found):
    error = found - beta
    return {
        "sensitivity": np.mean(found[beta != 0] != 0),
        "specificity": np.mean(found[beta == 0] == 0),
        "prediction error": np.mean((x @ error) ** 2),
        "estimation error": np.linalg.norm(error),
    }


def simulations():
    rows = []
    for design in ("I", "II"):
        runs = []
        for seed in range(RUNS):
            x, y, beta = draw(design, seed)
            heat, told = fit(Data(x, y)), fit(Data(x, y), None, Settings(model="group_lasso", n_groups=4))
            fits = {
                "heat flow, all defaults": heat.coefficients,
                "group lasso told 4 groups": told.raw_coefficients,
                "the same, with the cut": told.coefficients,
            }
            runs.append({method: recovery(x, beta, found) for method, found in fits.items()})
        for method, figures in runs[0].items():
            means = {name: f"{np.mean([run[method][name] for run in runs]):.3f}" for name in figures}
            rows.append({"simulation": design, "method": method} | means)
    publish(PAGE, "simulations", rows)


def stress(runs=20):
    cases = {
        "every variable matters": [1, -1, -1, 1],
        "one group's effects are ten times larger": [10, 0, -1, 0],
    }
    rows = []
    for design in ("I", "II"):
        for case, effects in cases.items():
            lost, false = [], []
            for seed in range(runs):
                x, rng = draw(design, seed)[0], np.random.default_rng([seed, 1])
                beta = np.repeat(effects, SIZES) * rng.uniform(0.5, 0.7, 100)
                found = fit(Data(x, x @ beta + 0.5 * rng.standard_normal(200))).coefficients
                lost.append(np.sum(found[beta != 0] == 0))
                false.append(np.sum(found[beta == 0] != 0))
            rows.append(
                {
                    "design": design,
                    "case": case,
                    f"true variables lost in {runs} runs": f"{sum(lost)} of {runs * np.count_nonzero(beta)}",
                    "false ones kept": f"{sum(false)} of {runs * np.sum(beta == 0)}",
                }
            )
    publish(PAGE, "stress", rows)


def held_out_errors(name, model):
    """Each row's error when it is held out of a whole tuned fit, and the sizes of the supports."""
    target, graph, exclude, time_order = REAL[name]
    files = {"data": f"{name}.csv", "graph": f"{name}_{graph}.csv"}
    context = tasks.LocalContext(
        {key: tables.read(DATA / "regression" / file) for key, file in files.items()}
    )
    spec = None if model == "lasso" else {"kind": "dataset", "dataset": "graph"}
    options = {"target": target, "exclude": exclude, "time_order": time_order}
    prepared = prepare(
        RegressionRequest(model=model, data={"dataset": "data"}, graph=spec, **options), context
    )
    x, y, loss = prepared.data.x, prepared.data.y, FAMILIES[prepared.settings.family]()
    order = np.arange(len(y)) if time_order else np.random.default_rng(0).permutation(len(y))
    errors, supports = np.empty((2, len(y))), []
    for test in np.array_split(order, 5):
        train = np.setdiff1d(order, test)
        fitted = fit(Data(x[train], y[train]), prepared.graph, prepared.settings)
        errors[0, test] = loss.score(y[test], x[test] @ fitted.coefficients + fitted.intercept)
        errors[1, test] = loss.score(y[test], x[test] @ fitted.raw_coefficients + fitted.raw_intercept)
        supports.append(np.count_nonzero(fitted.coefficients))
    return errors, supports, loss.measure


def held_out():
    rows = []
    for name in REAL:
        for model in ("heat_flow", "lasso", "group_lasso"):
            (errors, raw), supports, measure = held_out_errors(name, model)
            rows.append(
                {
                    "data": name,
                    "measure": measure.replace("_", " "),
                    "model": model,
                    "error": f"{errors.mean():.3f} ± {errors.std() / np.sqrt(len(errors)):.3f}",
                    "before the cut": f"{raw.mean():.3f}",
                    "support": f"{min(supports)} to {max(supports)}",
                }
            )
    publish(PAGE, "held-out", rows)


if __name__ == "__main__":
    with threads.limit(1):
        for section in chosen(simulations, stress, held_out):
            section()
