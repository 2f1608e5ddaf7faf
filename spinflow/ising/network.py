"""A fitted Ising network: each node's regression, and the edges that they add up to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spinflow.arrays import Array, Bools, Floats, Ints
from spinflow.ising.lasso import NodeFits
from spinflow.ising.refit import Search
from spinflow.ising.regressions import Regressions
from spinflow.ising.sample import Sample
from spinflow.ising.settings import Settings


class Edges(NamedTuple):
    """Each pair once, with source < target, in order."""

    sources: Ints
    targets: Ints
    weights: Floats  # the mean of the two ends' coefficients
    opposed: Bools  # whether the two ends disagree on the sign


@dataclass(frozen=True)
class Network:
    sample: Sample
    settings: Settings
    fits: Regressions  # one for each node
    lasso: NodeFits  # the l1 fits of `sample.nodes`; under refit, the start of the search
    search: Search | None = None  # under refit

    @property
    def fields(self) -> Floats:
        return self.fits.fields

    @property
    def converged(self) -> Bools:
        return self.fits.converged

    @cached_property
    def coefficients(self) -> sparse.csr_array:
        """Row r is node r's own regression."""
        fits, p = self.fits, self.sample.p
        return sparse.csr_array((fits.theta, fits.neighbours, fits.starts), shape=(p, p))

    @property
    def threshold(self) -> float | None:
        """Under refit, the evidence that an edge needs."""
        return None if self.search is None else self.search.threshold

    @cached_property
    def lambdas(self) -> Floats:
        """Each node's penalty; NaN under refit and for variables that were left out."""
        lambdas = np.full(self.sample.p, np.nan)
        if self.search is None:
            lambdas[self.lasso.nodes] = self.lasso.lambdas
        return lambdas

    @cached_property
    def edges(self) -> Edges:
        """The pairs that the rule keeps."""
        pairs, ends, pair_of = self._pairs
        theta = self.fits.theta
        weights = np.bincount(pair_of, theta, len(pairs)) / 2
        opposed = (ends == 2) & (np.bincount(pair_of, theta > 0, len(pairs)) == 1)
        kept = (weights != 0) & ((ends == 2) | (self.settings.rule == "or"))
        sources, targets = np.divmod(pairs[kept], self.sample.p)
        return Edges(sources, targets, weights[kept], opposed[kept])

    @cached_property
    def standard_errors(self) -> Floats | None:
        """Under refit, the mean of each edge's two standard errors, which bounds that of its weight."""
        if self.search is None:
            return None
        pairs, _, pair_of = self._pairs
        sources, targets = self.edges.sources, self.edges.targets
        errors = np.bincount(pair_of, np.sqrt(self.fits.variances), len(pairs)) / 2
        kept = np.searchsorted(pairs, sources * self.sample.p + targets)
        return np.asarray(errors[kept] * np.sqrt(self.sample.variance_inflation(sources, targets)))

    @cached_property
    def couplings(self) -> sparse.csr_array:
        """The edges' weights as a symmetric p x p matrix."""
        rows, columns, weights = self.arcs
        return sparse.csr_array((weights, (rows, columns)), shape=(self.sample.p, self.sample.p))

    @cached_property
    def arcs(self) -> tuple[Ints, Ints, Floats]:
        """Each edge from both of its ends: the one end, the other, and the weight."""
        sources, targets, weights, _ = self.edges
        return (
            np.concatenate([sources, targets]),
            np.concatenate([targets, sources]),
            np.concatenate([weights, weights]),
        )

    @cached_property
    def joint_fields(self) -> Floats:
        """Fields that go with `couplings`: each node's own, moved to offset the change in its coefficients.

        To first order the offset is the neighbour's mean over the rows where the node is uncertain.
        """
        if not self.sample.fields:
            return self.fields
        gram, means, fits = self.sample.gram, self.sample.means, self.fits

        def offsets(rows: Ints, columns: Ints, theta: Floats) -> Array:
            uncertain = means[columns] - 2 * means[rows] * gram[rows, columns] / gram[rows, rows]
            return np.bincount(rows, theta * uncertain.clip(-1, 1), self.sample.p)

        return self.fields + offsets(fits.owners, fits.neighbours, fits.theta) - offsets(*self.arcs)

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints, Ints]:
        """The pairs that either end chose, how many ends did, and the pair of each coefficient."""
        p, rows, columns = self.sample.p, self.fits.owners, self.fits.neighbours
        keys = np.minimum(rows, columns) * p + np.maximum(rows, columns)
        pairs, pair_of, ends = np.unique(keys, return_inverse=True, return_counts=True)
        return pairs, ends, pair_of
