"""The data of one fit: packed bits, row weights, and the moments that every node shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import types
from numpy.typing import NDArray

from spinflow import threads
from spinflow.arrays import Array, Bools, Floats, Ints, Spins
from spinflow.ising.bits import LAYOUTS, Bits, Layouts, every_row, pack
from spinflow.ising.products import weighted_ones
from spinflow.jit import inner
from spinflow.progress import Progress, silent

Outcome = TypeVar("Outcome")

BATCH_WORK = 400_000  # about a few milliseconds: hides the cost of Python and of starting a thread
EVENLY = 4  # several batches come in multiples of this, so that no thread is left with the last alone
ROUNDING = 1e-9  # relative error of a sum of weights


class Packed(NamedTuple):
    """What the kernels read. Rows are in order of weight."""

    bits: Layouts
    usable: Bits  # by column: the rows that count for each node; empty when all do
    weights: Floats
    held_out: Floats  # each row's weight in the held-out loss; empty outside cross-validation
    fields: bool
    inflation: NDArray[np.float32]  # (p, p): see `variance_inflation`; empty if no cell was imputed
    # These two only guide the solver, so folds share those of the whole sample.
    centres: Floats  # each spin's mean with fields, zero without
    gram: NDArray[np.float32]  # second moments about the centres

    @property
    def by_column(self) -> Bits:
        return self.bits.by_column


_VECTOR, _SQUARE = types.float64[::1], types.float32[:, ::1]
PACKED = types.NamedTuple(
    [LAYOUTS, types.uint8[:, ::1], _VECTOR, _VECTOR, types.boolean, _SQUARE, _VECTOR, _SQUARE], Packed
)


@inner
def variance_inflation(data: Packed, source: int, target: int) -> float:
    """How much imputation widens the variance of a pair's weight; infinite if it was never seen together."""
    return float(data.inflation[source, target]) if len(data.inflation) else 1.0


