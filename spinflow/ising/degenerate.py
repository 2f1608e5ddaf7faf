"""Finding the variables that make a fit degenerate."""

from collections import defaultdict

import numpy as np

from spinflow.arrays import Bools, Floats
from spinflow.ising.bits import every_row
from spinflow.ising.network import Network
from spinflow.ising.sample import ROUNDING, Sample

FEW_ROWS = 10  # a value is too rare to learn much from if it is in fewer rows than this...
SMALL_SHARE = 0.05  # ...and in less than this share of them
RARE_SHARE = 0.15  # below this share, an unscaled penalty asks for markedly stronger evidence


def rarer_counts(sample: Sample) -> Floats:
    """The weight of each variable's rarer value."""
    counts = np.minimum(sample.ones, sample.sizes - sample.ones)
    return np.where(counts > ROUNDING * sample.sizes, counts, 0)


def nearly_constant(sample: Sample) -> Bools:
    counts = rarer_counts(sample)
    return sample.included & (counts < FEW_ROWS) & (counts < SMALL_SHARE * sample.sizes)


def hidden_by_rarity(network: Network) -> Bools:
    """Rare variables that got no neighbour from a penalty that is not scaled to them."""
    sample = network.sample
    alone = network.fits.degrees == 0
    rare = rarer_counts(sample) < RARE_SHARE * sample.sizes
    return np.asarray(sample.included & alone & rare & (not network.settings.standardised))


def copies(sample: Sample) -> list[list[int]]:
    """Groups of variables that are equal or opposite in every row."""
    columns = sample.packed.by_column
    upright = columns ^ (columns[:, :1] & 1) * every_row(len(sample.packed.weights))
    groups = defaultdict(list)
    for node in sample.nodes.tolist():
        groups[upright[node].tobytes()].append(node)
    return [group for group in groups.values() if len(group) > 1]


def separated(network: Network) -> Bools:
    """Nodes that their neighbours predict without error, or whose table with one has an empty cell."""
    sample, (sources, targets, _, _) = network.sample, network.edges
    first, second = sample.means[sources], sample.means[targets]
    product = sample.gram[sources, targets] + sample.fields * first * second
    rarest_cell = np.minimum(1 + product - np.abs(first + second), 1 - product - np.abs(first - second)) / 4
    empty = rarest_cell * sample.packed.weights.sum() < sample.packed.weights[0] / 2
    found = network.fits.separated.copy()
    found[sources[empty]] = found[targets[empty]] = True
    return found


def never_together(sample: Sample) -> list[tuple[int, int]]:
    """The pairs that no row observes both of."""
    apart = np.argwhere(sample.packed.inflation == np.inf).tolist()
    return [(first, second) for first, second in apart if first < second]
