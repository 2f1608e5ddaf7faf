"""The kernel's sources, the spectrum, and graphs estimated from data."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from sklearn.covariance import graphical_lasso

from spinflow import threads
from spinflow.errors import LimitError
from spinflow.graphs import generators
from spinflow.graphs.estimate import Correlation, Glasso
from spinflow.heatflow.clusters import spectral_clusters
from spinflow.heatflow.kernels import flow_on
from tests.heatflow.reference import blocks, heat_kernel, small_graph

GRAPH = small_graph(14, np.random.default_rng(0))


def matrix_of(penalty):
    """K, column by column, from the heat of unit vectors."""
    return np.transpose([penalty.weights(unit)[0] ** 2 for unit in np.eye(len(penalty.order))])


@pytest.mark.parametrize("kernel", ["exact", "sparse"])
@pytest.mark.parametrize("t", [0, 1e-6, 0.2, 40])
def test_kernel_is_the_matrix_exponential(kernel, t):
    penalty = flow_on(GRAPH, np.arange(14), kernel).penalty(t)
    assert matrix_of(penalty) == pytest.approx(heat_kernel(GRAPH, t), abs=1e-12)


def test_walks_converge_to_the_exact_kernel_at_the_monte_carlo_rate():
    for walks in (100, 2500, 40_000):
        estimate = matrix_of(flow_on(GRAPH, np.arange(14), "walks", walks).penalty(0.4))
        assert np.abs(estimate - heat_kernel(GRAPH, 0.4)).max() < 2 / np.sqrt(walks)


def test_walks_do_not_depend_on_threads():
    def walked(count):
        with threads.limit(count):
            return matrix_of(flow_on(GRAPH, np.arange(14), "walks", 30_000).penalty(0.1))

    assert (walked(1) == walked(2)).all()


def test_large_graphs_get_the_sparse_kernel_and_a_right_spectral_gap():
    graph = sparse.block_diag([generators.grid(90, 80).adjacency, GRAPH], format="csr")
    flow = flow_on(graph, np.arange(7214))
    assert flow.name == "sparse"
    assert flow.spectral_gap == pytest.approx(2 - 2 * np.cos(np.pi / 90), rel=1e-3)
    assert len(flow.penalty(1.0).blocks.forward.data) < 6 * 7214
    with pytest.raises(LimitError, match='"kernel": "sparse"'):
        flow_on(graph, np.arange(7214), "exact").penalty(1.0)
    with pytest.raises(LimitError, match="smaller t"):
        flow.penalty(1e9)


def test_times_include_both_limits_and_follow_the_spectrum():
    flow, faster = flow_on(GRAPH, np.arange(14)), flow_on(10 * GRAPH, np.arange(14))
    spectrum = np.linalg.eigvalsh(laplacian(GRAPH).toarray())
    assert flow.spectral_gap == pytest.approx(spectrum[spectrum > 1e-9][0])
    assert flow.times(4)[[0, -1]].tolist() == [0, np.inf]
    assert faster.times(4) == pytest.approx(flow.times(4) / 10)


@pytest.mark.parametrize("count", [4, None])
def test_spectral_clusters_find_planted_blocks(count):
    sizes = [16, 24, 40, 20]
    labels = spectral_clusters(generators.sbm(sizes, 0.5, 0.01, 0).adjacency, count)
    planted = np.repeat(np.arange(4), sizes)
    assert ((labels[:, None] == labels) == (planted[:, None] == planted)).all()


def estimated(estimator, x):
    return estimator.estimate(x.T, np.full(x.shape[0], 1 / x.shape[0]), x.shape[0]).adjacency


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_a_threshold_gives_the_correlations_above_it(form):
    x = blocks([0, 0, 0])[0] + 3
    sizes = np.abs(np.corrcoef(x.T)) - np.eye(30)
    assert estimated(Correlation(0.55), form(x)).toarray() == pytest.approx(sizes * (sizes >= 0.55))


@pytest.mark.parametrize("estimator", [Correlation(), Glasso()])
def test_default_graphs_find_blocks_and_nothing_in_noise(estimator):
    labels = connected_components(estimated(estimator, blocks([0, 0, 0], size=30)[0]))[1]
    assert (labels == np.arange(90) // 30).all()
    noise = np.random.default_rng(0).standard_normal((20, 100, 80))
    assert sum(estimated(estimator, x).nnz > 0 for x in noise) <= 3


@pytest.mark.parametrize("alpha", [0.08, 0.35], ids=["one component", "several, of two sizes"])
def test_glasso_is_scikit_learns(alpha):
    x = blocks([0, 0, 0], size=5)[0][:, np.random.default_rng(0).permutation(12)]
    precision = graphical_lasso(np.corrcoef(x.T), alpha, tol=1e-8, enet_tol=1e-10)[1]
    partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())) - np.eye(12)
    assert estimated(Glasso(alpha), x).toarray() == pytest.approx(partial, abs=1e-3)
