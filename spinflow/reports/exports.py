"""A result as files. A format is a file's name, such as `edges.csv`, or only its extension."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from spinflow.errors import InputError, LimitError
from spinflow.reports.network import Network
from spinflow.reports.parts import Chart, Sheet, View
from spinflow.reports.wording import printable
from spinflow.schemas.base import Result

MOST_DENSE_NODES = 5000  # an adjacency matrix of 25 million cells
SCALE_01 = 4  # a coupling between variables coded 0 and 1, over that for -1 and +1

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "graphml": "application/graphml+xml",
    "svg": "image/svg+xml",
    "png": "image/png",
    "pdf": "application/pdf",
    "html": "text/html; charset=utf-8",
    "json": "application/json",
}


@dataclass(frozen=True)
class Export:
    content: bytes
    media_type: str
    filename: str


def writers(result: Result, view: View) -> dict[str, Callable[[], bytes]]:
    """Every file that a result can become, by name. The first with each extension is the main one."""
    files: dict[str, Callable[[], bytes]] = {
        f"{name}.csv": partial(_sheet, listing.sheet) for name, listing in view.listings.items()
    }
    if network := view.network:
        files["adjacency.csv"] = partial(_adjacency, network, 1)
        if network.couplings:
            files["adjacency_01.csv"] = partial(_adjacency, network, SCALE_01)
        files["network.graphml"] = partial(_graphml, network)
    for name, chart in view.charts.items():
        files |= {f"{name}.{format}": partial(_picture, chart, format) for format in ("svg", "png", "pdf")}
    files["report.html"] = lambda: _report(result, view, list(files))
    files["result.json"] = result.to_json
    return files


def write(result: Result, view: View, format: str) -> Export:
    files = writers(result, view)
    name = next((name for name in files if format.lower() in (name, *name.split("."))), None)
    if name is None:
        raise InputError(f"This result has no format {format!r}. It has {', '.join(files)}.")
    return Export(files[name](), MEDIA_TYPES[name.split(".")[1]], name)


def _report(result: Result, view: View, formats: list[str]) -> bytes:
    from spinflow.reports.document import page

    return page(result, view, formats).encode()


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    from spinflow.tables import csv_bytes

    return csv_bytes(rows)


def _sheet(sheet: Sheet) -> bytes:
    return _csv([list(sheet), *zip(*sheet.values(), strict=True)])


def _adjacency(network: Network, scale: float) -> bytes:
    names = network.names
    if len(names) > MOST_DENSE_NODES:
        raise LimitError(
            f"An adjacency matrix may have up to {MOST_DENSE_NODES:,} nodes, and this graph has "
            f"{len(names):,}. Export it as an edge list or as GraphML."
        )
    rows: list[list[Any]] = [[name, *[0] * len(names)] for name in names]
    for (source, target), weight in zip(network.pairs, network.weights.tolist(), strict=True):
        rows[source][target + 1] = rows[target][source + 1] = scale * weight
    return _csv([["", *names], *rows])


def _graphml(network: Network) -> bytes:
    from networkx import write_graphml_xml

    file = io.BytesIO()
    nodes = _writable(network.nodes | {"label": network.names})
    write_graphml_xml(replace(network, nodes=nodes, edges=_writable(network.edges)).graph(), file)
    return file.getvalue()


def _writable(sheet: Sheet) -> Sheet:
    """GraphML gives each attribute one type, so a column of mixed values becomes text."""
    types = {name: {type(cell) for cell in cells if cell is not None} for name, cells in sheet.items()}
    texts = [name for name in sheet if str in types[name] or len(types[name]) > 1]
    return sheet | {name: [c if c is None else printable(str(c)) for c in sheet[name]] for name in texts}


def _picture(chart: Chart, format: str) -> bytes:
    from spinflow.reports.canvas import picture

    return picture(chart.figure(), format)
