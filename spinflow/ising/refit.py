"""The default selection: add and drop edges by likelihood ratios of unpenalised refits.

The search lowers one objective, half the nodes' summed deviances plus a cost for each edge, so it cannot
cycle. An edge's evidence is the mean of its two ends' likelihood ratios. Wald and score statistics only
shortlist.
"""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from spinflow.arrays import Bools, Floats, Ints
from spinflow.ising import shortlist
from spinflow.ising.fitted_graph import FittedGraph, absent
from spinflow.ising.sample import Sample
from spinflow.ising.shortlist import Moves
from spinflow.progress import Progress

START_SCALE = 1.5  # the l1 graph that the search starts from is at this many sqrt(log p / n)
PRUNING = (0.05, 0.2, 0.5, 0.9)  # before the search, edges under these shares of the threshold go all at once
SMALLEST_GAIN = 1e-6  # a move must lower the objective by more than rounding


def threshold(level: float, pairs: int) -> float:
    """The evidence at which each of so many tests has a level of `level / pairs`."""
    return NormalDist().inv_cdf(min(level / max(pairs, 1), 1) / 2) ** 2


def start_lambdas(sample: Sample, nodes: Ints) -> Floats:
    rates = np.sqrt(math.log(len(sample.nodes) + 1) / sample.sizes[nodes])
    return np.asarray(START_SCALE * sample.spreads[nodes] * rates)


def select(graph: FittedGraph, fwer: float, fdr: float | None, progress: Progress) -> Search:
    """Search at Bonferroni's threshold, or at Benjamini and Hochberg's if `fdr` is given."""
    pairs = math.comb(len(graph.sample.nodes), 2)
    search, tried = None, set[int]()
    while (edges := 1 if fdr is None else max(len(graph.fits.theta) // 2, 1)) not in tried:
        # A floor of log n makes the family-wise graph converge to the truth.
        floor = math.log(max(graph.sample.sizes.max(), 1)) if fdr is None else 0
        cost = max(threshold((fdr or fwer) * edges, pairs), floor)
        if not tried:
            _prune(graph, cost)
        search = Search(graph, cost)
        search.descend(progress)
        tried.add(edges)
    assert search is not None
    return search


def _prune(graph: FittedGraph, threshold: float) -> None:
    """Clear away the start's plainly false edges. The search brings back any that were needed."""
    for share in PRUNING:
        drops = shortlist.drops(graph, graph.sample.nodes, share * threshold)
        pairs, gains, _ = shortlist.by_pair(drops, graph.p, threshold)
        if len(weak := pairs[gains > 0]):
            graph.drop(weak)


class Search:
    """Moves a graph to a local minimum of the objective in which an edge costs `threshold`."""

    def __init__(self, graph: FittedGraph, threshold: float) -> None:
        self.graph, self.threshold = graph, threshold
        self._moves = shortlist.drops(graph, graph.sample.nodes, threshold)
        self._stale = graph.sample.included.copy()  # the nodes that changed since their additions were listed

    def descend(self, progress: Progress) -> None:
        """Make moves, the clearest first and one per node in a round, until none lowers the objective."""
        graph, rounds, thorough = self.graph, 0, False
        while len(pairs := self._next_moves(thorough)):
            arcs = graph.both_arcs(pairs)
            trial, falls = graph.attempt(arcs)
            growth = trial.degrees - graph.fits.degrees[trial.nodes]
            by_arc = falls - growth * self.threshold
            gains = (by_arc[: len(pairs)] + by_arc[len(pairs) :]) / 2
            better = gains > SMALLEST_GAIN
            made, thorough = self._matching(pairs, gains, better), not better.any()
            made = np.concatenate([made, made + len(pairs)])
            graph.make(trial, made)
            by_arc[made] *= -1  # those moves can now only be undone
            # An old addition that fails was likely a proxy for an edge since added, as are its fellows.
            misled = self._stale & graph.ends(pairs[(growth[: len(pairs)] > 0) & ~better])
            changed = graph.ends(arcs[made])
            self._stale |= changed
            self._revise(changed, misled, Moves(arcs, by_arc, by_arc))
            rounds += 1
            progress(rounds / (rounds + 5))

    def near_misses(self, count: int) -> tuple[Ints, Floats]:
        """The absent pairs that come closest to being edges, and their evidence."""
        pairs, guesses, _ = shortlist.by_pair(self._moves, self.graph.p, self.threshold)
        pairs = absent(pairs[np.argsort(-guesses, kind="stable")], self.graph.arcs)[: 2 * count]
        evidence = self.graph.attempt(self.graph.both_arcs(pairs))[1].reshape(2, -1).sum(axis=0) / 2
        order = np.argsort(-evidence, kind="stable")[:count]
        return pairs[order], evidence[order]

    def _next_moves(self, thorough: bool) -> Ints:
        """Each node's most promising move; when there is none, or to be thorough, all that might pay."""
        while True:
            pairs, gains, hopes = shortlist.by_pair(self._moves, self.graph.p, self.threshold)
            if not thorough and (likely := gains > SMALLEST_GAIN).any():
                return pairs[self._matching(pairs, gains, likely)]
            if not self._stale.any():
                return pairs[hopes > SMALLEST_GAIN]
            stale, self._stale = self._stale, np.zeros_like(self._stale)
            self._revise(stale, stale, *shortlist.additions(self.graph, stale.nonzero()[0], self.threshold))

    def _revise(self, changed: Bools, forgotten: Bools, *news: Moves) -> None:
        """List the changed nodes' drops afresh, take in `news`, and forget all else of the `forgotten`."""
        drops = shortlist.drops(self.graph, (changed | forgotten).nonzero()[0], self.threshold)
        kept = ~forgotten[self._moves.arcs // self.graph.p]
        self._moves = Moves.join([drops, *news, Moves._make(values[kept] for values in self._moves)])

    def _matching(self, pairs: Ints, gains: Floats, allowed: Bools) -> Ints:
        """The places of the best allowed pairs that share no node."""
        places = allowed.nonzero()[0]
        places = places[(-gains[places]).argsort(kind="stable")]
        busy: set[int] = set()
        chosen = []
        for place, pair in zip(places.tolist(), pairs[places].tolist(), strict=True):
            if busy.isdisjoint(ends := divmod(pair, self.graph.p)):
                busy.update(ends)
                chosen.append(place)
        return np.array(chosen, np.int64)
