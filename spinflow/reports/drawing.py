"""A network as a figure. Lengths are in points."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from spinflow.arrays import Bools, Floats
from spinflow.reports.canvas import Hints
from spinflow.reports.colors import FAINT, MUTED, NEGATIVE, POSITIVE, SLATE
from spinflow.reports.network import Network
from spinflow.reports.plan import Plan, Positions, plan
from spinflow.reports.wording import label, printable

MOST_EDGES = 3000  # the strongest are drawn; in a large graph, up to EDGES_A_NODE for each node
EDGES_A_NODE = 3
THINNEST = 0.3
CROWDED = 3.5  # the length of edge for each node, in pitches, past which edges get thinner
MOST_VECTOR_MARKS = 5000  # nodes and edges; more are drawn as pixels, in SVG and PDF too
MARGIN = 8
LEGEND_HEIGHT = 26
LEGEND_ENTRY_WIDTH = 82
TITLE_HEIGHT = 26
FAR_OPACITY = 0.22
STROKES: dict[int, tuple[str, str, LineStyleType]] = {
    1: ("positive", POSITIVE, "-"),
    -1: ("negative", NEGATIVE, (0, (2.6, 1.3))),
}

Legend = dict[str, Line2D]


def draw(
    figure: Figure,
    network: Network,
    values: Floats | None = None,
    positions: Positions | None = None,
    versions: Sequence[tuple[str, Sequence[float]]] = (),
) -> None:
    """Edges show sign and size; or nodes do, given their `values`.

    `versions` are titles with other weights for the same pairs, to draw side by side on one scale.
    """
    geometry = plan(network, values, positions)
    figure.set_layout_engine(None)
    legend: Legend = {}
    for index, (title, weights) in enumerate(versions or [("", network.edges["weight"])]):
        share = 1 / max(len(versions), 1)
        axes = figure.add_axes((index * share, 0, share, 1))
        axes.set_axis_off()
        if values is None:
            legend |= _signed_edges(axes, network, np.array(weights), geometry)
            _plain_nodes(axes, network, geometry)
            if geometry.lattice is not None and "mean" in network.nodes:
                legend |= _cells(axes, network.nodes["mean"], geometry)
        else:
            _plain_edges(axes, network, geometry)
            legend |= _signed_nodes(axes, values, geometry)
        _names(axes, network.names, geometry)
        if index:
            axes.plot(
                [0, 0], [0.08, 0.98], color=FAINT, linewidth=0.8, transform=axes.transAxes, clip_on=False
            )
        if title:
            axes.text(0.5, 0.99, title, size=14, ha="center", va="top", transform=axes.transAxes)
        if len(network.names) + len(weights) > MOST_VECTOR_MARKS:
            axes.set_rasterization_zorder(3.5)
        else:
            axes.add_artist(Hints(geometry.places, geometry.radii.max(), list(map(printable, network.names))))
    if _n_drawn(network) < len(network.weights):
        note = f"The strongest {_n_drawn(network):,} of {len(network.weights):,} edges"
        figure.text(0.01, 0.995, note, color=MUTED, va="top")
    _crop(figure, geometry, legend)


def _strongest(network: Network, weights: Floats, geometry: Plan) -> tuple[Floats, Floats, Bools]:
    """The weights to draw, weakest first; their lines; and which of them reach past a lattice's next cell."""
    order = np.argsort(np.abs(weights), kind="stable")[-_n_drawn(network) :]
    order = order[weights[order] != 0]
    lines = geometry.places[network.pairs[order]]
    if geometry.lattice is None:
        return weights[order], lines, np.zeros(len(order), dtype=bool)
    along = lines[:, 1] - lines[:, 0]
    cells = np.linalg.norm(along, axis=1) / geometry.cell
    far, share = cells > 1.5, np.linspace(0, 1, 15)[:, None]
    arch = along[:, ::-1] * (1, -1) * (far / cells**0.75 * 0.9)[:, None]  # or they would run through nodes
    return weights[order], lines[:, :1] + share * along[:, None] + share * (1 - share) * arch[:, None], far


def _n_drawn(network: Network) -> int:
    return min(len(network.weights), max(MOST_EDGES, EDGES_A_NODE * len(network.names)))


def _lightness(network: Network, geometry: Plan) -> float:
    """Below 1 when edges are many or long, and so must be thinner."""
    _, lines, _ = _strongest(network, network.weights, geometry)
    length = np.linalg.norm(lines[:, -1] - lines[:, 0], axis=1).sum() / geometry.pitch / len(network.names)
    return float(np.sqrt(CROWDED / max(length, CROWDED)))


def _plain_edges(axes: Axes, network: Network, geometry: Plan) -> None:
    _, lines, _ = _strongest(network, network.weights, geometry)
    alpha = 0.5 * _lightness(network, geometry)
    axes.add_collection(LineCollection(list(lines), colors=MUTED, linewidths=0.6, alpha=alpha), autolim=False)


