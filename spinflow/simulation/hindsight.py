"""What l1 selection could do for one who knew the true graph."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
from scipy import sparse

from spinflow.arrays import Bools, Floats, Ints
from spinflow.ising.diagnostics import diagnose_nodes
from spinflow.ising.fitting import fit_sample
from spinflow.ising.network import Network
from spinflow.ising.regressions import Regressions, fit_supports
from spinflow.ising.sample import Sample
from spinflow.ising.settings import Settings
from spinflow.progress import Progress, part, silent
from spinflow.simulation.recovery import Recovery

# The ladder of lambdas that is searched, in units of sqrt(log p / n).
FIRST_SCALE = 1.5
SMALLEST_SCALE = 0.3
STEP = 1.07


def witness(
    sample: Sample, truth: sparse.csr_array, lambdas: Floats, standardised: bool
) -> tuple[Floats, Bools]:
    """Solve each node's l1 problem on its true neighborhood alone.

    Returns the largest absolute dual variable outside it, and whether the signs inside it are the true ones.
    """
    solved = Regressions.of(truth.indptr, truth.indices, np.zeros(truth.nnz), sample.empty_fields)
    owners, l1 = solved.owners, np.zeros(truth.nnz)

    def find_penalties(nodes: Ints) -> None:
        entries = np.isin(owners, nodes)
        scales = sample.penalty_scales(nodes, standardised)
        l1[entries] = scales[nodes.searchsorted(owners[entries]), solved.neighbours[entries]]

    sample.map(find_penalties, sample.nodes)
    fit_supports(sample, solved, sample.nodes, l1 * lambdas[owners])
    margins = diagnose_nodes(sample, solved, lambdas, standardised=standardised).dual_margin
    wrong_signs = np.bincount(owners, np.sign(solved.theta) != np.sign(truth.data), sample.p)
    return np.nan_to_num(1 - margins), wrong_signs == 0


def best_lasso(
    sample: Sample, truth: sparse.csr_array, settings: Settings, progress: Progress = silent
) -> Network:
    """The l1 fit with the fewest wrong edges, over a ladder of lambdas that all nodes share.

    The search goes up until the missed edges alone are too many, and down until the false ones are.
    """
    fits: list[tuple[int, Network]] = []

    def attempt(step: int) -> tuple[Recovery, int]:
        scaled = replace(settings, selection="theory", lambda_scale=FIRST_SCALE * STEP**step)
        network = fit_sample(sample, scaled, part(progress, 0, 0))
        recovery = Recovery.of_edges(truth, *network.edges[:3])
        fits.append((recovery.disagreements, network))
        return recovery, min(wrong for wrong, _ in fits)

    for step in count():
        recovery, fewest = attempt(step)
        if len(recovery.missed) >= fewest:
            break
    for step in range(-1, round(math.log(SMALLEST_SCALE / FIRST_SCALE, STEP)), -1):
        if fewest == 0:
            break
        recovery, fewest = attempt(step)
        if len(recovery.false) >= fewest:
            break
    return min(fits, key=lambda fit: fit[0])[1]
