"""The graphical lasso, by ADMM (Boyd and others 2011, Found. Trends Mach. Learn. 3).

scikit-learn's solver gives up on nearly collinear variables, and cannot be stopped midway.
"""

import numpy as np

from spinflow.arrays import Floats
from spinflow.progress import Progress

TOLERANCE = 1e-4
MAX_ITERATIONS = 500


def sparse_precisions(correlations: Floats, alpha: float, progress: Progress) -> tuple[Floats, bool]:
    """For each S in a stack, minimise tr(S P) - log det P + alpha * (the l1 norm of P off its diagonal).

    Returns the stack of P, and whether all of them converged.
    """
    count, size, _ = correlations.shape
    found, rows = np.tile(np.eye(size), (count, 1, 1)), np.arange(count)
    dual, rho, penalties = np.zeros(found.shape), np.full((count, 1, 1), alpha), alpha * (1 - np.eye(size))
    for _ in range(MAX_ITERATIONS):
        progress(1.0)
        previous = found[rows]
        values, vectors = np.linalg.eigh(rho * previous - dual - correlations[rows])
        values = values[:, None, :]
        half = vectors * np.sqrt((values + np.sqrt(values**2 + 4 * rho)) / (2 * rho))
        precision = half @ half.mT
        pushed = 1.6 * precision - 0.6 * previous + dual / rho  # over-relaxed
        dual = np.clip(rho * pushed, -penalties, penalties)
        found[rows] = shrunk = np.where(np.abs(dual) < penalties, 0.0, pushed - dual / rho)
        apart, moved = _largest(precision - shrunk), rho * _largest(shrunk - previous)
        rho = rho * np.where(apart > 10 * moved, 2.0, np.where(moved > 10 * apart, 0.5, 1.0))
        left = np.maximum(apart, moved).ravel() >= TOLERANCE
        rows, dual, rho = rows[left], dual[left], rho[left]
        if not len(rows):
            break
    return found, not len(rows)


def _largest(stack: Floats) -> Floats:
    return np.asarray(np.abs(stack).max(axis=(1, 2), keepdims=True))
