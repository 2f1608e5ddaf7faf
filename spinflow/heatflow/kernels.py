"""The heat kernel K = exp(-t L) of a graph, from three sources, and what its spectrum says about t."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.special import gammaln, pdtrc

from spinflow.arrays import Floats, Ints
from spinflow.errors import LimitError
from spinflow.heatflow.penalty import Penalty, Rows, layout
from spinflow.heatflow.walks import end_counts
from spinflow.matrices import Matrix

EXACT_BY_DEFAULT = 1_500_000  # entries of K, past which the sparse series is the cheaper one
MAX_EXACT = 40_000_000  # entries of K
MAX_JUMPS = 20_000  # t times the largest degree: the series' terms, or a walk's steps
TUNING_JUMPS = 40  # the same, as the cap on the t that tuning tries
SERIES_TAIL = 1e-17  # of the Poisson weights: below float64's resolution
LANCZOS_STEPS = 1000
LANCZOS_WORK = 10**9  # steps times entries of the Laplacian
ROUGH_TAIL = 1e-4  # the same in tuning, where it moves the penalty by at most 1%
MAX_KEPT = 2_000_000  # entries of a K that is kept for the next fold


class Flow(ABC):
    """Heat flow on a graph, which gives a penalty for each time t.

    The adjacency matrix is symmetric and non-negative. Equal `ties` make a group even at t = 0.
    """

    name: str

    def __init__(self, adjacency: Matrix, ties: Ints) -> None:
        self.adjacency, self.ties = adjacency, ties
        self.components = connected_components(adjacency, directed=False)[1]
        # Sparse products run twice as fast when rows of one length follow each other.
        self.order, self.starts = layout(self.components, np.diff(adjacency.indptr))
        self.degrees = adjacency.sum(axis=1)
        self._kept: dict[float, Penalty] = {}

    def penalty(self, t: float) -> Penalty:
        """The penalty at time t."""
        if t in self._kept:
            return self._kept[t]
        limit = self.components if t and self.adjacency.nnz else self.ties
        penalty = self._flow(t) if self.flows(t) else Penalty.of_groups(limit)
        if len(penalty.blocks.forward.data) <= MAX_KEPT:
            self._kept[t] = penalty
        return penalty

    def rough_penalty(self, t: float) -> Penalty:
        """One that is close enough for tuning, and may be cheaper."""
        return self.penalty(t)

    def flows(self, t: float) -> bool:
        """Whether the penalty at time t takes a kernel, unlike those of the two limits."""
        return 0 < t < np.inf and self.adjacency.nnz > 0

    @abstractmethod
    def _flow(self, t: float) -> Penalty:
        """The penalty at a finite, positive time."""

    def longest_time(self) -> float:
        """The largest finite t that is cheap enough for tuning."""
        return float(TUNING_JUMPS / self.degrees.max())

    def time_of(self, steps: float) -> float:
        """How long a typical walk takes to make this many steps, within tuning's cap."""
        return min(steps / float(np.median(self.degrees[self.degrees > 0])), self.longest_time())

    def times(self, count: int) -> Floats:
        """Both limits, and `count` times between a fraction of a step and the mixing time."""
        if self.spectral_gap is None:
            return np.zeros(1)
        first = self.time_of(0.25)
        last = min(np.log(np.diff(self.starts).max()) / self.spectral_gap, self.longest_time(), 1000 * first)
        middles = np.geomspace(min(first, last), last, 2 * count + 1)[1::2]
        return np.array([0, *np.unique(middles), np.inf])

    @cached_property
    def spectral_gap(self) -> float | None:
        """The smallest positive eigenvalue of the Laplacian, or None if there are no edges."""
        return float(max(self._spectral_gap(), 1e-15 * self.degrees.max())) if self.adjacency.nnz else None

    def _spectral_gap(self) -> float:
        sizes = np.diff(self.starts)
        if (sizes**2).sum() <= EXACT_BY_DEFAULT:
            return float(min(values[1] for values, _ in self._spectra if len(values) > 1))
        # Lanczos from a vector orthogonal to each component's constant. Its estimate is from above.
        matrix = laplacian(self.adjacency).tocsr()

        def centred(vector: Floats) -> Floats:
            return np.asarray(vector - (np.bincount(self.components, vector) / sizes)[self.components])

        vector = centred(np.random.default_rng(0).standard_normal(len(self.order)))
        vector, previous = vector / np.linalg.norm(vector), np.zeros(len(vector))
        diagonal, beside = [], [0.0]
        for _ in range(min(LANCZOS_STEPS, max(50, LANCZOS_WORK // matrix.nnz))):
            image = matrix @ vector - beside[-1] * previous
            diagonal.append(image @ vector)
            image = centred(image - diagonal[-1] * vector)
            beside.append(float(np.linalg.norm(image)))
            if beside[-1] < 1e-9 * self.degrees.max():
                break
            vector, previous = image / beside[-1], vector
        return float(linalg.eigvalsh_tridiagonal(diagonal, beside[1:-1])[0])

    @cached_property
    def _spectra(self) -> list[tuple[Floats, Floats]]:
        """The eigenvalues and eigenvectors of each component's Laplacian."""
        matrix = laplacian(self.adjacency).tocsr()[self.order][:, self.order]
        spectra = []
        for start, stop in zip(self.starts[:-1], self.starts[1:], strict=True):
            if stop - start == 1:
                spectra.append((np.zeros(1), np.ones((1, 1))))
                continue
            values, vectors = linalg.eigh(matrix[start:stop, start:stop].toarray(), driver="evd")
            values = np.maximum(values, 1e-15 * values[-1])
            values[0] = 0.0
            spectra.append((values, vectors))
        return spectra

    def _jumps(self, t: float) -> float:
        jumps = float(t * self.degrees.max())
        if jumps > MAX_JUMPS:
            raise LimitError(
                f"With the {self.name} kernel, t times the largest degree may be at most {MAX_JUMPS:,}, "
                f'but it is {jumps:,.0f}. Use a smaller t, t = "infinity", or the exact kernel.'
            )
        return jumps


class ExactFlow(Flow):
    """K from one eigendecomposition of each component, which every t shares."""

    name = "exact"

    def longest_time(self) -> float:
        return np.inf

    def _flow(self, t: float) -> Penalty:
        sizes = np.diff(self.starts)
        if (sizes**2).sum() > MAX_EXACT:
            raise LimitError(
                f"The exact kernel would hold {(sizes**2).sum():,} numbers, and the limit is {MAX_EXACT:,}. "
                'Use "kernel": "sparse", which is as accurate.'
            )
        halves = (vectors * np.exp(-0.5 * t * values) for values, vectors in self._spectra)
        data = np.concatenate([(half @ half.T).ravel() for half in halves])
        # Rounding leaves negative entries of about 1e-17.
        rows = Rows(np.r_[0, np.repeat(sizes, sizes).cumsum()], np.zeros(0, np.uint32), np.maximum(data, 0))
        return Penalty.of_series(self.order, self.starts, np.array([0.0, 1.0]), rows, rows)


class SparseFlow(Flow):
    """K as the Poisson series in P = I - L / d, with d the largest degree. Its terms are never negative."""

    name = "sparse"

    def rough_penalty(self, t: float) -> Penalty:
        return self._flow(t, ROUGH_TAIL) if self.flows(t) else self.penalty(t)

    def _flow(self, t: float, tail: float = SERIES_TAIL) -> Penalty:
        jumps = self._jumps(t)
        powers = np.arange(int(jumps + 10 * np.sqrt(jumps)) + 30)
        powers = powers[: max(2, 1 + np.argmax(pdtrc(powers, jumps) < tail))]
        series = np.exp(powers * np.log(jumps) - jumps - gammaln(powers + 1))
        return Penalty.of_series(self.order, self.starts, series / series.sum(), self._step, self._step)

    @cached_property
    def _step(self) -> Rows:
        largest = self.degrees.max()
        step = (self.adjacency + sparse.diags_array(largest - self.degrees)) / largest
        return _block_rows(step, self.order, self.starts)


class WalkFlow(Flow):
    """K estimated from continuous-time random walks: K_ij is the share of those from i that end at j."""

    name = "walks"

    def __init__(self, adjacency: Matrix, ties: Ints, walks: int, seed: int) -> None:
        super().__init__(adjacency, ties)
        self.walks, self.seed = walks, seed

    def _flow(self, t: float) -> Penalty:
        self._jumps(t)
        return endpoint_penalty(end_counts(self.adjacency, t, self.walks, self.seed))


class EndpointFlow(Flow):
    """K from the end points of someone else's walks, which fix t. `counts[i, j]` walks from i ended at j."""

    name = "walks"

    def __init__(self, counts: Matrix, ties: Ints) -> None:
        links = counts + counts.T
        super().__init__(sparse.csr_array(links - sparse.diags_array(links.diagonal())), ties)
        self._penalty = endpoint_penalty(counts)

    def _flow(self, t: float) -> Penalty:
        return self._penalty


def endpoint_penalty(counts: Matrix) -> Penalty:
    """The penalty whose K is the walks' counts, row by row, as shares.

    A variable from which no walk starts, or at which none ends, gets one that stays put. Otherwise its term
    would be missing, or its coefficient free.
    """
    lacking = (counts.sum(axis=0) == 0) | (counts.sum(axis=1) == 0)
    counts = counts + sparse.diags_array(lacking.astype(float))
    shares = sparse.diags_array(1 / counts.sum(axis=1)) @ counts
    order, starts = layout(connected_components(shares, directed=False)[1])
    forward, backward = _block_rows(shares, order, starts), _block_rows(shares.T, order, starts)
    return Penalty.of_series(order, starts, np.array([0.0, 1.0]), forward, backward)


def _block_rows(matrix: Matrix, order: Ints, starts: Ints) -> Rows:
    matrix = sparse.csr_array(matrix)[order][:, order]
    matrix.eliminate_zeros()
    matrix.sort_indices()
    block_starts = np.repeat(np.repeat(starts[:-1], np.diff(starts)), np.diff(matrix.indptr))
    return Rows(
        matrix.indptr.astype(np.int64), (matrix.indices - block_starts).astype(np.uint32), matrix.data
    )


def flow_on(adjacency: Matrix, ties: Ints, kernel: str = "auto", walks: int = 1000, seed: int = 0) -> Flow:
    """The flow that `kernel` names; "auto" is exact where the components are small, and sparse elsewhere."""
    if kernel == "walks":
        return WalkFlow(adjacency, ties, walks, seed)
    exact = ExactFlow(adjacency, ties)
    if kernel == "exact" or (kernel == "auto" and (np.diff(exact.starts) ** 2).sum() <= EXACT_BY_DEFAULT):
        return exact
    return SparseFlow(adjacency, ties)
