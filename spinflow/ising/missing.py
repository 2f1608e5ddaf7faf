"""Missing cells, by stochastic EM: draw them from the present model, refit, and repeat.

Nielsen, "The stochastic EM algorithm: estimation and asymptotic results" (2000).
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from spinflow import threads
from spinflow.arrays import Bools, Floats, Ints, Spins
from spinflow.ising.fitted_graph import RIDGE
from spinflow.ising.network import Network
from spinflow.ising.rows import distinct_rows, upright_signs
from spinflow.ising.sample import inflation_at
from spinflow.jit import kernel
from spinflow.progress import Progress

ROUNDS = 8
SWEEPS = 5  # Gibbs passes over the missing cells in each round
EXTRA_CELLS = 50_000_000  # the most that copies of counted rows may add
SCARCE = 0.5  # a pair observed together in less than this share of its rows needs a start of its own...
CLEAR = 10.0  # ...which it gets if its score statistic is this large
CELLS_AT_ONCE = 20_000  # missing ones, for one thread
CHUNK = 4096  # rows


@kernel("void(int8[:, ::1], int64[::1], int64[::1], int64[::1], float64[::1], float64[::1], float64[::1])")
def _sweep(
    spins: Spins,
    cells: Ints,
    starts: Ints,
    neighbours: Ints,
    couplings: Floats,
    fields: Floats,
    draws: Floats,
) -> None:
    """Redraw each of the flat `cells` given the rest of its row."""
    for index, cell in enumerate(cells):
        row, node = divmod(cell, spins.shape[1])
        local = fields[node]
        for entry in range(starts[node], starts[node + 1]):
            local += couplings[entry] * spins[row, neighbours[entry]]
        spins[row, node] = 1 if draws[index] * (1 + math.exp(-2 * local)) < 1 else -1


def _sweep_block(spins: Spins, model: tuple[Ints, Ints, Floats, Floats], block: tuple[Ints, Floats]) -> None:
    _sweep(spins, block[0], *model, block[1])


def unfold(spins: Spins, weights: Floats, folds: Ints | None) -> tuple[Ints, Floats]:
    """Rows in a fixed order, with a copy of an incomplete row for each unit of its weight, and their weights.

    Each copy gets its own draws, so a count gives the result of repeated rows.
    """
    cells = spins * upright_signs(spins, weights)
    cells = cells if folds is None else np.column_stack([cells, folds.astype(np.int8)])
    examples, weights = distinct_rows(cells, weights)
    incomplete = (spins == 0).any(axis=1)[examples]
    unit = max(1.0, weights[incomplete].sum() / (len(examples) + EXTRA_CELLS / spins.shape[1]))
    copies = np.where(incomplete, np.ceil(weights / unit), weights > 0).astype(np.int64)
    return np.repeat(examples, copies), np.repeat(weights / np.maximum(copies, 1), copies)


def impute(
    spins: Spins, weights: Floats, estimate: Callable[[Spins], Network], seed: int, progress: Progress
) -> Spins:
    """Fill the cells that are zero. `estimate` fits a network to filled rows."""
    random, signs = np.random.default_rng(seed), upright_signs(spins, weights)
    filled, observed = spins * signs, spins != 0
    cells, seen = np.flatnonzero(~observed), np.einsum("i,ij->j", weights, observed)
    means = np.einsum("i,ij->j", weights, filled) / np.where(seen > 0, seen, 1)
    filled.flat[cells] = np.where(random.uniform(-1, 1, len(cells)) < means[cells % len(means)], 1, -1)
    # Blocks of whole rows, which do not depend on each other.
    ends = cells.searchsorted(cells[CELLS_AT_ONCE::CELLS_AT_ONCE] // len(means) * len(means))
    blocks = np.split(cells, ends)
    for round_ in range(ROUNDS):
        network = estimate(filled)
        couplings, fields = network.couplings, network.joint_fields
        if round_ == 1:
            couplings, fields = _with_scarce_pairs(network, filled, observed, weights)
        graph = couplings.indptr.astype(np.int64), couplings.indices.astype(np.int64), couplings.data
        for _ in range(SWEEPS):
            draws = np.split(random.random(len(cells)), ends)
            threads.map(partial(_sweep_block, filled, (*graph, fields)), [*zip(blocks, draws, strict=True)])
        progress((round_ + 1) / ROUNDS)
    return np.asarray(filled * signs)


def _with_scarce_pairs(
    network: Network, filled: Spins, observed: Bools, weights: Floats
) -> tuple[sparse.csr_array, Floats]:
    """The network's couplings and fields, with pairs that are seldom seen together estimated afresh.

    A round of EM closes only a pair's observed share of the gap to its estimate, so such edges would never
    grow out of the first, independent draws. Their residuals' association where both were seen starts them.
    """
    sample = network.sample
    scarce = (sample.packed.inflation > inflation_at(SCARCE)) & sample.included
    nodes = np.flatnonzero(scarce.any(axis=1) & sample.included)
    if not len(nodes):
        return network.couplings, network.joint_fields

    def changed_to(couplings: sparse.csr_array) -> tuple[sparse.csr_array, Floats]:
        return couplings, network.joint_fields + (network.couplings - couplings) @ sample.packed.centres

    others, fields = changed_to(sparse.csr_array(network.couplings.multiply(~scarce)))
    scores, information = np.zeros((2, len(nodes), len(nodes)), np.float32)
    for first in range(0, len(filled), CHUNK):
        rows = slice(first, first + CHUNK)
        expected = np.tanh(filled[rows] @ others[:, nodes] + fields[nodes])
        counted = observed[rows][:, nodes] * np.sqrt(weights[rows, None])
        residuals, variances = counted * (filled[rows][:, nodes] - expected), counted * (1 - expected**2)
        scores += residuals.T @ residuals
        information += variances.T @ variances
    sources, targets = np.nonzero(scarce[np.ix_(nodes, nodes)] & (scores**2 > CLEAR * (information + RIDGE)))
    theta = np.arctanh(
        np.clip(scores[sources, targets] / information[sources, targets], -0.9, 0.9), dtype=float
    )
    return changed_to(
        others + sparse.csr_array((theta, (nodes[sources], nodes[targets])), shape=others.shape)
    )
