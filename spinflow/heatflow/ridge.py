"""The refit after a cut: a weighted ridge regression, by Newton's method."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.design import Design
from spinflow.heatflow.gram import weighted_gram
from spinflow.heatflow.losses import Loss
from spinflow.matrices import row_squares
from spinflow.progress import Progress

DIRECT_UP_TO = 400  # variables; more go to conjugate gradients
MAX_STEPS = 50
DAMPING = 1e-12  # of the mean curvature, which keeps the Hessian definite


def ridge_fit(
    design: Design, kept: Ints, loss: Loss, ridge: Floats, start: Floats, tolerance: float, progress: Progress
) -> tuple[Floats, bool]:
    """Minimise loss + sum(ridge * beta^2) / 2 over the `kept` variables' beta, followed by gamma.

    Returns the minimiser, and whether it got within about `tolerance` of the least value, as a share of it.
    """
    free, y, weights = design.free, design.y, design.weights
    size, ridge = len(kept), np.concatenate([ridge, np.zeros(len(free))])
    if design.gram is not None and size <= DIRECT_UP_TO:
        gram, pull = design.gram.normal_equations(kept)
        point = _solve(gram, ridge + DAMPING, pull)
        point[size:] += design.gram.baseline
        return point, True
    columns = design.columns[kept]

    def forward(vector: Floats) -> Floats:
        return np.asarray(vector[:size] @ columns + vector[size:] @ free)

    def backward(values: Floats) -> Floats:
        return np.concatenate([columns @ values, free @ values])

    def evaluate(point: Floats, predictor: Floats) -> tuple[float, Floats, Floats]:
        losses, residual, curvature = loss.terms(y, predictor) * weights
        return float(losses.sum() + 0.5 * ridge @ point**2), residual, curvature

    def newton_step(curvature: Floats, pull: Floats) -> Floats:
        diagonal = ridge + DAMPING * curvature.sum() + 1e-100
        if size <= DIRECT_UP_TO:
            return _solve(weighted_gram(columns, free, curvature), diagonal, pull)

        def times(vector: Floats) -> Floats:
            progress(0.0)
            return np.asarray(backward(curvature * forward(vector)) + diagonal * vector)

        squares = row_squares(columns, curvature)
        scale = sparse.diags_array(1 / (np.r_[squares, free**2 @ curvature] + diagonal))
        operator = LinearOperator(scale.shape, matvec=times, dtype=float)
        return np.asarray(cg(operator, pull, rtol=0.03, maxiter=200, M=scale)[0])

    point, predictor = start, forward(start)
    value, residual, curvature = evaluate(point, predictor)
    for _ in range(MAX_STEPS):
        progress(0.0)
        pull = backward(residual) - ridge * point
        step = newton_step(curvature, pull)
        gain, moved, share = step @ pull, forward(step), 1.0
        while not (trial := evaluate(point + share * step, predictor + share * moved))[0] <= value:
            if (share := share / 2) < 1e-9:
                break
        point, predictor, (value, residual, curvature) = (
            point + share * step,
            predictor + share * moved,
            trial,
        )
        # What is left after a step is about a hundredth of its gain, or nothing if the step was exact.
        if 0.01 * gain <= tolerance * value or (loss.quadratic and size <= DIRECT_UP_TO):
            return point, True
    return point, False


def _solve(gram: Floats, diagonal: Floats, pull: Floats) -> Floats:
    """Solve (gram + diag(diagonal)) x = pull, overwriting `gram`."""
    np.fill_diagonal(gram, (gram.diagonal() + diagonal) * (1 + 1e-13))
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, pull, check_finite=False))
