"""Rows of data as the solver sees them: imputed, standardised, and laid out variable by variable."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from spinflow.arrays import Floats, Ints
from spinflow.heatflow import products
from spinflow.heatflow.gram import Gram
from spinflow.heatflow.losses import Loss
from spinflow.matrices import Matrix, row_squares

CONSTANT_BELOW = 1e-12  # a spread this small, relative to the mean, is rounding
FEW = 16  # vectors, past which BLAS multiplies faster than one plain pass
MAX_COMPRESSED = 2000  # variables
MAX_NARROW = 512  # variables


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
    gram: Gram | None = None
    """Under a quadratic loss, where `compact` found it worth having."""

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

    @property
    def narrow(self) -> bool:
        """Whether a Gram matrix of all the variables beats choosing among them."""
        return bool(self.columns.shape[0] <= min(len(self.y), MAX_NARROW))

    def compact(self, loss: Loss) -> "Design":
        """The cheapest design at hand that has the same loss for every beta and gamma."""
        if not loss.quadratic or self.gram is not None:
            return self
        size, n_rows = self.columns.shape
        tall = n_rows >= 4 * (size + len(self.free)) and size <= MAX_COMPRESSED
        if not (tall or self.narrow):
            return self
        gram = Gram.of(self.columns, self.free, self.y, self.weights)
        if not tall:
            return replace(self, gram=gram)
        columns, free, y = gram.square_root()
        return Design(columns, free, y, np.full(len(y), 1 / len(y)), gram)


def independent_rows(free: Floats, weights: Floats) -> Floats:
    """B such that the rows of B @ free are orthonormal under the weights, and span those of `free`."""
    if not len(free):
        return np.zeros((0, 0))
    lengths = np.sqrt(row_squares(free, weights))  # so that no row looks negligible for its units alone
    scales = 1 / np.where(lengths > 0, lengths, 1.0)
    left, singular, _ = linalg.svd(scales[:, None] * free * np.sqrt(weights), full_matrices=False)
    kept = singular > 1e-9 * singular[0]
    return np.asarray((left[:, kept] / singular[kept]).T * scales)
