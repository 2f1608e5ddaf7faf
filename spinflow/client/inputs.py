"""Tables and graphs from the objects that callers hold."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from spinflow import tables
from spinflow.errors import InputError
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.jobs import Problem
from spinflow.tables import Table
from spinflow.tables.convert import is_file

Valid = TypeVar("Valid")

READ_OPTIONS = ("names", *ReadOptions.model_fields)


def validate(adapter: TypeAdapter[Valid], given: Mapping[str, Any]) -> Valid:
    """Refuse bad options in the words that the service would use."""
    try:
        return adapter.validate_python(given)
    except ValidationError as invalid:
        raise InputError(Problem.invalid(invalid.errors(include_input=False), given).detail) from None


def read(data: Any, names: Sequence[str] | None = None, **reading: Any) -> Table:
    """Make a table, which every call takes as data or as a graph.

    `data` is a path or an open binary file, a pandas or Polars frame, a dict of columns, or else a NumPy
    array, a sparse matrix or a list of rows, whose columns `names` may name. For a file, `header`,
    `skip_rows`, `delimiter`, `decimal`, `encoding` and `sheet` settle what its content leaves open.
    """
    if not is_file(data):
        refuse_reading(reading)
    if names is not None and (is_file(data) or isinstance(data, Mapping | Table) or hasattr(data, "columns")):
        raise InputError("`names` is for arrays and lists of rows. To choose columns, give `columns`.")
    if reading:
        return tables.read(data, validate(TypeAdapter(ReadOptions), reading))
    return tables.as_table(data, None if names is None else list(names))


def refuse_reading(reading: Mapping[str, Any]) -> None:
    if reading:
        raise InputError(f"The reading option `{next(iter(reading))}` is only for files.")


def is_path(given: Any) -> bool:
    """Where an id may stand too. No id has a dot or a slash."""
    return isinstance(given, os.PathLike) or (isinstance(given, str) and bool({".", "/"} & set(given)))


def is_networkx(graph: Any) -> bool:
    return hasattr(graph, "adj") and hasattr(graph, "is_directed")


def adjacency_table(graph: Any, columns: Sequence[str] | None) -> Table:
    """A networkx graph as a sparse matrix. Nodes 0, 1, ... stand for `columns`, unless they name some."""
    import networkx

    if not len(graph):
        raise InputError("The graph has no nodes.")
    counted = set(graph) == set(range(len(graph)))
    nodes = list(range(len(graph))) if counted else list(graph)
    names = [str(node) for node in nodes]
    by_position = counted and columns is not None and set(names).isdisjoint(columns)
    matrix = networkx.to_scipy_sparse_array(graph.to_undirected(as_view=True), nodes, dtype=float)
    return tables.as_table(matrix, None if by_position else names)
