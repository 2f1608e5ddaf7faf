"""The quadratic model of the loss on a working set of blocks."""

import numpy as np
from scipy import sparse

from spinflow.arrays import Floats, Ints
from spinflow.heatflow.design import Design
from spinflow.heatflow.penalty import Penalty, Rows
from spinflow.heatflow.sweeps import DENSE, EMPTY, GRAM, SPARSE
from spinflow.matrices import Matrix, dense

MAX_GRAM = 3000  # variables: 72 MB
CELLS_AT_ONCE = 2**16  # while preparing dense columns, which keeps the work in cache


def _runs(starts: Ints, sizes: Ints) -> Ints:
    """The ranges from each start, of each size, end to end."""
    ends = sizes.cumsum()
    return np.asarray(np.arange(sizes.sum()) + np.repeat(starts - ends + sizes, sizes))


class _DenseColumns:
    """The working set's columns, weighted and with the unpenalised span projected out."""

    ENTRY_COST = 1.5  # of reading one entry in a sweep, relative to one of the Gram matrix

    def __init__(self, columns: Floats, root: Floats, basis: Floats) -> None:
        self._source, self._root, self._basis = columns, root, basis
        self._buffer = np.empty(columns.shape)  # whose pages are only committed once they are written
        self.rows = self._buffer[:0]

    def append(self, variables: Ints, as_gram: bool) -> None:
        first = len(self.rows)
        if not as_gram and self._buffer.dtype != np.float32:
            self._buffer = np.empty(self._buffer.shape, np.float32)
            self._buffer[:first] = self.rows
        self.rows, at_once = self._buffer[: first + len(variables)], max(16, CELLS_AT_ONCE // len(self._root))
        for start in range(0, len(variables), at_once):
            part = self._source[variables[start : start + at_once]]
            part *= self._root
            part -= np.dot(part @ self._basis.T, self._basis)
            self.rows[first + start : first + start + at_once] = part

    def entries(self, added: Ints) -> int:
        return self.rows.size + len(added) * len(self._root)

    def products(self, left: slice, right: slice) -> Floats:
        return self.rows[left] @ self.rows[right].T

    def squares(self, first: int) -> Floats:
        return np.asarray(np.einsum("ji,ji->j", self.rows[first:], self.rows[first:]), float)

    def group_products(self, members: Ints) -> Floats:
        groups = self.rows[members].astype(float)
        return np.asarray(groups @ groups.mT)

    def operator(self) -> dict[str, Matrix]:
        return {"form": DENSE, "dense": self.rows}


class _SparseColumns:
    """The same for sparse data: each weighted column is followed by its coordinates in that span."""

    ENTRY_COST = 8.0

    def __init__(self, columns: Matrix, root: Floats, basis: Floats) -> None:
        self._source, self._root, self._basis = columns, root, basis
        self.rows = sparse.csr_array((0, len(root) + len(basis)))
        self._signs = np.r_[np.ones(len(root)), -np.ones(len(basis))]

    def append(self, variables: Ints, as_gram: bool) -> None:
        scaled = self._source[variables] * self._root
        added = sparse.hstack([scaled, sparse.csr_array(scaled @ self._basis.T)])
        self.rows = sparse.vstack([self.rows, added], format="csr")

    def entries(self, added: Ints) -> int:
        return int(self.rows.nnz + np.diff(self._source.indptr)[added].sum())

    def products(self, left: slice | Ints, right: slice | Ints) -> Floats:
        return dense((self.rows[left] * self._signs) @ self.rows[right].T)

    def squares(self, first: int) -> Floats:
        return np.asarray(self.rows[first:].power(2) @ self._signs)

    def group_products(self, members: Ints) -> Floats:
        return np.array([self.products(group, group) for group in members])

    def operator(self) -> dict[str, Matrix]:
        return {"form": SPARSE, "sparse": Rows.of(self.rows)}


class Quadratic:
    """The Hessian for given curvatures of the rows, with the unpenalised coefficients minimised out.

    The working set only grows, and what was computed for its older blocks is kept.
    """

    def __init__(self, design: Design, penalty: Penalty, curvature: Floats) -> None:
        self.penalty, self.curvature = penalty, curvature
        self._whole = None if design.gram is None else design.gram.partial
        root = np.sqrt(curvature)
        scaled = design.free * root
        whiten = np.linalg.inv(np.linalg.cholesky(scaled @ scaled.T))
        basis = whiten @ scaled  # orthonormal rows
        self.lift: Floats = whiten.T @ whiten @ design.free
        """Takes weighted residuals to Newton's step in the unpenalised coefficients."""
        self._columns = (_SparseColumns if sparse.issparse(design.columns) else _DenseColumns)(
            design.columns, root, basis
        )
        self.included = np.zeros(len(penalty.blocks.smooth), dtype=bool)
        self.variables = self.positions = np.zeros(0, np.int64)
        """The working set, and where its variables stand in the penalty's order."""
        self.hessian = EMPTY._replace(n_rows=len(root))

    @property
    def state_size(self) -> int:
        return len(self.positions) if self.hessian.form == GRAM else int(self._columns.rows.shape[1])

    @property
    def sweep_cost(self) -> int:
        """About how many multiplications one sweep takes."""
        return len(self.positions) ** 2 if self.hessian.form == GRAM else int(2 * self._columns.rows.size)

    def extend(self, blocks: Ints) -> None:
        """Add these blocks to the working set, and hold H in whichever form makes a sweep cheapest."""
        blocks = blocks[~self.included[blocks]]
        if not len(blocks):
            return
        self.included[blocks] = True
        old, starts = self.hessian, self.penalty.blocks.starts
        first, sizes = len(self.positions), starts[blocks + 1] - starts[blocks]
        self.positions = np.concatenate([self.positions, _runs(starts[blocks], sizes)])
        self.variables = self.penalty.order[self.positions]
        operator = self._operator(first)
        as_gram = "form" not in operator
        squares = operator["gram"].diagonal()[first:] if as_gram else self._columns.squares(first)
        diagonal = np.concatenate([old.diagonal, squares])
        offsets = first + sizes.cumsum() - sizes
        squares = sizes**2 * (~self.penalty.blocks.smooth[blocks] & (sizes > 1))
        bases, basis_starts = np.empty(squares.sum()), squares.cumsum() - squares
        for width in set(sizes[squares > 0].tolist()):
            groups = np.flatnonzero(squares == width * width)
            members = offsets[groups, None] + np.arange(width)
            parts = (
                operator["gram"][members[:, :, None], members[:, None, :]]
                if as_gram
                else self._columns.group_products(members)
            )
            diagonal[members], vectors = np.linalg.eigh(parts)
            bases[basis_starts[groups, None] + np.arange(width * width)] = vectors.mT.reshape(len(groups), -1)
        self.hessian = old._replace(
            blocks=np.concatenate([old.blocks, blocks]),
            offsets=np.concatenate([old.offsets, offsets + sizes]),
            diagonal=np.maximum(diagonal, 1e-100),
            bases=np.concatenate([old.bases, bases]),
            basis_starts=np.concatenate([old.basis_starts, len(old.bases) + basis_starts]),
            **operator,
        )

    def _operator(self, first: int) -> dict[str, Matrix]:
        """The fields of the Hessian that hold H, now that the variables from `first` on have joined."""
        if self._whole is not None:
            return {"gram": self._whole[self.variables].take(self.variables, axis=1)}
        columns, size, added = self._columns, len(self.variables), self.variables[first:]
        as_gram = (
            self.hessian.form == GRAM
            and size <= MAX_GRAM
            and size**2 <= columns.ENTRY_COST * columns.entries(added)
        )
        columns.append(added, as_gram)
        return {"gram": self._gram(first)} if as_gram else {"gram": EMPTY.gram, **columns.operator()}

    def _gram(self, first: int) -> Floats:
        old, new = slice(first), slice(first, None)
        if not first:
            return np.ascontiguousarray(self._columns.products(new, new))
        gram = np.empty((len(self.positions),) * 2)
        gram[old, old], gram[new, new] = self.hessian.gram, self._columns.products(new, new)
        gram[new, old] = self._columns.products(new, old)
        gram[old, new] = gram[new, old].T
        return gram
