"""What a network says of each node: how strongly it is tied, and how well its neighbours predict it."""

import numpy as np

from spinflow.arrays import Array, Floats, Ints
from spinflow.ising.bits import Bits
from spinflow.ising.network import Network
from spinflow.jit import kernel


def node_measures(network: Network, predictions: bool) -> dict[str, Floats]:
    """Strength and expected influence; and if asked, accuracy and predictability, NaN for a node left out."""
    sample, (ends, _, weights) = network.sample, network.arcs
    measures: dict[str, Array] = {
        "strength": np.bincount(ends, np.abs(weights), sample.p) + 0.0,
        "expected_influence": np.bincount(ends, weights, sample.p) + 0.0,
    }
    if predictions:
        sizes = np.where(sample.included, sample.sizes, np.nan)
        errors = (sizes - _net_hits(network)) / 2
        guessing = np.minimum(sample.ones, sizes - sample.ones)
        measures["accuracy"] = np.clip(1 - errors / sizes, 0, 1)
        measures["predictability"] = np.clip(1 - errors / guessing, 0, 1).round(12)
    return measures


def _net_hits(network: Network) -> Floats:
    packed, fits = network.sample.packed, network.fits
    weights = np.zeros(8 * packed.by_column.shape[1])
    weights[: len(packed.weights)] = packed.weights
    graph = fits.starts, fits.neighbours, fits.theta, fits.fields
    return _score(packed.by_column, packed.usable, weights.reshape(8, -1), *graph)


@kernel("f8[::1](u1[:, ::1], u1[:, ::1], f8[:, ::1], i8[::1], i8[::1], f8[::1], f8[::1])")
def _score(
    columns: Bits,
    usable: Bits,
    weights: Floats,
    starts: Ints,
    neighbours: Ints,
    theta: Floats,
    fields: Floats,
) -> Floats:
    """For each node, the weight of the rows that its regression gets right, less those that it gets wrong."""
    p, width = columns.shape
    scores, local, every_row = np.zeros(p), np.empty(width, np.float32), np.full(width, 255, np.uint8)
    for node in range(p):
        own, counted, score = columns[node], usable[node] if len(usable) else every_row, 0.0
        for shift in range(8):
            bit, row_weights = np.uint8(1 << shift), weights[shift]
            for i in range(width):
                local[i] = fields[node]
            for entry in range(starts[node], starts[node + 1]):
                column, coefficient = columns[neighbours[entry]], np.float32(theta[entry])
                for i in range(width):
                    local[i] += coefficient if np.uint8(column[i] & bit) else -coefficient
            for i in range(width):
                margin = local[i] if np.uint8(own[i] & bit) else -local[i]
                weight = row_weights[i] if np.uint8(counted[i] & bit) else 0.0
                score += (weight if margin > 0 else 0.0) - (weight if margin < 0 else 0.0)
        scores[node] = score
    return scores
