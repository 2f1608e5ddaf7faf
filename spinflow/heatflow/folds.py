"""Folds for cross-validation, as the weight that each one holds out of each row."""

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.errors import InputError
from spinflow.heatflow.inputs import Data, Settings
from spinflow.heatflow.losses import FAMILIES

MAX_OFFSETS = 2**16  # drawn; longer data reuses them


class Folds:
    """Observations are lined up, by class if stratified, and each run of `count` is dealt one to a fold.

    A row with a count is so many observations in a line, so counts and repeated rows get the same folds.
    """

    def __init__(self, data: Data, weights: Floats, settings: Settings) -> None:
        self.weights, self._time_order = weights, settings.time_order
        self._units = np.rint(weights).astype(np.int64) if data.counts else (weights > 0).astype(np.int64)
        self._total = int(self._units.sum())
        self._labels: Ints | None = None
        self.count = min(settings.folds, self._total)
        if data.folds is not None:
            distinct = np.unique(data.folds[weights > 0])
            self._labels, self.count = np.searchsorted(distinct, data.folds), len(distinct)
        stratified = FAMILIES[settings.family].stratified and not settings.time_order
        order = np.argsort(data.y, kind="stable") if stratified else np.arange(len(weights))
        self._ends = np.empty_like(self._units)
        self._ends[order] = self._units[order].cumsum()
        self._offsets = np.random.default_rng(settings.seed).integers(self.count, size=MAX_OFFSETS)
        if stratified and self._units @ data.y <= self.count:  # so few events must not share a fold
            last = (self._total - 1) // self.count % MAX_OFFSETS
            self._offsets[last] = self._offsets[last - 1]
        if self.count < 2:
            raise InputError("Cross-validation needs at least two folds.")
        if any(np.ptp(data.y[weights > self.held_out(fold)]) == 0 for fold in range(self.count)):
            raise InputError(
                "Without one of the folds the target has a single value, so it cannot be cross-validated. "
                "Use other folds or more rows, or give t and lambda and set threshold to false."
            )

    def held_out(self, fold: int) -> Floats:
        if self._labels is not None:
            return np.asarray(self.weights * (self._labels == fold))
        held = self._among_first(self._ends, fold) - self._among_first(self._ends - self._units, fold)
        return np.asarray(self.weights / np.maximum(self._units, 1) * held)

    def _among_first(self, number: Ints, fold: int) -> Ints:
        """How many of the first `number` observations the fold holds."""
        if self._time_order:
            return np.clip(number, fold * self._total // self.count, (fold + 1) * self._total // self.count)
        runs, rest = np.divmod(number, self.count)
        return np.asarray(runs + ((fold + self._offsets[runs % MAX_OFFSETS]) % self.count < rest))


def error_sums(errors: Floats, weights: Floats) -> Floats:
    """What folds add up: the held-out rows' weight, and their weighted errors and squared errors."""
    return np.stack(np.broadcast_arrays(weights.sum(), errors @ weights, errors**2 @ weights), axis=-1)


def mean_errors(sums: Floats, n_samples: float) -> tuple[Floats, Floats]:
    """The mean error and its standard error, from summed `error_sums`."""
    mean, square = sums[..., 1] / sums[..., 0], sums[..., 2] / sums[..., 0]
    return mean, np.sqrt(np.maximum(square - mean**2, 0) / n_samples)
