"""The penalty sum_j sqrt((K beta^2)_j), block by block, and the bound on its dual norm.

K is block diagonal. A block is either a *group*, where K averages and the penalty is
sqrt(size) * ||beta||, or it is *smooth*. A smooth block is handled through eta = mu + sqrt(mu^2 + K beta^2)
and the ridge weights w = K^T (1 / eta), where mu > 0 is a log barrier on eta that costs about
lambda * mu of duality gap for each variable.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numba
import numpy as np
from numba import float64, types

from spinflow.arrays import Array, Bools, Floats, Ints
from spinflow.jit import inner, kernel
from spinflow.loops import copy, dot, fill
from spinflow.matrices import Matrix

MAX_GROUP = 128  # a larger group is treated as smooth, which needs no eigendecomposition
POWER_STEPS = 24  # spent on proving that a smooth block belongs at zero


class Rows(NamedTuple):
    """A block-diagonal matrix in CSR form. Column indices count from the start of the row's block.

    A row as long as its block is read as dense. A block with no entries averages.
    """

    indptr: Ints
    indices: Array
    data: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.zeros(size + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0))


class Blocks(NamedTuple):
    """K = sum_m series[m] * P^m, where P is `forward` and its transpose is `backward`."""

    starts: Ints
    smooth: Bools
    series: Floats
    forward: Rows
    backward: Rows


@dataclass(frozen=True)
class Penalty:
    """A kernel on variables that are laid out block after block: position i holds variable `order[i]`."""

    order: Ints
    blocks: Blocks

    @classmethod
    def of_groups(cls, labels: Ints) -> Self:
        """The group lasso on variables with equal labels, and so the lasso when all labels differ."""
        order, starts = layout(labels)
        rows = Rows.empty(len(labels))
        return cls(order, Blocks(starts, np.diff(starts) > MAX_GROUP, np.array([0.0, 1.0]), rows, rows))

    @classmethod
    def of_series(cls, order: Ints, starts: Ints, series: Floats, forward: Rows, backward: Rows) -> Self:
        return cls(order, Blocks(starts, np.diff(starts) > 1, series, forward, backward))

    def weights(self, coefficients: Floats, barrier: float = 0.0) -> tuple[Floats, Floats]:
        """Eta and the ridge weights, in the variables' own order. Where eta is 0 the weight is huge."""
        eta, ridge = np.empty((2, len(self.order)))
        eta[self.order], ridge[self.order] = _weights(self.blocks, coefficients[self.order], barrier)
        return eta, ridge


def layout(labels: Ints, within: Array | None = None) -> tuple[Ints, Ints]:
    """The order that brings equal labels together, and where each run starts, with the end appended.

    Each run is sorted by `within`.
    """
    order = np.lexsort([labels] if within is None else [within, labels])
    return order, np.r_[0, np.flatnonzero(np.diff(labels[order])) + 1, len(labels)]


VECTOR, MATRIX = float64[::1], float64[:, ::1]
BLOCKS = numba.typeof(Penalty.of_groups(np.arange(2)).blocks)


class Scratch(NamedTuple):
    """Room for the functions below, each vector as long as the longest block."""

    partial: Floats
    operand: Floats
    image: Floats
    eta: Floats
    ridge: Floats


@kernel()
def new_scratch(size: int) -> Scratch:
    room = np.empty((5, size))
    return Scratch(room[0], room[1], room[2], room[3], room[4])


@inner
def _spread(rows: Rows, series: Floats, start: int, x: Floats, out: Floats, scratch: Scratch) -> None:
    """out = K x on the block that begins at `start`, by Horner's rule."""
    size = len(x)
    indptr, indices, data = rows
    if indptr[start] == indptr[start + size]:
        total = 0.0
        for i in range(size):
            total += x[i]
        fill(out, total / size)
        return
    partial, bounds = scratch.partial[:size], indptr[start:]
    for i in range(size):
        out[i] = series[-1] * x[i]
    for power in range(len(series) - 2, -1, -1):
        copy(out, partial)
        for i in range(size):
            first, last = np.uint64(bounds[i]), np.uint64(bounds[i + 1])
            total = series[power] * x[i]
            if bounds[i + 1] - bounds[i] == size:
                total += dot(partial, data[first:last])
            else:
                for entry in range(first, last):
                    total += data[entry] * partial[indices[entry]]
            out[i] = total


