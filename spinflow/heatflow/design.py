"""Rows of data as the solver sees them: imputed, standardised, and laid out variable by variable."""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import linalg, sparse

from spinflow.arrays import Floats, Ints
from spinflow.heatflow import products
from spinflow.heatflow.losses import Loss
from spinflow.matrices import Matrix, dense, row_squares

CONSTANT_BELOW = 1e-12  # a spread this small, relative to the mean, is rounding
FEW = 16  # vectors, past which BLAS multiplies faster than one plain pass
MAX_COMPRESSED = 2000  # variables
MAX_NARROW = 512  # variables
GRAM_ROWS = 2048  # that are scaled at once


def filled(x: Matrix, fill: Floats) -> Matrix:
    """A copy of rows by variables in which each variable's `fill` stands for its missing cells."""
    columns = _columns(x, np.arange(x.shape[0]))
    _impute(columns, fill)
    return columns.T


@dataclass(frozen=True)
class Scaling:
    """The map x -> (x - centre) * factor, after `fill` has replaced missing cells. Constants get factor 0."""

    fill: Floats
    centre: Floats
    factor: Floats
    spread: Floats
    """Each variable's standard deviation, before the map."""

    def apply(self, x: Matrix, rows: Ints) -> Matrix:
        """These rows, transformed, as variables by rows."""
        columns = _columns(x, rows)
        _impute(columns, self.fill)
        if sparse.issparse(columns):
            columns.data *= np.repeat(self.factor, np.diff(columns.indptr))
        else:
            columns -= self.centre[:, None]
            columns *= self.factor[:, None]
        return columns

    @classmethod
    def learn(
        cls, x: Matrix, rows: Ints, weights: Floats, standardize: bool, centre: bool
    ) -> tuple[Self, Matrix]:
        """Learn from these rows alone, whose weights sum to 1, and transform them.

        The spread is the standard deviation, or without `centre` the root mean square. Sparse columns are
        never shifted: the intercept takes up their means.
        """
        columns = _columns(x, rows)
        mean = columns @ weights
        if np.isnan(mean).any():
            missing = columns.copy() if sparse.issparse(columns) else np.isnan(columns)
            if sparse.issparse(columns):
                missing.data = np.isnan(missing.data).astype(float)
            _impute(columns, np.zeros(len(mean)))
            mean = columns @ weights / np.maximum(1 - missing @ weights, 1e-12)
            columns = _columns(x, rows)
            _impute(columns, mean)
        shift = mean if centre else np.zeros(len(mean))
        if sparse.issparse(columns):
            variance = row_squares(columns, weights) - shift**2
            varies, shift = variance > CONSTANT_BELOW * shift**2, np.zeros(len(mean))
        else:
            columns -= shift[:, None]
            variance = row_squares(columns, weights)
            varies = variance > (CONSTANT_BELOW * shift) ** 2
        factor = varies / np.sqrt(np.where(varies & standardize, variance, 1.0))
        if sparse.issparse(columns):
            columns.data *= np.repeat(factor, np.diff(columns.indptr))
        else:
            columns *= factor[:, None]
        return cls(mean, shift, factor, np.sqrt(varies * np.abs(variance))), columns


def _columns(x: Matrix, rows: Ints) -> Matrix:
    if sparse.issparse(x):
        return sparse.csr_array(x[rows].T, dtype=np.float64)
    return x.T.take(rows, axis=1)


def _impute(columns: Matrix, fill: Floats) -> None:
    if sparse.issparse(columns):
        np.copyto(columns.data, np.repeat(fill, np.diff(columns.indptr)), where=np.isnan(columns.data))
    else:
        np.copyto(columns, fill[:, None], where=np.isnan(columns))


