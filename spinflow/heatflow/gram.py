"""Sums of products over the rows, which are all that a quadratic loss needs of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from spinflow import threads
from spinflow.arrays import Floats, Ints
from spinflow.matrices import Matrix, dense

FEWEST_ROWS = 2048  # in one piece of the sum
MOST_PIECES = 8


def weighted_gram(columns: Matrix, others: Floats, weights: Floats) -> Floats:
    """The weighted products of the rows of `columns`, and then of `others`, with each other."""
    root = np.sqrt(weights)
    if sparse.issparse(columns):
        scaled = sparse.vstack([columns, others]) * root
        return dense(scaled @ scaled.T)

    at_once = max(FEWEST_ROWS, -(-len(root) // MOST_PIECES))

    def product(start: int) -> Floats:
        rows = slice(start, start + at_once)
        scaled = np.concatenate([columns[:, rows], others[:, rows]])
        scaled *= root[rows]
        return np.asarray(scaled @ scaled.T)

    first, *rest = threads.map(product, range(0, len(root), at_once))
    return sum(rest, first)


@dataclass(frozen=True)
class Gram:
    """The weighted `products` of the penalised variables, the unpenalised ones, and y."""

    products: Floats
    baseline: Floats
    """The least-squares gamma at beta = 0. Its fit is taken from y, or a large mean would swamp the rest."""
    partial: Floats
    """The products of the penalised variables, with the unpenalised ones projected out."""

    @classmethod
    def of(cls, columns: Matrix, free: Floats, y: Floats, weights: Floats) -> Self:
        baseline = np.linalg.solve((free * weights) @ free.T, free @ (weights * y)).astype(float)
        products = weighted_gram(columns, np.vstack([free, y - baseline @ free]), weights)
        own, others = slice(columns.shape[0]), slice(columns.shape[0], -1)
        along = products[others, own]
        partial = products[own, own] - along.T @ np.linalg.solve(products[others, others], along)
        return cls(products, baseline, partial)

    def normal_equations(self, kept: Ints) -> tuple[Floats, Floats]:
        """Both sides, for the `kept` variables' beta followed by gamma less the baseline."""
        chosen = np.concatenate([kept, np.arange(len(self.partial), len(self.products) - 1)])
        rows = self.products[chosen]
        return rows.take(chosen, axis=1), rows[:, -1]

    def square_root(self) -> tuple[Floats, Floats, Floats]:
        """Penalised variables, unpenalised ones and y with these products, on few rows of equal weight."""
        size, scale = len(self.partial), np.sqrt(np.maximum(self.products.diagonal(), 1e-300))
        factor, pivots, rank, _ = linalg.lapack.dpstrf(self.products / scale / scale[:, None], lower=True)
        root = np.empty((len(scale), rank))
        root[pivots - 1] = np.tril(factor)[:, :rank]
        root *= scale[:, None] * np.sqrt(rank)
        return root[:size], root[size:-1], root[-1] + self.baseline @ root[size:-1]