@dataclass(frozen=True)
class Sample:
    packed: Packed
    sizes: Floats  # the weight of the rows that count for each node
    ones: Floats  # the weight of those in which it is +1
    means: Floats  # of each spin over all rows
    included: Bools  # the variables that vary enough to take part
    imputed: Bools  # the variables that had missing cells

    @classmethod
    def of(
        cls,
        spins: Spins,
        weights: Floats | None = None,
        *,
        fields: bool = True,
        observed: Bools | None = None,
        usable: Bools | None = None,
        too_rare: float = 0,
        progress: Progress = silent,
    ) -> Sample:
        """Pack complete rows of -1 and +1.

        `observed` is false where a cell was imputed, and `usable` where it must not count in its own node's
        loss. A variable whose rarer value has a weight of at most `too_rare` is left out.
        """
        n, p = spins.shape
        weights = np.ones(n) if weights is None else np.asarray(weights, np.float64)
        order = _weighed_rows(weights)
        weights, bits = weights[order], pack(spins, order)
        total, ones = weights.sum(), weighted_ones(bits, weights, every_row(len(order)))[0]
        shares = ones / total
        means = 2 * shares - 1
        gram = np.empty((p, p), np.float32)

        def fill_gram(nodes: Ints) -> None:
            both = weighted_ones(bits, weights, bits.by_column[nodes])
            covariances = (4 / total) * both - np.outer(4 * shares[nodes], shares)
            gram[nodes] = covariances if fields else covariances + np.outer(means[nodes], means)

        _map_batches(fill_gram, np.arange(p), len(order) // 2 + 4 * p, progress)
        inflation, imputed = np.empty((0, 0), np.float32), np.zeros(p, np.bool_)
        if observed is not None:
            inflation, imputed[:] = _inflation(pack(observed, order), weights), ~observed[order].all(axis=0)
        masks = _masks(usable, order)
        packed = Packed(bits, masks, weights, np.empty(0), fields, inflation, means * fields, gram)

        sizes = np.full(p, total)
        if usable is not None:
            sizes = np.einsum("i,ij->j", weights, usable[order])
            ones = np.einsum("i,ij->j", weights, (usable & (spins > 0))[order])
        included = np.minimum(ones, sizes - ones) > too_rare + ROUNDING * sizes
        return cls(packed, sizes, ones, means, included, imputed)

    @property
    def fields(self) -> bool:
        return self.packed.fields

    @property
    def p(self) -> int:
        return len(self.sizes)

    @property
    def gram(self) -> NDArray[np.float32]:
        """Covariances with fields, second moments without."""
        return self.packed.gram

    @cached_property
    def nodes(self) -> Ints:
        """The variables that take part."""
        return np.flatnonzero(self.included)

    def map(
        self, work: Callable[[Ints], Outcome], items: Ints, progress: Progress = silent, effort: int = 1
    ) -> list[Outcome]:
        """Apply `work` to batches of per-node items, on threads. An item costs `effort` single fits."""
        return _map_batches(work, items, effort * (len(self.packed.weights) + 4 * self.p), progress)

    @cached_property
    def spreads(self) -> Floats:
        """Each node's standard deviation over the rows that count for it."""
        shares = self.ones / np.maximum(self.sizes, ROUNDING)
        return np.sqrt(np.abs(4 * shares * (1 - shares)))

    @cached_property
    def empty_fields(self) -> Floats:
        """Each node's field when it has no neighbour. A constant gets half a row of each value."""
        if not self.fields:
            return np.zeros(self.p)
        zeros = np.maximum(self.sizes - self.ones, 0)
        padding = 0.5 * (np.minimum(self.ones, zeros) <= ROUNDING * self.sizes)
        return np.asarray(0.5 * np.log((self.ones + padding) / (zeros + padding)))

    def empty_gradients(self, nodes: Ints) -> Floats:
        """The gradient of each node's loss when it has no neighbour, (nodes, p)."""
        if len(self.packed.usable):
            sizes, ones = self.sizes[nodes, None], self.ones[nodes, None]
            on_usable = self._ones_in(self.packed.usable[nodes])
            on_own = self._ones_in(self.packed.usable[nodes] & self.packed.by_column[nodes])
            gradients = (2 * on_usable + 2 * ones - 4 * on_own) / sizes - 1
            if self.fields:
                gradients += (2 * ones / sizes - 1) * (2 * on_usable / sizes - 1)
        else:
            gradients = -self.gram[nodes].astype(np.float64)
        gradients[np.arange(len(nodes)), nodes] = 0
        return gradients

    def penalty_scales(self, nodes: Ints, standardise: bool) -> Floats:
        """What multiplies lambda for each coefficient, (nodes, p).

        Infinity holds a coefficient at zero. A node's own entry stands for its field.
        """
        means = self.means
        if len(self.packed.usable):
            means = 2 * self._ones_in(self.packed.usable[nodes]) / self.sizes[nodes, None] - 1
        variances = 1 - means**2
        scales = np.sqrt(np.abs(variances)) if standardise else 1.0
        block = np.empty((len(nodes), self.p))
        block[:] = np.where(self.included & (variances > ROUNDING), scales, np.inf)
        if len(self.packed.inflation):
            block[self.packed.inflation[nodes] == np.inf] = np.inf
        block[np.arange(len(nodes)), nodes] = 0 if self.fields else np.inf
        return block

    def variance_inflation(self, sources: Ints, targets: Ints) -> Array | float:
        """`variance_inflation` for many pairs."""
        return self.packed.inflation[sources, targets] if len(self.packed.inflation) else 1.0

    def fold(self, spins: Spins, training: Floats, held_out: Floats, usable: Bools | None) -> Packed:
        """This sample's rows, with their weights split for cross-validation."""
        order = _weighed_rows(training, held_out)
        return self.packed._replace(
            bits=pack(spins, order),
            usable=_masks(usable, order),
            weights=training[order],
            held_out=held_out[order],
        )

    def _ones_in(self, masks: Bits) -> Floats:
        return weighted_ones(self.packed.bits, self.packed.weights, masks)


def inflation_at(share: Any) -> Any:
    """The variance inflation of a pair that was seen together in this share s of its observed rows.

    The observed data have variance 1 / s. Each round of draws adds 1 - s, of which a share (1 - s)^2 lasts
    into the next.
    """
    with np.errstate(divide="ignore"):
        return (3 - 2 * share) / (share * (2 - share))


def _inflation(seen: Layouts, weights: Floats) -> NDArray[np.float32]:
    p = len(seen.by_column)
    own = weighted_ones(seen, weights, every_row(len(weights)))[0]

    def of(nodes: Ints) -> NDArray[np.float32]:
        both = weighted_ones(seen, weights, seen.by_column[nodes])
        return np.asarray(inflation_at(2 * both / (own[nodes, None] + own + 1e-300)), np.float32)

    return np.concatenate(_map_batches(of, np.arange(p), len(weights) + 4 * p, silent))


def _weighed_rows(weights: Floats, held_out: Floats | float = 0.0) -> Ints:
    """The rows that have any weight, lightest first."""
    order = np.argsort(weights, kind="stable")
    return order[(weights + held_out)[order] > 0]


def _masks(usable: Bools | None, order: Ints) -> Bits:
    return np.empty((0, 0), np.uint8) if usable is None else pack(usable, order).by_column


def _map_batches(
    work: Callable[[Ints], Outcome], items: Ints, cost: int, progress: Progress
) -> list[Outcome]:
    """Apply `work` to even batches of items, of which there is at least one."""
    count = len(items) * cost // BATCH_WORK + 1
    count = max(min(count + -count % EVENLY * (count > 1), len(items)), 1)
    batches = [
        items[index * len(items) // count : (index + 1) * len(items) // count] for index in range(count)
    ]
    return threads.map(work, batches, progress)
