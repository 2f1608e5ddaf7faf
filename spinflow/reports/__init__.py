"""Any result as tables, figures, a graph, files or a report.

Each kind of result has one function that makes its `View`, named in `views.py`. The rest works on views.
matplotlib and networkx are loaded only by the calls that need them.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from spinflow.errors import InputError
from spinflow.reports import exports, terminal
from spinflow.reports.exports import Export
from spinflow.reports.network import Network
from spinflow.reports.parts import Sheet
from spinflow.reports.views import view
from spinflow.schemas.base import Result
from spinflow.schemas.kinds import KINDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from networkx import Graph
    from scipy.sparse import csr_array

__all__ = [
    "EXTENSIONS",
    "Export",
    "Sheet",
    "adjacency",
    "export",
    "figure",
    "figures",
    "format_named",
    "formats",
    "graph",
    "notebook_html",
    "render",
    "save",
    "summary",
    "table",
    "tables",
    "to_html",
]

EXTENSIONS = tuple(exports.MEDIA_TYPES)

Item = TypeVar("Item")


def tables(result: Result) -> dict[str, Sheet]:
    """Every table of a result by name, the main one first."""
    return {name: listing.sheet for name, listing in view(result).listings.items()}


def table(result: Result, name: str | None = None) -> Sheet:
    """One table as a dict of columns; by default the main one."""
    return _chosen(tables(result), name, "table")


def figures(result: Result) -> list[str]:
    """The names of a result's figures, the main one first."""
    return list(view(result).charts)


def figure(result: Result, name: str | None = None, **options: Any) -> Figure:
    """One figure; by default the main one. A network takes `positions`, an (x, y) for each name."""
    return _chosen(view(result).charts, name, "figure").figure(**options)


def graph(result: Result) -> Graph:
    """The result's graph, with the columns of its tables as attributes of nodes and edges."""
    return _network(result).graph()


def adjacency(result: Result, scale: Literal["pm1", "01"] = "pm1") -> csr_array:
    """The symmetric matrix of weights, in the order of the result's variables.

    Ising weights are for variables coded -1 and +1, or with `scale="01"` as IsingFit gives them.
    """
    network = _network(result)
    if scale not in (("pm1", "01") if network.couplings else ("pm1",)):
        raise InputError('`scale` is "pm1" or, for an Ising network, "01".')
    return network.matrix() * (exports.SCALE_01 if scale == "01" else 1)


def summary(result: Result) -> str:
    """A few lines for a terminal."""
    return terminal.text(result, view(result))


def notebook_html(result: Result) -> str:
    """The main figure and the first rows of the main table, to go inside another page."""
    from spinflow.reports.document import fragment

    return fragment(result, view(result))


def to_html(result: Result) -> str:
    """The report, as one self-contained page."""
    return render(result, "html").content.decode()


def formats(result: Result) -> list[str]:
    """The names of the files that a result can become."""
    return list(exports.writers(result, view(result)))


def render(result: Result, format: str) -> Export:
    """One of `formats(result)`. An extension alone, such as `csv`, means the main file of that type."""
    return exports.write(result, view(result), format)


def format_named(result: Result, path: Path) -> str | None:
    """The one of `formats(result)` that a file's name ends with, if any."""
    name = path.name.lower()
    named = [each for each in formats(result) if re.search(rf"(^|[\W_]){re.escape(each)}$", name)]
    return max(named, key=len, default=None)


def save(result: Result, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write a file. By default its name decides: `nodes.csv` and `my-nodes.csv` both hold the nodes."""
    path = Path(path)
    format = format or format_named(result, path) or path.suffix.removeprefix(".")
    path.write_bytes(render(result, format).content)


def export(kind: str, stored: bytes, format: str) -> Export:
    """`render`, for the JSON result of a job of this kind."""
    return render(KINDS[kind].results.validate_json(stored), format)


def _network(result: Result) -> Network:
    if network := view(result).network:
        return network
    raise InputError("This result has no graph.")


def _chosen(items: dict[str, Item], name: str | None, noun: str) -> Item:
    if not items:
        raise InputError(f"This result has no {noun}.")
    if name is not None and name not in items:
        raise InputError(f"This result has no {noun} {name!r}. It has {', '.join(items)}.")
    return items[name or next(iter(items))]
