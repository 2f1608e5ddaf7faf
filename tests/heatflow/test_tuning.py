"""Folds, the cross-validated surface, and the support."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

from spinflow import threads
from spinflow.graphs.estimate import Correlation
from spinflow.graphs.generators import grid
from spinflow.heatflow import fitting, inputs, ridge, tuning
from spinflow.heatflow.clusters import cliques
from spinflow.heatflow.design import Design
from spinflow.heatflow.fitting import fit
from spinflow.heatflow.folds import Folds
from spinflow.heatflow.inputs import Data, Settings
from spinflow.heatflow.kernels import Flow
from spinflow.heatflow.losses import Binomial
from spinflow.progress import silent
from spinflow.tasks import LocalContext
from tests.heatflow.reference import blocks, problem


@pytest.fixture(autouse=True)
def one_thread():
    with threads.limit(1):
        yield


def held_out(data, **options):
    folds = Folds(data, np.ones(len(data.y)) if data.weights is None else data.weights, Settings(**options))
    return np.array([folds.held_out(fold) for fold in range(folds.count)])


@pytest.mark.parametrize("n_rare", [2, 5])
@pytest.mark.parametrize("rare", [0, 1])
def test_the_rows_of_a_rare_class_never_share_a_fold(n_rare, rare):
    is_rare = np.arange(96) < n_rare
    for seed in range(10):
        held = held_out(Data(None, np.where(is_rare, rare, 1.0 - rare)), family="binomial", seed=seed)
        assert (held @ is_rare).max() == 1


def test_binomial_folds_are_stratified_and_seeded():
    y = (np.random.default_rng(0).permutation(103) < 10).astype(float)
    held = held_out(Data(None, y), family="binomial")
    assert (held.sum(axis=0) == 1).all()
    assert np.ptp(held @ y) <= 2
    assert (held @ y).min() >= 1
    assert np.ptp(held.sum(axis=1)) <= 1
    assert (held != held_out(Data(None, y), family="binomial", seed=1)).any()


def test_time_order_holds_out_runs():
    assert held_out(Data(None, np.arange(10.0)), time_order=True).argmax(axis=0).tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
        3,
        3,
        4,
        4,
    ]


@pytest.mark.parametrize("options", [{"family": "binomial"}, {"time_order": True}])
def test_counts_are_dealt_like_repeated_rows_and_other_weights_stay_whole(options):
    rng = np.random.default_rng(0)
    y, counts = rng.integers(2, size=40).astype(float), rng.integers(0, 9, 40)
    rows = np.repeat(np.arange(40), counts)
    expected = [np.bincount(rows, fold, 40) for fold in held_out(Data(None, y[rows]), **options)]
    assert (held_out(Data(None, y, counts * 1.0, counts=True), **options) == expected).all()
    assert (held_out(Data(None, y, counts * 1.0), **options).max(axis=0) == counts).all()


def test_counts_too_large_to_repeat_still_give_the_repeated_rows_fit(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_REPEATED", 0)
    x, y, _ = problem()
    counts = np.random.default_rng(0).integers(1, 5, 60)
    repeated = fit(Data(x.repeat(counts, axis=0), y.repeat(counts)), None, Settings(t=0.2))
    counted = fit(Data(x, y, counts * 1.0, counts=True), None, Settings(t=0.2))
    assert counted.coefficients == pytest.approx(repeated.coefficients, abs=1e-4)


def test_surface_is_cross_validation_done_by_hand():
    """Means for missing cells, and scales, come from each fold's training rows."""
    x, y, _ = problem()
    rng = np.random.default_rng(0)
    folds, weights = np.arange(60) % 3, rng.uniform(0.5, 2, 60)
    x[folds == 0] = 2 * x[folds == 0] + 3
    x[rng.random(x.shape) < 0.15] = np.nan
    surface = fit(Data(x, y, weights, folds=folds), None, Settings(model="lasso", threshold=False)).surface
    for column in (3, 8, 14):
        errors = np.empty(60)
        for train in folds != np.arange(3)[:, None]:
            mean = np.ma.average(np.ma.masked_invalid(x[train]), axis=0, weights=weights[train]).data
            z = np.nan_to_num(x - mean)
            z /= np.sqrt(np.average(z[train] ** 2, axis=0, weights=weights[train]))
            lasso = Lasso(surface.lambdas[0, column], tol=1e-10).fit(z[train], y[train], weights[train])
            errors[~train] = (y - lasso.predict(z))[~train] ** 2
        assert surface.errors[0, column] == pytest.approx(np.average(errors, weights=weights), rel=0.01)


