"""The solvers of Ghosh and Mukherjee (arXiv 2201.08326): subgradient and stochastic block coordinate descent.

They stop on the same certificate as the default solver, but seldom get it below 1e-3.
"""

from dataclasses import replace

import numpy as np

from spinflow.arrays import Floats
from spinflow.heatflow.certificate import Accuracy, certify
from spinflow.heatflow.design import Design
from spinflow.heatflow.losses import Loss
from spinflow.heatflow.penalty import Penalty
from spinflow.heatflow.points import Points, null_point
from spinflow.heatflow.solver import Solution, solutions
from spinflow.matrices import Matrix
from spinflow.progress import Progress

PASSES = 3000  # over all the variables
CERTIFY_EVERY = 50  # passes
STEADY_PASSES = 10  # after about this many, the step shrinks as 1 / sqrt(passes)
N_BLOCKS = {"subgradient": 1, "block_coordinate": 4}


def solve_first_order(
    design: Design,
    loss: Loss,
    penalty: Penalty,
    lambda_: float,
    method: str,
    accuracy: Accuracy,
    seed: int,
    progress: Progress,
) -> Solution:
    """Step along a subgradient: in all variables at once, or in one random block of them after another."""
    rng = np.random.default_rng(seed)
    columns, free, y, weights = design.columns, design.free, design.y, design.weights
    start = null_point(design, loss)
    beta, gamma, predictor = start.beta[0], start.gamma[0], start.predictor[0]
    parts = np.array_split(rng.permutation(len(beta)), min(N_BLOCKS[method], len(beta)))
    blocks = [(part, block := columns[part], _spectral_norm(block, weights, rng)) for part in parts]
    best, gap = None, np.inf
    for passes in range(PASSES + 1):
        progress(passes / PASSES)
        if passes % CERTIFY_EVERY == 0:
            barrier = 0.1 * gap / (lambda_ * len(beta)) if passes else start.barrier[0]
            point = Points.at(lambda_, beta[penalty.order], gamma, predictor, barrier)
            proof = certify(design, loss, penalty, point)
            [found], gap = solutions(penalty, point, proof, accuracy), proof.gap[0]
            found = replace(found, iterations=passes)
            best = found if best is None or found.objective < best.objective else best
            if found.converged:
                return found
        for index in rng.integers(len(blocks), size=len(blocks)):
            part, block, norm = blocks[index]
            losses, residual, curvature = loss.terms(y, predictor)
            bend = max(curvature.max(), np.abs(residual).max() ** 2 / (2 * losses.max()))
            rate = 1 / (bend * np.sqrt(1 + passes / STEADY_PASSES))
            subgradient = lambda_ * penalty.weights(beta)[1][part] * beta[part] - block @ (residual * weights)
            step, free_step = -rate / norm * subgradient, 0.5 * rate * free @ (residual * weights)
            beta[part] += step
            gamma, predictor = gamma + free_step, predictor + step @ block + free_step @ free
    assert best is not None
    return replace(best, iterations=PASSES)


def _spectral_norm(block: Matrix, weights: Floats, rng: np.random.Generator) -> float:
    """The largest eigenvalue of the block's weighted Gram matrix, by power iteration."""
    vector, norm = rng.standard_normal(block.shape[0]), 1.0
    for _ in range(30):
        vector = block @ (weights * (vector @ block)) / norm
        norm = max(float(np.linalg.norm(vector)), 1e-100)
    return norm