def _signed_edges(axes: Axes, network: Network, weights: Floats, geometry: Plan) -> Legend:
    weights, lines, far = _strongest(network, weights, geometry)
    if not len(weights):
        return {}
    sizes = np.abs(network.weights)
    top = float(f"{min(sizes.max(), 2.5 * np.quantile(sizes, 0.9)) or sizes.max():.2g}")
    alike = np.median(sizes) > 0.6 * top
    if geometry.lattice is not None:  # the lattice itself should stand out
        top, alike = float(f"{np.quantile(sizes, 0.9) or top:.2g}"), False
    thickest = np.clip(0.085 * geometry.pitch, 1, 6) * _lightness(network, geometry) * (0.65 if alike else 1)
    legend = {}
    for sign, (name, color, dashes) in STROKES.items():
        if (kept := np.sign(weights) == sign).any():
            shares = np.clip(np.abs(weights[kept]) / top, 0.1, 1)
            colors = to_rgba_array(
                color, alpha=np.minimum(0.35 + shares, 0.95) * np.where(far[kept], FAR_OPACITY, 1)
            )
            strokes = LineCollection(
                list(lines[kept]),
                colors=colors,
                linewidths=np.maximum(thickest * shares, THINNEST),
                linestyles=dashes,
            )
            axes.add_collection(strokes, autolim=False)
            legend[name] = Line2D([], [], color=color, linestyle=dashes, linewidth=1.6)
    if far.any():
        legend["distant pair"] = Line2D([], [], color=POSITIVE, alpha=FAR_OPACITY, linewidth=1.8)
    if geometry.lattice is None:
        legend[f"weight {top / 4:.2g}"] = Line2D([], [], color=MUTED, linewidth=max(thickest / 4, THINNEST))
    beyond = "≥ " if sizes.max() > 1.1 * top else ""
    return legend | {
        f"weight {beyond}{top:g}": Line2D([], [], color=MUTED, linewidth=thickest, solid_capstyle="butt")
    }


def _plain_nodes(axes: Axes, network: Network, geometry: Plan) -> None:
    joined = network.totals(np.abs(network.weights)) > 0
    inks, radii = list(np.where(joined, SLATE, FAINT)), geometry.radii
    x, y = geometry.places.T
    faces, rims, width = ("white", inks, 0.9) if geometry.circled else (inks, "white", 0.2 * radii.min())
    axes.scatter(x, y, (2 * radii) ** 2, faces, edgecolors=rims, linewidths=width, zorder=3)


def _cells(axes: Axes, means: list[float], geometry: Plan) -> Legend:
    """Shade each cell of a lattice by how often it is at +1."""
    x, y = geometry.places.T
    shades = to_rgba_array(MUTED, alpha=0.04 + 0.3 * np.array(means))
    axes.scatter(x, y, (geometry.cell - 1.5) ** 2, shades, marker="s", linewidths=0, zorder=0)
    return {
        "often +1": Line2D([], [], color=MUTED, alpha=0.34, marker="s", markersize=9, mew=0, linestyle="")
    }


def _signed_nodes(axes: Axes, values: Floats, geometry: Plan) -> Legend:
    legend, rim = {}, 0.2 * geometry.radii.min()
    for name, kept, color, marker, area in (
        ("positive", values > 0, POSITIVE, "o", 4),
        ("negative", values < 0, NEGATIVE, "s", np.pi),
        ("zero", values == 0, FAINT, "o", 3),
    ):
        if kept.any():
            (x, y), areas = geometry.places[kept].T, area * geometry.radii[kept] ** 2
            axes.scatter(x, y, areas, color, marker=marker, edgecolors="white", linewidths=rim, zorder=3)
            legend[name] = Line2D([], [], color=color, marker=marker, markersize=6, linestyle="")
    return legend


def _names(axes: Axes, names: list[str], geometry: Plan) -> None:
    backing = (
        None if geometry.circled else {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.2}
    )
    for node, (x, y) in zip(geometry.named, geometry.label_places, strict=True):
        axes.text(
            x,
            y,
            label(names[node]),
            size=geometry.font,
            ha="center",
            va="center_baseline",
            bbox=backing,
            zorder=4,
        )
    if geometry.lattice is not None:
        _rulers(axes, geometry.lattice, geometry.places, geometry.cell / 2 + 7)


def _rulers(axes: Axes, lattice: Floats, places: Floats, gap: float) -> None:
    """Number a grid's columns along its top, and its rows down its left."""
    corner = np.array([places[:, 0].min() - gap, places[:, 1].max() + gap])
    for axis in (0, 1):
        numbers, first = np.unique(np.abs(lattice[:, axis]), return_index=True)
        step = 1 + len(numbers) // 30
        for number, node in zip(numbers[::step], first[::step], strict=True):
            x, y = np.where(np.arange(2) == axis, places[node], corner)
            axes.text(x, y, f"{number:.0f}", color=MUTED, ha="center", va="center_baseline", zorder=4)


def _crop(figure: Figure, geometry: Plan, legend: Legend) -> None:
    """Size the figure to what was drawn, with the legend beneath."""
    count = len(figure.axes)
    (left, bottom), (right, top) = (
        geometry.corners.min(axis=0) - MARGIN,
        geometry.corners.max(axis=0) + MARGIN,
    )
    padding = max(0, LEGEND_ENTRY_WIDTH * len(legend) / count - (right - left)) / 2 + MARGIN * (count - 1)
    left, right = left - padding, right + padding
    bottom, top = bottom - LEGEND_HEIGHT * bool(legend), top + TITLE_HEIGHT * (count > 1)
    for axes in figure.axes:
        axes.set(xlim=(left, right), ylim=(bottom, top))
    figure.set_size_inches(count * (right - left) / 72, (top - bottom) / 72)
    if legend:
        names = sorted(legend, key=lambda name: name.startswith("weight"))
        figure.legend(
            [legend[name] for name in names],
            names,
            loc="lower center",
            ncols=len(names),
            handlelength=2,
            columnspacing=1.4,
        )