@dataclass(frozen=True, eq=False)
class Design:
    """The data of one problem. The linear predictor is beta @ columns + gamma @ free."""

    columns: Matrix
    """Penalised variables by rows: C-ordered or CSR."""
    free: Floats
    """Independent unpenalised variables by rows, the intercept among them."""
    y: Floats
    weights: Floats
    """Positive, and summing to 1."""

    def predictor(self, beta: Floats, gamma: Floats) -> Floats:
        """The linear predictor of one solution, or of one in each row."""
        return np.asarray(beta @ self.columns + gamma @ self.free)

    def correlate(self, chosen: Ints, vectors: Floats) -> Floats:
        """vectors @ columns[chosen].T."""
        if sparse.issparse(self.columns) or len(vectors) > FEW:
            return np.ascontiguousarray((self.columns @ vectors.T)[chosen].T)
        return products.correlate_each(self.columns, chosen, np.ascontiguousarray(vectors))

    @cached_property
    def for_kernels(self) -> products.Columns:
        return products.Columns.of(self.columns)

    def compact(self, loss: Loss) -> "Design":
        """The smallest design at hand that has the same loss for every beta and gamma."""
        return (loss.quadratic and self._square) or self

    @property
    def narrow(self) -> bool:
        """Whether a Gram matrix of all the variables beats choosing among them."""
        return bool(self.columns.shape[0] <= min(len(self.y), MAX_NARROW))

    @cached_property
    def baseline(self) -> Floats:
        """The least-squares gamma at beta = 0."""
        weighted = self.free * self.weights
        return np.linalg.solve(weighted @ self.free.T, weighted @ self.y).astype(float)

    @cached_property
    def gram(self) -> Floats:
        """The weighted products of the columns, the unpenalised variables, and y.

        The `baseline` fit is taken from y, or a large mean would swamp the rest.
        """
        others = np.vstack([self.free, self.y - self.baseline @ self.free])
        return weighted_gram(self.columns, others, self.weights)

    @cached_property
    def partial_gram(self) -> Floats:
        """That of the columns alone, with the unpenalised variables projected out."""
        own, free = slice(self.columns.shape[0]), slice(self.columns.shape[0], -1)
        along = self.gram[free, own]
        return np.asarray(self.gram[own, own] - along.T @ np.linalg.solve(self.gram[free, free], along))

    @cached_property
    def _square(self) -> "Design | None":
        """For a tall design, a square one with the same sums of squares."""
        size, n_rows = self.columns.shape
        if n_rows < 4 * (size + len(self.free)) or size > MAX_COMPRESSED:
            return None
        gram = self.gram
        scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram / scale / scale[:, None], lower=True)
        square = np.empty((len(gram), rank))
        square[pivots - 1] = np.tril(factor)[:, :rank]
        square *= scale[:, None] * np.sqrt(rank)
        y = square[-1] + self.baseline @ square[size:-1]
        return Design(square[:size], square[size:-1], y, np.full(rank, 1 / rank))


def weighted_gram(columns: Matrix, others: Floats, weights: Floats) -> Floats:
    """The weighted products of the rows of `columns`, and then of `others`, with each other."""
    root = np.sqrt(weights)
    if sparse.issparse(columns):
        scaled = sparse.vstack([columns, others]) * root
        return dense(scaled @ scaled.T)

    def product(start: int) -> Floats:
        rows = slice(start, start + GRAM_ROWS)
        scaled = np.concatenate([columns[:, rows], others[:, rows]])
        scaled *= root[rows]
        return np.asarray(scaled @ scaled.T)

    return reduce(operator.iadd, map(product, range(0, len(root), GRAM_ROWS)))


def independent_rows(free: Floats, weights: Floats) -> Floats:
    """B such that the rows of B @ free are orthonormal under the weights, and span those of `free`."""
    if not len(free):
        return np.zeros((0, 0))
    lengths = np.sqrt(row_squares(free, weights))  # so that no row looks negligible for its units alone
    scales = 1 / np.where(lengths > 0, lengths, 1.0)
    left, singular, _ = linalg.svd(scales[:, None] * free * np.sqrt(weights), full_matrices=False)
    kept = singular > 1e-9 * singular[0]
    return np.asarray((left[:, kept] / singular[kept]).T * scales)
