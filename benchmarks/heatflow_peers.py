"""adelie and skglm, run in their own environment: `python heatflow_peers.py problem.npz`.

A path's problem holds standardised x, y, the size of the groups, lambdas and the optimal objectives. Each
peer is timed at its loosest tolerance that comes within `accuracy` of them all. Prints JSON.
"""

import json
import sys
import time
import warnings

import adelie
import numpy as np


def adelie_path(x, y, size, lambdas, family, tolerance):
    state = adelie.grpnet(
        x,
        getattr(adelie.glm, family)(y),
        groups=np.arange(0, x.shape[1], size),
        lmda_path=lambdas,
        tol=tolerance,
        irls_tol=tolerance,
        early_exit=False,
        progress_bar=False,
    )
    return state.betas.toarray(), state.intercepts


def skglm_path(x, y, size, lambdas, family, tolerance):
    from skglm import GroupLasso, Lasso, SparseLogisticRegression

    options = {"tol": tolerance, "warm_start": True, "max_iter": 200}
    if family == "binomial":
        model = SparseLogisticRegression(**options)
    elif size == 1:
        model = Lasso(**options)
    else:
        model = GroupLasso(size, weights=np.full(x.shape[1] // size, np.sqrt(size)), **options)
    betas, intercepts = [], []
    for model.alpha in lambdas:
        model.fit(x, y)
        betas.append(model.coef_.ravel().copy())
        intercepts.append(np.ravel(model.intercept_)[0])
    return np.array(betas), np.array(intercepts)


def objectives(x, y, size, lambdas, family, betas, intercepts):
    f = betas @ x.T + intercepts[:, None]
    losses = np.logaddexp(0, f) - y * f if family == "binomial" else 0.5 * (y - f) ** 2
    norms = np.linalg.norm(betas.reshape(len(betas), -1, size), axis=2)
    return losses.mean(axis=1) + lambdas * np.sqrt(size) * norms.sum(axis=1)


def time_path(path, problem, optima, accuracy, tolerances, give_up):
    """The peer's seconds, and whether it reached the accuracy. One already past `give_up` is not pressed."""
    path(*problem[:3], problem[3][:2], problem[4], tolerances[0])  # compiles
    for tolerance in tolerances:
        start = time.perf_counter()
        found = path(*problem, tolerance)
        seconds = [time.perf_counter() - start]
        reached = (
            len(found[0]) == len(optima) and (objectives(*problem, *found) / optima).max() <= 1 + accuracy
        )
        if reached or seconds[0] > give_up:
            break
    while len(seconds) < 5 and sum(seconds) < 0.5:
        start = time.perf_counter()
        path(*problem, tolerance)
        seconds.append(time.perf_counter() - start)
    return min(seconds), bool(reached)


def compare_paths(stored):
    problem = (
        np.asfortranarray(stored["x"]),
        stored["y"],
        int(stored["size"]),
        stored["lambdas"],
        str(stored["family"]),
    )
    goal = stored["optima"], float(stored["accuracy"])
    found = {"adelie": time_path(adelie_path, problem, *goal, 10.0 ** -np.arange(6, 16), np.inf)}
    if problem[4] == "gaussian" or problem[2] == 1:  # skglm has no estimator for the logistic group lasso
        found["skglm"] = time_path(skglm_path, problem, *goal, 10.0 ** -np.arange(2, 10), found["adelie"][0])
    return found


def cross_validate(stored):
    """adelie's cross-validated group lasso with its defaults, and the fit at the lambda that it chose."""
    x, y = np.asfortranarray(stored["x"]), stored["y"].astype(float)
    family = getattr(adelie.glm, str(stored["family"]))
    options = {"groups": np.arange(0, x.shape[1], int(stored["size"])), "progress_bar": False}
    start = time.perf_counter()
    tuned = adelie.cv_grpnet(x, family(y), seed=0, **options)
    path = tuned.lmdas[: tuned.best_idx + 1]
    state = adelie.grpnet(x, family(y), lmda_path=path, early_exit=False, **options)
    return {
        "seconds": time.perf_counter() - start,
        "coefficients": state.betas[-1].toarray().ravel().tolist(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    problems = [np.load(name) for name in sys.argv[1:]]
    print(
        json.dumps(
            [compare_paths(stored) if "lambdas" in stored else cross_validate(stored) for stored in problems]
        )
    )
