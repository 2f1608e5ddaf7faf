"""Cheap stand-ins for what adding or dropping an arc would gain: a guess, and about the most it can be.

An arc's evidence is its likelihood ratio, less what imputation adds. Adding it gains its evidence less the
threshold, and dropping it the reverse. The stand-ins rest on how fast the loss's curvature can change: by a
factor of e for each unit of log odds where the node is nearly certain, and more slowly where it is not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import types

from spinflow.arrays import Floats, Ints
from spinflow.ising.curvature import measure
from spinflow.ising.fitted_graph import RIDGE, FittedGraph
from spinflow.ising.regressions import FLOATS, INTS, REGRESSIONS, Regressions
from spinflow.ising.sample import PACKED, Packed, variance_inflation
from spinflow.jit import inner, kernel

SLACK = 1.03
MOST_UNDERRATED = 2 * SLACK  # a likelihood ratio is at most about this times its score statistic
LISTED = 0.5  # an absent arc is listed if it may reach this share of the threshold


class Moves(NamedTuple):
    arcs: Ints
    guesses: Floats
    hopes: Floats

    @classmethod
    def join(cls, lists: Sequence[Moves]) -> Moves:
        """Each arc once and in order, as the earliest list has it."""
        arcs, guesses, hopes = map(np.concatenate, zip(*lists, strict=True))
        arcs, firsts = np.unique(arcs, return_index=True)
        return cls(arcs, guesses[firsts], hopes[firsts])


_MOVES = types.NamedTuple([INTS, FLOATS, FLOATS], Moves)


@kernel()
def _room_for(count: int) -> Moves:
    return Moves(np.empty(count, np.int64), np.empty(count), np.empty(count))


@inner
def _drift(theta: float, mean_deviance: float) -> float:
    """How far the logarithm of the curvature can move over a step of theta."""
    certainty = math.sqrt(max(2 * math.log(2) - mean_deviance, 0.0))  # about the root mean square of tanh f
    return max(4 * abs(theta) * min(certainty + abs(theta), 1.0), 1e-3)


@kernel((PACKED, REGRESSIONS, INTS, FLOATS, types.float64))
def _drops(data: Packed, graph: Regressions, nodes: Ints, sizes: Floats, threshold: float) -> Moves:
    (arcs, guesses, hopes), count = _room_for(len(graph.theta)), 0
    for node in nodes:
        for entry in range(graph.starts[node], graph.starts[node + 1]):
            other, theta = graph.neighbours[entry], graph.theta[entry]
            wald = theta**2 / graph.variances[entry] / variance_inflation(data, node, other)
            drift = _drift(theta, graph.deviances[node] / sizes[node])
            least = wald * 2 * (math.expm1(-drift) + drift) / (drift**2 * SLACK)
            arcs[count], guesses[count], hopes[count] = (
                node * len(sizes) + other,
                threshold - wald,
                threshold - least,
            )
            count += 1
    return Moves(arcs[:count], guesses[:count], hopes[:count])


def drops(graph: FittedGraph, nodes: Ints, threshold: float) -> Moves:
    """The present arcs of these nodes, by their Wald statistics."""
    return _drops(graph.sample.packed, graph.fits, nodes, graph.sample.sizes, threshold)


@kernel((PACKED, REGRESSIONS, INTS, types.float64[:, ::1], FLOATS, types.float64))
def _additions(
    data: Packed, graph: Regressions, nodes: Ints, scales: Floats, means: Floats, threshold: float
) -> Moves:
    p = len(means)
    (arcs, guesses, hopes), count, scores = _room_for(len(nodes) * p), 0, np.empty(p)
    for row, node in enumerate(nodes):
        size, gradient, _, inverse, _, information = measure(data, graph, node, RIDGE)
        for j in range(p):
            information[j] = max(information[j], RIDGE / size)
            scores[j] = size * gradient[j] ** 2 / information[j] if scales[row, j] < np.inf else -1.0
        scores[node] = -1
        for a, entry in enumerate(range(graph.starts[node], graph.starts[node + 1])):
            scores[graph.neighbours[entry]], graph.variances[entry] = -1, inverse[a + 1, a + 1] / size
        floor = min(max(scores.max(), 0.0), LISTED * threshold / MOST_UNDERRATED)
        for j in range(p):
            if scores[j] >= floor:
                step = -gradient[j] / information[j]
                # Where the step makes two rare values coincide, curvature rises as in a Poisson model.
                rise = max(4 * step * means[node] * means[j], 1e-3)
                guess = scores[j] * 2 * ((1 + rise) * math.log1p(rise) - rise) / rise**2
                guess /= variance_inflation(data, node, j)
                most = guess * min(SLACK * (1 + _drift(step, graph.deviances[node] / size)), MOST_UNDERRATED)
                arcs[count], guesses[count], hopes[count] = node * p + j, guess - threshold, most - threshold
                count += 1
    return Moves(arcs[:count].copy(), guesses[:count].copy(), hopes[:count].copy())


def additions(graph: FittedGraph, nodes: Ints, threshold: float) -> list[Moves]:
    """Each node's best absent arc and all others worth listing, by their score statistics.

    The pass also makes these nodes' variances exact.
    """
    sample = graph.sample

    def scan(batch: Ints) -> Moves:
        scales = sample.penalty_scales(batch, standardise=False)
        return _additions(sample.packed, graph.fits, batch, scales, sample.means, threshold)

    return sample.map(scan, nodes)


@kernel((_MOVES, types.int64, types.float64))
def by_pair(moves: Moves, p: int, threshold: float) -> Moves:
    """The mean over each pair's two arcs, given in order. An arc that is not listed has little evidence."""
    (pairs, guesses, hopes), count, last = _room_for(len(moves.arcs)), 0, len(moves.arcs) - 1
    cursors = np.full(p, last)  # into each node's arcs, whose mirrors come up in order
    for place in range(last, -1, -1):
        cursors[moves.arcs[place] // p] = place
    for place, arc in enumerate(moves.arcs):
        node, other = divmod(arc, p)
        mirror, twin = other * p + node, cursors[other]
        while twin < last and moves.arcs[twin] < mirror:
            twin += 1
        cursors[other], listed = twin, moves.arcs[twin] == mirror
        if arc < mirror or not listed:
            guess, hope = (
                (moves.guesses[twin], moves.hopes[twin]) if listed else (-threshold, (LISTED - 1) * threshold)
            )
            pairs[count] = min(arc, mirror)
            guesses[count], hopes[count] = (moves.guesses[place] + guess) / 2, (moves.hopes[place] + hope) / 2
            count += 1
    return Moves(pairs[:count], guesses[:count], hopes[:count])
