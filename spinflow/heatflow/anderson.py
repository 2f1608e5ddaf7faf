"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011, SIAM J. Numer. Anal. 49)."""

from typing import NamedTuple

import numpy as np

from spinflow.arrays import Floats
from spinflow.jit import inner, kernel
from spinflow.loops import copy, dots, fill, subtract_rows

DEPTH = 10  # iterates remembered


class History(NamedTuple):
    """The latest outputs of the iteration, their steps (output - input) and the steps' inner products."""

    outputs: Floats
    steps: Floats
    products: Floats
    system: Floats


@kernel()
def new_history(width: int, measured: int) -> History:
    """For points of this width, whose first `measured` entries determine the rest."""
    products, system = np.empty((DEPTH, DEPTH)), np.empty((DEPTH + 1, DEPTH))
    return History(np.empty((DEPTH, width)), np.empty((DEPTH, measured)), products, system)


@inner
def remember(history: History, count: int, before: Floats, after: Floats) -> None:
    """Store the iteration's `count`-th step, from 0."""
    outputs, steps, products, _ = history
    slot = count % DEPTH
    step = steps[slot]
    copy(after, outputs[slot])
    for i in range(len(step)):
        step[i] = after[i] - before[i]
    dots(steps, step, products[slot, : min(count + 1, DEPTH)])
    for other in range(min(count + 1, DEPTH)):
        products[other, slot] = products[slot, other]


@inner
def extrapolate(history: History, count: int, point: Floats) -> None:
    """Set `point` to the affine mix of the `count` stored outputs whose steps cancel best."""
    outputs, _, products, system = history
    size = min(count, DEPTH)
    mix = system[DEPTH, :size]
    for i in range(size):
        for j in range(i, size):
            system[i, j] = products[i, j]
        system[i, i] *= 1 + 1e-10
        mix[i] = 1.0
    for i in range(size):  # elimination, which needs no pivoting on a definite matrix
        for other in range(i + 1, size):
            factor = system[i, other] / system[i, i]
            mix[other] -= factor * mix[i]
            for j in range(other, size):
                system[other, j] -= factor * system[i, j]
    total = 0.0
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            mix[i] -= system[i, j] * mix[j]
        mix[i] /= system[i, i]
        total += mix[i]
    for i in range(size):
        mix[i] /= -total
    fill(point, 0.0)
    subtract_rows(point, mix, outputs)