@inner
def magnitudes(blocks: Blocks, start: int, beta: Floats, mu: float, eta: Floats, scratch: Scratch) -> float:
    """Fill eta, which may be beta itself, for one block. Returns the block's penalty."""
    squares = scratch.operand[: len(beta)]
    for i in range(len(beta)):
        squares[i] = beta[i] * beta[i]
    _spread(blocks.forward, blocks.series, start, squares, eta, scratch)
    total = 0.0
    for i in range(len(beta)):
        total += np.sqrt(eta[i])
        eta[i] = mu + np.sqrt(mu * mu + eta[i])
    return total


@inner
def ridge_weights(blocks: Blocks, start: int, eta: Floats, ridge: Floats, scratch: Scratch) -> None:
    inverse = scratch.operand[: len(eta)]
    for i in range(len(eta)):
        inverse[i] = 1 / (eta[i] + 1e-150)
    _spread(blocks.backward, blocks.series, start, inverse, ridge, scratch)


@inner
def dual_bound(blocks: Blocks, start: int, z: Floats, eta: Floats, ridge: Floats, scratch: Scratch) -> float:
    """Bound the dual norm of z by max(image / eta), where image = sqrt(K (z / w)^2). Any eta > 0 will do."""
    image = scratch.image[: len(z)]
    for i in range(len(z)):
        image[i] = z[i] / ridge[i]
    magnitudes(blocks, start, image, 0.0, image, scratch)
    bound = 0.0
    for i in range(len(z)):
        bound = max(bound, image[i] / eta[i])
    return bound


@inner
def zero_bound(blocks: Blocks, start: int, z: Floats, lambda_: float, scratch: Scratch) -> float:
    """Bound the dual norm of z by power iteration on eta, until it is known to be under or over lambda."""
    size = len(z)
    eta, ridge, image = scratch.eta[:size], scratch.ridge[:size], scratch.image[:size]
    fill(eta, 1.0)
    upper = np.inf
    for _ in range(POWER_STEPS):
        ridge_weights(blocks, start, eta, ridge, scratch)
        upper = min(upper, dual_bound(blocks, start, z, eta, ridge, scratch))
        gain = cost = 0.0
        for i in range(size):
            gain += z[i] * z[i] / ridge[i]
            cost += image[i]
        if upper <= lambda_ or gain > lambda_ * cost or cost == 0:
            break
        for i in range(size):
            eta[i] = image[i] / cost + 1e-9
    return upper


@kernel(types.UniTuple(VECTOR, 2)(BLOCKS, VECTOR, float64))
def _weights(blocks: Blocks, beta: Floats, mu: float) -> tuple[Floats, Floats]:
    eta, ridge, scratch = np.empty(len(beta)), np.empty(len(beta)), new_scratch(len(beta))
    for block in range(len(blocks.smooth)):
        start, stop = blocks.starts[block], blocks.starts[block + 1]
        magnitudes(blocks, start, beta[start:stop], mu, eta[start:stop], scratch)
        ridge_weights(blocks, start, eta[start:stop], ridge[start:stop], scratch)
    return eta, ridge


@inner
def _assess(
    blocks: Blocks, beta: Floats, z: Floats, lambda_: float, mu: float, norms: Floats, scratch: Scratch
) -> float:
    penalty = 0.0
    for block in range(len(norms)):
        start, stop = blocks.starts[block], blocks.starts[block + 1]
        size = stop - start
        if size == 1:
            penalty += abs(beta[start])
            norms[block] = abs(z[start])
            continue
        own, pull = beta[start:stop], z[start:stop]
        if not blocks.smooth[block]:
            penalty += np.sqrt(size * dot(own, own))
            norms[block] = np.sqrt(dot(pull, pull) / size)
        elif dot(own, own) == 0:
            norms[block] = zero_bound(blocks, start, pull, lambda_, scratch)
        else:
            eta, ridge = scratch.eta[:size], scratch.ridge[:size]
            penalty += magnitudes(blocks, start, own, mu, eta, scratch)
            ridge_weights(blocks, start, eta, ridge, scratch)
            norms[block] = dual_bound(blocks, start, pull, eta, ridge, scratch)
    return penalty


@kernel(types.Tuple((VECTOR, MATRIX))(BLOCKS, MATRIX, MATRIX, VECTOR, VECTOR))
def assess(blocks: Blocks, betas: Floats, zs: Floats, lambdas: Floats, mus: Floats) -> tuple[Floats, Floats]:
    """For each row: the penalty of beta, and a bound on the dual norm of z in each block.

    A lambda of NaN asks for the tightest bound that `POWER_STEPS` give.
    """
    count, size = betas.shape
    penalties, norms, scratch = np.empty(count), np.empty((count, len(blocks.smooth))), new_scratch(size)
    for row in range(count):
        penalties[row] = _assess(blocks, betas[row], zs[row], lambdas[row], mus[row], norms[row], scratch)
    return penalties, norms
