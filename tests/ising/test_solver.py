import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from spinflow import threads
from spinflow.graphs.generators import star
from spinflow.ising.bits import pack
from spinflow.ising.diagnostics import diagnose, largest_eigenvalue
from spinflow.ising.fitting import fit
from spinflow.ising.products import weighted_ones
from spinflow.ising.settings import Settings
from spinflow.simulation.ising import sample_ising
from tests.ising import reference
from tests.ising.reference import factor_data, grid_data, independent_data

CASES = {
    "grid": (lambda: grid_data(5, 1000)[0], 0.05),
    "dense": (lambda: factor_data(600, 40), 0.004),
    "rare": (lambda: factor_data(3000, 30, share=0.01), 0.0005),
    "wide": (lambda: factor_data(40, 300), 0.1),
    "hub": (lambda: sample_ising(star(70, 60).weighted(0.2).adjacency, None, 2000, 0).spins, 0.02),
}


def worst_violation(spins, network, weights=None):
    theta, lambdas = network.coefficients.toarray(), network.lambdas[:, None]
    slopes, in_fields = reference.gradients(spins, theta, network.fields, weights)
    off = np.where(theta == 0, np.abs(slopes) - lambdas, np.abs(slopes + lambdas * np.sign(theta)))
    included = network.sample.included
    in_fields = np.abs(in_fields[included]).max(initial=0) * network.settings.fields
    return max(off[included][:, included].max(initial=0), in_fields)


@pytest.mark.parametrize(("n", "p"), [(1, 1), (7, 3), (300, 256), (1001, 300)])
def test_bit_counts_equal_a_matrix_product(n, p):
    random = np.random.default_rng(n)
    cells = random.random((n, p)) < 0.9
    for weights in (np.ones(n), np.sort(random.integers(0, 3, n) * 1.0), np.sort(random.random(n))):
        bits = pack(cells, np.arange(n))
        expected = cells.T @ (weights[:, None] * cells)
        np.testing.assert_allclose(weighted_ones(bits, weights, bits.by_column), expected, rtol=1e-12)


@pytest.mark.parametrize("fields", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_fixed_lambda_is_optimal_and_matches_another_solver(case, fields):
    make, lambda_ = CASES[case]
    spins = make()
    network = fit(spins, None, Settings("fixed", lambda_, fields=fields))
    assert network.converged.all()
    assert worst_violation(spins, network) < 1e-6
    for node in (0, 7):
        theta, field, _ = reference.solve_node(spins, node, lambda_, field=fields)
        np.testing.assert_allclose(network.coefficients.toarray()[node], theta, atol=1e-4)
        assert network.fields[node] == pytest.approx(field, abs=1e-4)


@pytest.mark.parametrize("p", [8, 9, 33, 70])
def test_rows_that_repeat_collapse_rightly_on_many_variables(p):
    distinct = independent_data(400, p)
    twins = distinct[:p] * (1 - 2 * np.eye(p, dtype=np.int8))  # each differs from another row in one cell
    spins = np.tile(np.vstack([distinct, twins]), (4, 1))
    network = fit(spins, None, Settings("fixed", 1e-5))
    assert network.coefficients.nnz > 0.95 * p * (p - 1)
    assert worst_violation(spins, network) < 1e-6


def test_fixed_lambda_matches_liblinear():
    spins, lambda_ = grid_data(4, 800)[0], 0.04
    ours = fit(spins, None, Settings("fixed", lambda_, fields=False)).coefficients.toarray()
    peer = LogisticRegression(
        C=2 / (lambda_ * 800), l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-9
    )
    for node in range(16):
        theirs = peer.fit(np.delete(spins, node, axis=1), spins[:, node]).coef_[0] / 2
        np.testing.assert_allclose(np.delete(ours[node], node), theirs, atol=1e-4)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(2, 120),
    p=st.integers(2, 30),
    share=st.sampled_from([0.05, 0.3, 0.5]),
    loading=st.sampled_from([0, 1, 30]),
    lambda_=st.sampled_from([1e-4, 0.01, 0.2]),
    fields=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 10_000),
)
def test_any_small_problem_is_certified(n, p, share, loading, lambda_, fields, weighted, seed):
    spins = factor_data(n, p, seed, share, loading)
    weights = np.random.default_rng(seed).exponential(size=n) if weighted else None
    network = fit(spins, weights, Settings("fixed", lambda_, fields=fields))
    assert network.converged.all()
    assert worst_violation(spins, network, weights) < 1e-6


@pytest.mark.parametrize("fields", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_diagnostics_match_a_dense_computation(case, fields):
    make, lambda_ = CASES[case]
    spins = make()
    network = fit(spins, None, Settings("fixed", lambda_, fields=fields))
    figures, theta = diagnose(network), network.coefficients.toarray()
    slopes, _ = reference.gradients(spins, theta, network.fields)
    for node in range(0, spins.shape[1], 5):
        expected = reference.conditions(spins, node, theta[node], network.fields[node], fields)
        np.testing.assert_allclose([figures.c_min[node], figures.incoherence[node]], expected, rtol=1e-6)
        margin = 1 - np.abs(slopes[node][theta[node] == 0]).max() / lambda_
        assert figures.dual_margin[node] == pytest.approx(margin, abs=1e-7)
    assert figures.kkt_residual.max() == pytest.approx(worst_violation(spins, network), abs=1e-11)
    moments = spins.T.astype(float) @ spins / len(spins)
    assert largest_eigenvalue(network.sample) == pytest.approx(np.linalg.eigvalsh(moments)[-1], rel=1e-6)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("selection", ["refit", "ebic", "cv", "theory"])
def test_counts_equal_repeated_rows(selection, missing):
    random = np.random.default_rng(0)
    spins, counts = factor_data(150, 8), random.integers(0, 5, 150)
    spins[random.random(spins.shape) < missing] = 0
    counted = fit(spins, counts, Settings(selection))
    repeated = fit(random.permutation(np.repeat(spins, counts, axis=0)), None, Settings(selection))
    assert len(counted.edges.weights)
    np.testing.assert_allclose(counted.coefficients.toarray(), repeated.coefficients.toarray(), atol=1e-5)


@pytest.mark.parametrize("selection", ["refit", "ebic"])
def test_threads_change_nothing(selection):
    spins, fits = grid_data(12, 500)[0], []
    for count in (1, 3):
        with threads.limit(count):
            fits.append(fit(spins, None, Settings(selection)).coefficients.toarray())
    np.testing.assert_array_equal(*fits)


def test_missing_cells_get_the_same_draws_in_any_blocks(monkeypatch):
    spins = grid_data(5, 500)[0] * (np.random.default_rng(0).random((500, 25)) > 0.2)
    whole = fit(spins).coefficients.toarray()
    monkeypatch.setattr("spinflow.ising.missing.CELLS_AT_ONCE", 97)
    with threads.limit(3):
        np.testing.assert_array_equal(fit(spins).coefficients.toarray(), whole)
