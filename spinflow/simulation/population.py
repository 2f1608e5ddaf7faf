"""The conditions of the l1 theory for a known Ising model, with no data."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from spinflow.arrays import Floats, Spins
from spinflow.ising.diagnostics import diagnose_nodes, largest_eigenvalue
from spinflow.ising.regressions import Regressions
from spinflow.ising.sample import Sample
from spinflow.progress import Progress, part, silent
from spinflow.simulation.ising import Mixing, sample_ising

ENUMERATED_NODES = 16
BATCHES = 10  # of draws, whose spread gives the standard errors


class Conditions(NamedTuple):
    """NaN stands for a figure that is not defined."""

    c_min: Floats
    incoherence: Floats
    graph: Floats
    """The smallest c_min, D_max, the largest incoherence and the median incoherence."""


@dataclass(frozen=True)
class Population:
    conditions: Conditions
    standard_errors: Conditions | None = None
    mixing: Mixing | None = None


def enumerate_states(couplings: sparse.csr_array, fields: Floats) -> tuple[Spins, Floats]:
    """Every state of a small model, and its probability."""
    size = len(fields)
    states = 2.0 * (np.arange(2**size)[:, None] >> np.arange(size) & 1) - 1
    return states.astype(np.int8), softmax(np.einsum("ij,ij->i", states, states @ couplings / 2 + fields))


def exact(couplings: sparse.csr_array, fields: Floats, progress: Progress = silent) -> Population:
    return Population(_conditions(*enumerate_states(couplings, fields), couplings, fields, progress))


def monte_carlo(
    couplings: sparse.csr_array, fields: Floats, n_draws: int, seed: int, progress: Progress = silent
) -> Population:
    sample = sample_ising(couplings, fields, n_draws, seed, part(progress, 0, 0.6))
    pooled = _conditions(sample.spins, None, couplings, fields, part(progress, 0.6, 0.8))
    progress = part(progress, 0.8, 1)
    batches = [
        _conditions(rows, None, couplings, fields, part(progress, index / BATCHES, (index + 1) / BATCHES))
        for index, rows in enumerate(np.array_split(sample.spins, BATCHES))
    ]
    errors = (np.std(figures, axis=0, ddof=1) / np.sqrt(BATCHES) for figures in zip(*batches, strict=True))
    return Population(pooled, Conditions(*errors), sample.mixing)


def _conditions(
    spins: Spins, weights: Floats | None, couplings: sparse.csr_array, fields: Floats, progress: Progress
) -> Conditions:
    # Without fields the model is symmetric, and removing a field from Q would change nothing but add noise.
    sample = Sample.of(spins, weights, fields=bool(fields.any()), progress=part(progress, 0, 0.2))
    true = Regressions.of(couplings.indptr, couplings.indices, couplings.data, fields)
    nodes = diagnose_nodes(sample, true, progress=part(progress, 0.2, 1))
    connected = true.degrees > 0
    c_min = np.where(connected, np.nan_to_num(nodes.c_min), np.nan)
    incoherence = np.where(connected, nodes.incoherence, 0)
    worst = c_min[connected].min() if connected.any() else np.nan
    median = np.median(np.nan_to_num(incoherence[connected], nan=np.inf)) if connected.any() else 0
    d_max = largest_eigenvalue(replace(sample, included=np.ones(sample.p, np.bool_)))
    graph = np.array([worst, d_max, incoherence.max(), median])
    return Conditions(c_min, incoherence, np.where(np.isfinite(graph), graph, np.nan))
