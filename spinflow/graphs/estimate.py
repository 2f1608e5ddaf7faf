"""Graphs on the variables, estimated from their values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from spinflow import limits, threads
from spinflow.arrays import Floats, Ints
from spinflow.errors import LimitError
from spinflow.graphs.glasso import sparse_precisions
from spinflow.matrices import dense, row_squares
from spinflow.progress import Progress, silent

FALSE_EDGE_CHANCE = 0.05  # that independent variables get any edge at all
MAX_DEGREE = 10  # strongest edges that each variable nominates
CELLS_AT_ONCE = 4_000_000  # of the correlation matrix
MAX_GLASSO_NODES = 2000  # in one component: each iteration is an eigendecomposition


def significant_correlation(n_variables: int, n_samples: float) -> float:
    """The size that, by Fisher's z and Bonferroni, no correlation of independent variables should reach."""
    pairs = max(n_variables * (n_variables - 1) / 2, 1)
    return float(np.tanh(-ndtri(FALSE_EDGE_CHANCE / pairs / 2) / np.sqrt(max(n_samples - 3, 1))))


class _Correlations:
    """Weighted correlations of variables by rows, dense or sparse, in parts. A constant's are zero."""

    def __init__(self, columns: Any, weights: Floats) -> None:
        self.size, self._columns, self._weights = columns.shape[0], columns, weights
        self._means = columns @ weights
        squares = row_squares(columns, weights)
        variances = squares - self._means**2
        varies = variances > 1e-12 * squares
        self._scales = varies / np.sqrt(np.where(varies, variances, 1.0))

    def between(self, some: Ints, others: Ints | slice) -> Floats:
        products = (self._columns[some] * self._weights) @ self._columns[others].T
        block = dense(products)
        block -= np.outer(self._means[some], self._means[others])
        block *= self._scales[some, None]
        block *= self._scales[others]
        return np.asarray(block)

    def strongest(self, threshold: float, degree: int, progress: Progress) -> sparse.csr_array:
        """Row i holds the `degree` largest absolute correlations of variable i that reach the threshold."""
        at_once = max(1, CELLS_AT_ONCE // self.size)

        def rows(first: int) -> sparse.csr_array:
            some = np.arange(first, min(first + at_once, self.size))
            sizes = np.abs(self.between(some, slice(None)))
            sizes[some - first, some] = 0.0
            least = np.full(len(some), threshold)
            crowded = np.flatnonzero((sizes >= threshold).sum(axis=1) > degree)
            if len(crowded):  # ties all stay, so that the order of the columns does not matter
                least[crowded] = np.partition(sizes[crowded], -degree, axis=1)[:, -degree] - 1e-12
            kept = np.nonzero((sizes >= least[:, None]) & (sizes > 0))
            limits.require(len(kept[0]) * self.size // len(some) // 2, limits.MAX_GRAPH_EDGES, "edges")
            return sparse.csr_array((sizes[kept], kept), shape=sizes.shape)

        return sparse.vstack(threads.map(rows, range(0, self.size, at_once), progress), format="csr")


class Estimate(NamedTuple):
    adjacency: sparse.csr_array
    converged: bool = True


class Estimator(ABC):
    @abstractmethod
    def estimate(
        self, columns: Any, weights: Floats, n_samples: float, progress: Progress = silent
    ) -> Estimate:
        """The graph, from variables by rows and the rows' weights, which sum to 1."""


@dataclass(frozen=True)
class Correlation(Estimator):
    """Join each variable to those most correlated with it. An edge weighs the absolute correlation."""

    threshold: float | None = None
    max_degree: int | None = None

    def estimate(
        self, columns: Any, weights: Floats, n_samples: float, progress: Progress = silent
    ) -> Estimate:
        size, threshold = columns.shape[0], self.threshold
        degree = self.max_degree or (MAX_DEGREE if threshold is None else size)
        threshold = significant_correlation(size, n_samples) if threshold is None else threshold
        nominated = _Correlations(columns, weights).strongest(threshold, degree, progress)
        return Estimate(sparse.csr_array(nominated.maximum(nominated.T)))


@dataclass(frozen=True)
class Glasso(Estimator):
    """The graphical lasso on the correlation matrix. An edge weighs the absolute partial correlation."""

    alpha: float | None = None

    def estimate(
        self, columns: Any, weights: Floats, n_samples: float, progress: Progress = silent
    ) -> Estimate:
        size, correlations = columns.shape[0], _Correlations(columns, weights)
        alpha = significant_correlation(size, n_samples) if self.alpha is None else self.alpha
        # The solution's components are those of the correlations above alpha (Mazumder and Hastie 2012).
        labels = connected_components(correlations.strongest(alpha, size, progress), directed=False)[1]
        sizes = np.bincount(labels)
        if sizes.max() > MAX_GLASSO_NODES:
            raise LimitError(
                f"At alpha = {alpha:.3g}, {sizes.max():,} variables hang together, and the graphical lasso "
                f"takes {MAX_GLASSO_NODES:,}. Give a larger alpha, or use the correlation graph."
            )
        graph, converged = sparse.csr_array((size, size)), True
        order = np.argsort(labels, kind="stable")
        for width in np.unique(sizes[sizes > 1]):  # components of one size are solved as a stack
            members = order[sizes[labels[order]] == width].reshape(-1, width)
            for stack in np.array_split(members, -(-members.size * width // CELLS_AT_ONCE)):
                blocks = np.array([correlations.between(each, each) for each in stack])
                precisions, reached = sparse_precisions(blocks, alpha, progress)
                graph, converged = (
                    graph + _partial_correlations(precisions, stack, size),
                    converged and reached,
                )
        return Estimate(sparse.csr_array(graph + graph.T), converged)


def _partial_correlations(precisions: Floats, members: Ints, size: int) -> sparse.csr_array:
    """Their sizes above the diagonal, where `precisions[i]` is on the variables `members[i]`."""
    scale = precisions.diagonal(axis1=1, axis2=2) ** -0.5
    partial = np.triu(np.abs(precisions) * scale[:, None, :] * scale[:, :, None], 1)
    which, sources, targets = edges = np.nonzero(partial)
    return sparse.csr_array(
        (partial[edges], (members[which, sources], members[which, targets])), (size, size)
    )
