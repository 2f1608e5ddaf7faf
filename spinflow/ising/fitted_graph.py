"""A graph with each node's unpenalised fit on it, kept current as edges come and go.

An arc r * p + j is the coefficient of j in r's regression. A pair is named by its arc with r < j.
"""

import numpy as np

from spinflow.arrays import Bools, Floats, Ints
from spinflow.ising.regressions import INTS, REGRESSIONS, Regressions, fit_supports
from spinflow.ising.sample import Sample
from spinflow.jit import kernel

RIDGE = 1.0  # on the summed loss: keeps separation finite, and is worth about one row


@kernel((REGRESSIONS, INTS, INTS))
def _toggled(graph: Regressions, nodes: Ints, keys: Ints) -> Regressions:
    """The regressions of `nodes`, with j added to or dropped from the ith for each sorted key i * p + j."""
    p, count, room = len(graph.nodes), len(nodes), len(keys)
    for node in nodes:
        room += graph.starts[node + 1] - graph.starts[node]
    starts, neighbours, theta = np.zeros(count + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    fields, key, size = np.empty(count), 0, 0
    for i, node in enumerate(nodes):
        entry = graph.starts[node]
        while True:
            kept = graph.neighbours[entry] if entry < graph.starts[node + 1] else p
            toggled = keys[key] - i * p if key < len(keys) else p
            if min(kept, toggled) >= p:
                break
            if kept != toggled:
                neighbours[size], theta[size] = (
                    (kept, graph.theta[entry]) if kept < toggled else (toggled, 0.0)
                )
                size += 1
            entry, key = entry + (kept <= toggled), key + (toggled <= kept)
        starts[i + 1], fields[i] = size, graph.fields[node]
    unfitted = np.empty(size), np.empty(count), np.empty(count, np.bool_), np.empty(count, np.bool_)
    return Regressions(nodes, starts, neighbours[:size], theta[:size], fields, *unfitted)


@kernel((REGRESSIONS, REGRESSIONS, INTS))
def _with_fits(graph: Regressions, trial: Regressions, chosen: Ints) -> Regressions:
    """The graph with the `chosen` regressions of a trial in place of their nodes' own. Spends `graph`."""
    p, room = len(graph.nodes), len(graph.theta) + len(trial.theta)
    nodes, _, _, _, fields, _, deviances, converged, separated = graph
    starts, neighbours, theta = np.zeros(p + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    variances, replacements, size = np.empty(room), np.zeros(p, np.int64), 0
    for i in chosen:
        replacements[trial.nodes[i]] = i + 1
    for node in range(p):
        source, i = (trial, replacements[node] - 1) if replacements[node] else (graph, node)
        for entry in range(source.starts[i], source.starts[i + 1]):
            neighbours[size], theta[size] = source.neighbours[entry], source.theta[entry]
            variances[size] = source.variances[entry]
            size += 1
        starts[node + 1], fields[node], deviances[node] = size, source.fields[i], source.deviances[i]
        converged[node], separated[node] = source.converged[i], source.separated[i]
    neighbours, theta, variances = neighbours[:size], theta[:size], variances[:size]
    return Regressions(nodes, starts, neighbours, theta, fields, variances, deviances, converged, separated)


def absent(arcs: Ints, present: Ints) -> Ints:
    """The arcs that are not among the sorted `present`."""
    return arcs.compress(present.searchsorted(arcs, "right") == present.searchsorted(arcs))


class FittedGraph:
    """In `fits`, regression r is of node r, and both ends of an edge have it."""

    def __init__(self, sample: Sample, start: Regressions) -> None:
        """Take every edge that either end has in `start`."""
        self.sample, self.p, self.fits = sample, sample.p, start
        arcs = self.arcs
        self._toggle(absent(self.mirror(arcs), arcs), sample.nodes)

    @property
    def arcs(self) -> Ints:
        return np.asarray(self.fits.owners * self.p + self.fits.neighbours)

    def drop(self, pairs: Ints) -> None:
        """Drop all of these edges at once."""
        self._toggle(self.both_arcs(pairs), self.ends(pairs).nonzero()[0])

    def attempt(self, arcs: Ints) -> tuple[Regressions, Floats]:
        """Try adding or dropping each arc on its own.

        Also returns the fall in each node's deviance, discounted for imputed cells.
        """
        nodes, others = np.divmod(arcs, self.p)
        trial = self._fit(nodes, np.arange(len(nodes)) * self.p + others)
        falls = self.fits.deviances[nodes] - trial.deviances
        return trial, falls / self.sample.variance_inflation(nodes, others)

    def make(self, trial: Regressions, chosen: Ints) -> None:
        """Keep these fits of an attempt, which must be of distinct nodes."""
        self.fits = _with_fits(self.fits, trial, chosen)

    def ends(self, pairs: Ints) -> Bools:
        nodes = np.zeros(self.p, np.bool_)
        nodes[pairs // self.p] = nodes[pairs % self.p] = True
        return nodes

    def mirror(self, arcs: Ints) -> Ints:
        return arcs % self.p * self.p + arcs // self.p

    def both_arcs(self, pairs: Ints) -> Ints:
        return np.concatenate([pairs, self.mirror(pairs)])

    def _toggle(self, arcs: Ints, nodes: Ints) -> None:
        owners, others = np.divmod(np.sort(arcs), self.p)
        self.make(self._fit(nodes, nodes.searchsorted(owners) * self.p + others), np.arange(len(nodes)))

    def _fit(self, nodes: Ints, keys: Ints) -> Regressions:
        trial = _toggled(self.fits, nodes, keys)
        fit_supports(self.sample, trial, np.arange(len(nodes)), ridge=RIDGE)
        return trial
