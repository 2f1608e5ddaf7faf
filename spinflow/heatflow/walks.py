"""Continuous-time random walks on a graph. A walk leaves along each edge at the rate of its weight."""

import numba
import numpy as np
from numba import float64, int64
from scipy import sparse

from spinflow import threads
from spinflow.arrays import Floats, Ints
from spinflow.jit import kernel
from spinflow.matrices import Matrix

WALKERS_AT_ONCE = 2**17

_GENERATOR = numba.typeof(np.random.default_rng(0))


@kernel(numba.void(int64[::1], int64[::1], float64[::1], int64[::1], float64, _GENERATOR))
def _walk(
    indptr: Ints, neighbours: Ints, cumulative: Floats, places: Ints, t: float, rng: np.random.Generator
) -> None:
    """Move a walker from each of `places` for time t. Edge e spans `cumulative[e : e + 2]` of the weights."""
    for walker in range(len(places)):
        here, left = places[walker], t
        while True:
            edge, count = indptr[here], indptr[here + 1] - indptr[here]
            degree = cumulative[edge + count] - cumulative[edge]
            left -= rng.standard_exponential() / degree
            if not left > 0:
                break
            turn = cumulative[edge] + rng.random() * degree
            while count > 1:  # bisection
                half = count // 2
                edge += half * (cumulative[edge + half] <= turn)
                count -= half
            here = neighbours[edge]
        places[walker] = here


def end_counts(adjacency: Matrix, t: float, walks: int, seed: int) -> Matrix:
    """How many of the `walks` from each node, in its row, are at each other node after time t."""
    size, at_once = adjacency.shape[0], max(1, WALKERS_AT_ONCE // walks)
    graph = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)
    cumulative = np.r_[0.0, adjacency.data.cumsum()]

    def counts(first: int) -> Matrix:
        origins = np.arange(first, min(first + at_once, size))
        places = np.repeat(origins, walks)
        _walk(*graph, cumulative, places, t, np.random.default_rng([seed, first]))
        cells, numbers = np.unique(places + size * np.repeat(origins - first, walks), return_counts=True)
        return sparse.csr_array((numbers.astype(float), np.divmod(cells, size)), shape=(len(origins), size))

    return sparse.vstack(threads.map(counts, range(0, size, at_once)), format="csr")