@pytest.mark.parametrize("noise", [0.5, 4])
def test_shortened_curves_are_the_start_of_the_full_ones_and_hold_their_best(noise, monkeypatch):
    x, y, _ = blocks([0.6, 0, 0], noise=noise)
    short = fit(Data(x, y)).surface
    monkeypatch.setattr(tuning, "PAST_LIMITS", 100)
    full = fit(Data(x, y)).surface
    shown = ~np.isnan(short.errors)
    assert shown[[0, -1]].all()
    assert not shown[1:-1, -1].any()
    assert short.errors[shown] == pytest.approx(full.errors[shown], rel=1e-3)
    assert short.best() == full.best()


@pytest.mark.parametrize("family", ["gaussian", "huber"])
@pytest.mark.parametrize("n", [30, 120])
def test_a_large_mean_leaves_the_held_out_errors_alone(family, n):
    x, y, _ = blocks([0.6, 0])
    x, y, weights = x[:n, :12], y[:n], np.random.default_rng(0).uniform(0.1, 1, n)
    plain, raised = (fit(Data(x, y + mean, weights), None, Settings(family=family)) for mean in (0, 1e6))
    assert raised.surface.errors == pytest.approx(plain.surface.errors, rel=0.005, nan_ok=True)


def test_a_curve_that_is_still_falling_is_not_shortened(monkeypatch):
    random, chain = np.random.default_rng(18), grid(100, 1).adjacency
    x = random.standard_normal((50, 100))
    data = Data(x, x[:, :12] @ random.choice([-1, 1], 12) + random.standard_normal(50))
    surface = fit(data, chain, Settings(threshold=False)).surface
    assert surface.best()[1] > np.nanargmin(surface.errors[[0, -1]], axis=1).max() + tuning.PAST_LIMITS
    monkeypatch.setattr(tuning, "PAST_LIMITS", 100)
    assert surface.best() == fit(data, chain, Settings(threshold=False)).surface.best()


def test_a_folds_graph_scale_and_fit_ignore_its_held_out_rows():
    x, y, _ = blocks([1, 0], n=90)
    folds, settings = np.arange(90) % 3, Settings(family="huber")

    def first_fold(x, y):
        job = fitting._Fitting(Data(x, y, folds=folds), Correlation(), settings, silent, None)
        return tuning.score_path(*job.validation.fold(0, silent), job.grid, 0.3, 0.1, None, silent)

    before = first_fold(x, y)
    x[folds == 0], y[folds == 0] = 50 * x[folds == 0, :1], 1000
    after = first_fold(x, y)
    shared = min(before["reached"], after["reached"])
    assert shared > 1
    assert (before["beta"][:shared] == after["beta"][:shared]).all()
    assert (before["sums"][0] != after["sums"][0]).any()


