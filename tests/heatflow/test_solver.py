"""The optimum and its certificate, against other solvers."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

from spinflow.heatflow import solver
from spinflow.heatflow.certificate import Accuracy
from spinflow.heatflow.clusters import cliques
from spinflow.heatflow.design import Design
from spinflow.heatflow.fitting import fit
from spinflow.heatflow.inputs import Data, Endpoints, Settings
from spinflow.heatflow.kernels import flow_on
from spinflow.heatflow.losses import FAMILIES
from tests.heatflow.reference import conic_optimum, heat_kernel, problem, small_graph


def solve(data, graph, **options):
    options = {"standardize": False, "threshold": False, "lambda_": 0.05} | options
    delta = 1.0 if options.get("family") == "huber" else None
    return fit(data, graph, Settings(huber_delta=delta, **options))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("t", [0, 0.01, 0.5, 30])
def test_objective_is_cvxpys_and_no_gap_is_understated(family, t):
    x, y, graph = problem(family)
    optimum, objective_at = conic_optimum(x, y, family, heat_kernel(graph, t), 0.05)
    for tolerance in (1e-1, 1e-3, 1e-6):
        found = solve(Data(x, y), graph, family=family, t=t, tolerance=tolerance)
        objective = objective_at(found.raw_coefficients, found.raw_intercept)
        assert found.optimum.objective == pytest.approx(objective, rel=1e-7)
        assert (objective - optimum) / objective - 1e-7 <= found.optimum.gap <= tolerance
    assert objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "form"), [(12, np.array), (120, np.array), (40, sparse.csc_array)])
def test_weights_and_unpenalized_covariates_on_wide_tall_and_sparse_data(family, n, form):
    x, y, graph = problem(family, n=n, p=22, seed=n)
    rng = np.random.default_rng(1)
    x, weights = x * (rng.random(x.shape) < (1 if form is np.array else 0.1)), rng.uniform(0.2, 3, n)
    free = np.c_[x[:, 0], np.ones(n)]
    optimum, objective_at = conic_optimum(
        x[:, 1:], y, family, heat_kernel(graph[1:, 1:], 0.3), 0.01, weights, free
    )
    found = solve(
        Data(form(x), y, weights, unpenalized=[0]), graph, family=family, t=0.3, lambda_=0.01, kernel="sparse"
    )
    assert found.optimum.converged
    objective = objective_at(found.coefficients[1:], [found.coefficients[0], found.intercept])
    assert objective == pytest.approx(optimum, rel=1e-6)


def test_walks_kernel_that_is_not_symmetric():
    x, y, _ = problem()
    counts = np.random.default_rng(0).poisson(0.3, (14, 14)) + np.roll(np.eye(14), 1, axis=1)
    optimum, _ = conic_optimum(x, y, "gaussian", counts / counts.sum(axis=1, keepdims=True), 0.05)
    assert solve(Data(x, y), Endpoints(counts)).optimum.objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("method", ["subgradient", "block_coordinate"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_papers_solvers_come_close_and_say_how_close(method, family):
    x, y, graph = problem(family)
    optimum = solve(Data(x, y), graph, family=family, t=0.5).optimum.objective
    found = solve(Data(x, y), graph, family=family, t=0.5, solver=method, tolerance=0.02).optimum
    assert -1e-6 <= 1 - optimum / found.objective <= min(found.gap, 0.005)
    assert found.converged == (found.gap <= 0.02)


@pytest.mark.parametrize(("n", "p", "intercept"), [(60, 14, True), (60, 14, False), (30, 300, True)])
def test_time_zero_is_scikit_learns_lasso(n, p, intercept):
    x, y, graph = problem(n=n, p=p)
    lasso = Lasso(0.02, fit_intercept=intercept, tol=1e-13, max_iter=10**6).fit(x, y)
    found = solve(Data(x, y), graph, t=0, lambda_=0.02, intercept=intercept, tolerance=1e-9)
    assert found.coefficients == pytest.approx(lasso.coef_, abs=1e-6)
    assert found.intercept == pytest.approx(lasso.intercept_, abs=1e-6)
    assert ((found.coefficients == 0) == (lasso.coef_ == 0)).all()


def proximal_group_lasso(x, y, labels, lambda_):
    x, y, beta = x - x.mean(axis=0), y - y.mean(), np.zeros(x.shape[1])
    step, ahead = len(y) / np.linalg.norm(x, 2) ** 2, beta
    for _ in range(4000):
        moved = ahead + step * x.T @ (y - x @ ahead) / len(y)
        shrink = 1 - step * lambda_ * np.sqrt(np.bincount(labels) / np.bincount(labels, moved**2))
        beta, previous = np.maximum(shrink, 0)[labels] * moved, beta
        ahead = beta + 0.9 * (beta - previous)
    return beta


@pytest.mark.parametrize("options", [{"t": 100}, {"t": np.inf}, {"model": "group_lasso"}])
@pytest.mark.parametrize("sizes", [[5, 1, 4, 4], [3, 260, 7]])
def test_long_times_are_the_group_lasso(options, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    x, y, _ = problem(n=40, p=len(labels))
    expected = proximal_group_lasso(x, y, labels, 0.12)
    found = solve(Data(x, y), cliques(labels), lambda_=0.12, tolerance=1e-9, **options)
    assert found.coefficients == pytest.approx(expected, abs=1e-5)
    assert ((found.coefficients == 0) == (expected == 0)).all()


@pytest.mark.parametrize("t", [0, 0.3, np.inf])
def test_lambda_max_zeroes_everything_and_is_nearly_the_least_to(t):
    x, y, graph = problem()
    top = solve(Data(x, y), graph, t=t).lambda_max
    assert not solve(Data(x, y), graph, t=t, lambda_=top).coefficients.any()
    assert solve(Data(x, y), graph, t=t, lambda_=0.97 * top).coefficients.any()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_standardised_fits_are_in_the_datas_units(form):
    x, y, graph = problem()
    scales = np.geomspace(1e-6, 1e6, 14)
    plain = solve(Data(x / x.std(axis=0), y), graph, t=0.3, tolerance=1e-9)
    found = solve(Data(form((x + 100) * scales), y + 1e6), graph, t=0.3, standardize=True, tolerance=1e-8)
    assert found.coefficients * scales * x.std(axis=0) == pytest.approx(plain.coefficients, abs=1e-5)
    assert found.intercept + (x + 100) * scales @ found.coefficients - 1e6 == pytest.approx(
        plain.intercept + x / x.std(axis=0) @ plain.coefficients, abs=1e-4
    )


@pytest.mark.parametrize("seed", range(24))
def test_awkward_problems_converge(seed):
    rng = np.random.default_rng(seed)
    family, n = list(FAMILIES)[seed % 4], rng.choice([15, 60, 300])
    x, y, _ = problem(family, n=n, p=30, seed=seed)
    x[:, 1], x[:, 2], x[:, 3] = x[:, 0], 7.0, x[:, 4] + 1e-4 * x[:, 5]
    x[:, 29] = np.arange(n) == 0  # unpenalised, it separates its row
    options = {"t": rng.choice([0, 0.003, 0.3, np.inf]), "kernel": rng.choice(["exact", "sparse", "walks"])}
    data = Data(x, y, rng.uniform(0.1, 1, n), unpenalized=[28, 29])
    found = solve(
        data, small_graph(30, rng), family=family, lambda_=10 ** rng.uniform(-3, -1), walks=10, **options
    )
    assert found.optimum.converged
    assert found.coefficients[2] == 0


@pytest.mark.parametrize("t", [0, 5, np.inf])
def test_huber_is_certified_where_the_penalty_is_a_sliver_of_the_loss(t):
    x, y, graph = problem("huber", n=300)
    y = y + 3 * np.random.default_rng(0).standard_cauchy(300)
    assert solve(Data(x, y), graph, family="huber", t=t, lambda_=3e-5).optimum.converged


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("p", [14, 150])
def test_each_point_of_a_path_is_the_fit_from_nothing(family, p):
    x, y, graph = problem(family, p=p)
    design, loss = Design(x.T.copy(), np.ones((1, 60)), y, np.full(60, 1 / 60)), FAMILIES[family]()
    for penalty in map(flow_on(graph, np.arange(p)).penalty, (0, 0.3, np.inf)):
        lambdas = solver.lambda_max(design, loss, penalty) * np.geomspace(1, 0.03, 30)
        path = solver.Solver(design, loss, penalty).path(lambdas, Accuracy(1e-8))
        assert all(solution.converged for solution in path)
        for index in (5, 17, 29):
            [alone] = solver.Solver(design, loss, penalty).path(lambdas[[index]], Accuracy(1e-8))
            assert path[index].objective == pytest.approx(alone.objective, rel=1e-8)
            assert ((path[index].beta == 0) == (alone.beta == 0)).all()


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 1)
    x, y, graph = problem("binomial")
    found = solve(Data(x, y), graph, family="binomial", t=0.5).optimum
    assert not found.converged
    assert found.gap > 1e-6