@pytest.mark.parametrize(
    "effects", [[0.6, 0, -0.6, 0], [0.6, -0.6, 0.6, 0.6], [6, 0, -0.6, 0], [0.6, 0, 0.06, 0]]
)
@pytest.mark.parametrize("seed", range(2))
def test_the_default_keeps_every_group_that_matters_and_no_other(effects, seed):
    x, y, beta = blocks(effects, seed=seed)
    found = fit(Data(x, y))
    assert found.coefficients[beta != 0].all()
    # In seed 1, chance gives a variable of the last block a z of 4.2.
    false = np.flatnonzero((found.coefficients != 0) & (beta == 0))
    assert not len(false) or (seed == 1 and false.min() >= 30)
    assert all(len(set(group // 10)) == 1 for group in found.groups)


def test_the_cut_parts_a_component_even_when_tuning_picks_an_infinite_time(monkeypatch):
    monkeypatch.setattr(Flow, "times", lambda *_: np.array([np.inf]))
    x, y, beta = blocks([0.6, 0], size=20)
    graph = cliques(np.arange(40) // 20).toarray()
    graph[0, 39] = graph[39, 0] = 1
    found = fit(Data(x, y), graph)
    assert found.raw_coefficients.all()
    assert ((found.coefficients != 0) == (beta != 0)).all()


def test_independent_variables_that_all_matter_are_all_kept():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 30))
    assert fit(Data(x, x @ rng.uniform(0.3, 3, 30) + rng.standard_normal(200))).coefficients.all()


def test_huber_shrugs_off_outliers():
    x, y, beta = blocks([0.6, 0, -0.6])
    y[:12] += 200
    found = fit(Data(x, y), None, Settings(family="huber"))
    assert 0.4 < found.loss.scale < 1
    assert np.linalg.norm(found.coefficients - beta) < 0.5


def test_numbers_do_not_depend_on_threads_or_shards_and_progress_rises(monkeypatch):
    x, y, _ = blocks([0.6, 0], n=80)
    alone = fit(Data(x, y))
    monkeypatch.setattr(fitting, "LARGE", 1)
    shares, counts = [], []

    def fan_out(shard, count, start, end):
        counts.append(count)
        return LocalContext(on_progress=shares.append).fan_out(shard, count, start, end)

    assert (fit(Data(x, y), progress=shares.append, fan_out=fan_out).coefficients == alone.coefficients).all()
    assert counts == [1, 5]
    assert (np.diff(shares) > -1e-12).all()
    assert shares[-1] == pytest.approx(1)
    with threads.limit(2):
        assert (fit(Data(x, y)).coefficients == alone.coefficients).all()


def test_wide_sparse_data_on_one_large_component():
    rng = np.random.default_rng(0)
    x = sparse.random_array(
        (300, 5000), density=0.05, format="csc", rng=rng, data_sampler=rng.standard_normal
    )
    chain = sparse.diags_array([np.ones(4999)] * 2, offsets=[-1, 1])
    y = x[:, 100:112].sum(axis=1) + 0.2 * rng.standard_normal(300)
    found = fit(Data(x, y), chain, Settings(folds=2, lambda_=0.05))
    assert found.flow.name == "sparse"
    assert found.optimum.converged
    assert set(range(100, 112)) <= set(found.groups[0].tolist())


@pytest.mark.parametrize("direct_up_to", [400, 0])
def test_ridge_refit_is_stationary(direct_up_to, monkeypatch):
    monkeypatch.setattr(ridge, "DIRECT_UP_TO", direct_up_to)
    x, y, _ = problem("binomial")
    design, weights = (
        Design(x.T.copy(), np.ones((1, 60)), y, np.full(60, 1 / 60)),
        np.geomspace(0.01, 100, 14),
    )
    point, converged = ridge.ridge_fit(
        design, np.arange(14), Binomial(), weights, np.zeros(15), 1e-14, silent
    )
    assert converged
    residual = y - 1 / (1 + np.exp(-x @ point[:14] - point[14]))
    assert np.r_[residual @ x / 60 - weights * point[:14], residual.mean()] == pytest.approx(0, abs=1e-6)


def test_a_group_of_variables_that_are_each_too_weak_to_see_is_kept_whole():
    x, y, beta = blocks([0.06, 0, -0.06, 0], n=300, size=40, noise=1.0)
    assert fit(Data(x, y)).coefficients[beta != 0].all()
