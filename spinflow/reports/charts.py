"""The kinds of chart that reports are made of. Names arrive already made safe by `wording.label`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.reports.colors import FAINT, INK, MARKERS, MUTED, NEGATIVE, POSITIVE, RULE, SERIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from spinflow.reports.network import Network

WIDTH = 8.6  # inches
TICK_WIDTH = 0.5
AXIS_HEIGHT = 0.42  # of an x axis's numbers and title
PANEL_GAP = 0.25
ROW_FONT = 8  # points
MOST_ROWS = 40  # in a chart with one row for each edge or variable

Numbers = Sequence[float | None] | Floats


@dataclass(frozen=True)
class Column:
    """One panel of `rows`: a value, and maybe an interval, for each row."""

    title: str
    values: Numbers
    low: Numbers | None = None
    high: Numbers | None = None
    share: bool = False
    """Whether the axis runs from 0 to 1."""
    mark: float = 0
    """Where the reference line goes."""


@dataclass(frozen=True)
class Curve:
    name: str
    x: Numbers
    y: Numbers
    low: Numbers | None = None
    high: Numbers | None = None


@dataclass(frozen=True)
class Panel:
    """Curves on one pair of axes."""

    curves: Sequence[Curve]
    x_label: str
    y_label: str
    title: str = ""
    log_x: bool = False
    x_mark: float | None = None
    y_mark: float | None = None
    shares: bool = False
    """Whether y runs from 0 to 1."""


def network(figure: Figure, network: Network, **options: Any) -> None:
    from spinflow.reports.drawing import draw

    draw(figure, network, **options)


def rows(figure: Figure, labels: Sequence[str], columns: Sequence[Column]) -> None:
    """A dot for each of the first rows, in panels side by side."""
    from matplotlib.transforms import ScaledTranslation

    from spinflow.reports.canvas import text_widths

    labels = labels[:MOST_ROWS]
    heights = np.arange(len(labels))
    width, height = min(WIDTH, 4 + 2.3 * len(columns)), 0.7 + 0.165 * max(len(labels), 3)
    left = min((text_widths(labels).max(initial=0) + 2) * ROW_FONT / 72, 0.7 * width)
    pitch = (width - left) / len(columns)
    figure.set_layout_engine(None)
    figure.set_size_inches(width, height)
    for index, column in enumerate(columns):
        box = np.array([left + index * pitch, AXIS_HEIGHT, pitch - PANEL_GAP, height - AXIS_HEIGHT - 0.05])
        axes = figure.add_axes(tuple(box / (width, height, width, height)), ylim=(len(labels) - 0.4, -0.6))
        _dots(axes, heights, column)
        axes.locator_params(axis="x", nbins=8 if len(columns) == 1 else 5)
    edge = figure.axes[0].get_yaxis_transform() + ScaledTranslation(-0.05, 0, figure.dpi_scale_trans)
    for row, text in enumerate(labels):  # as ticks, they would take longer than all the rest
        figure.axes[0].text(0, row, text, size=ROW_FONT, ha="right", va="center_baseline", transform=edge)


def _dots(axes: Axes, heights: Ints, column: Column) -> None:
    values = _floats(column.values[:MOST_ROWS])
    axes.axvline(column.mark, color=MUTED, linewidth=0.7)
    _spans(axes, heights, 0, 1, color=RULE, linewidth=0.5, transform=axes.get_yaxis_transform(), zorder=0)
    for kept, color, marker in ((values >= 0, POSITIVE, "o"), (values < 0, NEGATIVE, "s")):
        if column.low is not None and column.high is not None:
            low, high = (_floats(end[:MOST_ROWS])[kept] for end in (column.low, column.high))
            _spans(axes, heights[kept], low, high, color=color, linewidth=2.2, alpha=0.4)
        elif not column.share:
            _spans(axes, heights[kept], 0, values[kept], color=color, linewidth=0.7, alpha=0.6)
        axes.plot(values[kept], heights[kept], marker, color=color)
    axes.set_xlabel(column.title)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    if column.share:
        axes.set_xlim(-0.03, 1.03)


def _spans(axes: Axes, heights: Ints, left: Floats | float, right: Floats | float, **style: Any) -> None:
    """Level lines as one broken line, which is drawn far sooner than many."""
    ends = np.column_stack(np.broadcast_arrays(left, right, np.full(len(heights), np.nan)))
    axes.plot(ends.ravel(), heights.repeat(3), solid_capstyle="butt", **style)


def panels(figure: Figure, panels: Sequence[Panel]) -> None:
    """Panels in a grid, with one legend. A curve's name decides its colour and marker."""
    names = list(dict.fromkeys(curve.name for panel in panels for curve in panel.curves))
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    legend_rows = -(-len(names) // 3) if len(names) > 1 else 0
    figure.set_size_inches(
        WIDTH if across > 1 else 6, (2.7 if across > 1 else 3.2) * down + 0.2 * legend_rows
    )
    handles: dict[str, Any] = {}
    for position, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, position)
        handles |= plot(axes, panel, names)
    if legend_rows:
        below: Any = "outside lower center"  # which matplotlib's annotations lack
        figure.legend(handles.values(), handles, loc=below, ncols=min(len(names), 3))


def plot(axes: Axes, panel: Panel, names: Sequence[str]) -> dict[str, Any]:
    """Draw one panel, and return its lines by name."""
    lines = {}
    for curve in panel.curves:
        index, x = names.index(curve.name), _floats(curve.x)
        color, marker = SERIES[index % len(SERIES)], MARKERS[index % len(MARKERS)] if len(x) <= 30 else ""
        if curve.low is not None and curve.high is not None:
            axes.fill_between(
                x, _floats(curve.low), _floats(curve.high), color=color, alpha=0.16, linewidth=0
            )
        (lines[curve.name],) = axes.plot(x, _floats(curve.y), color=color, marker=marker, markersize=3.2)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title)
    axes.grid(axis="y")
    if panel.log_x:
        logarithmic(axes)
    if panel.shares:
        axes.set_ylim(-0.03, 1.03)
    if panel.x_mark is not None:
        axes.axvline(panel.x_mark, color=INK, linewidth=0.8, linestyle=":")
    if panel.y_mark is not None:
        axes.axhline(panel.y_mark, color=INK, linewidth=0.8, linestyle=":")
    return lines


def logarithmic(axes: Axes) -> None:
    """A logarithmic x axis with plain numbers."""
    from matplotlib.ticker import LogLocator

    axes.set_xscale("log")
    low, high = sorted(axes.get_xlim())
    room = int(axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi / TICK_WIDTH)
    subs = next((each for each in ((1, 2, 5), (1, 3)) if len(each) * np.log10(high / low) <= room + 1), (1,))
    axes.xaxis.set_major_locator(LogLocator(subs=subs, numticks=room if subs == (1,) else None))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
    axes.minorticks_off()


def agreement(axes: Axes, x: Numbers, y: Numbers, x_label: str, y_label: str) -> None:
    """Points that lie on the diagonal when two things agree."""
    many = len(x) > 2000
    size, alpha = (2, 0.3) if many else (3.5, 0.65)
    axes.plot(
        _floats(x), _floats(y), "o", color=POSITIVE, markersize=size, alpha=alpha, mew=0, rasterized=many
    )
    low, high = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    axes.plot([low, high], [low, high], color=FAINT, linewidth=0.8, zorder=0)
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(low, high), ylim=(low, high))


def histograms(figure: Figure, samples: Mapping[str, Numbers]) -> None:
    across = min(len(samples), 3)
    down = -(-len(samples) // across)
    figure.set_size_inches(WIDTH if across > 1 else 6, (2.6 if down == 1 else 1.8) * down)
    for index, (title, numbers) in enumerate(samples.items()):
        axes, values = figure.add_subplot(down, across, index + 1), _floats(numbers)
        varies = np.ptp(values) > 1e-9 * np.abs(values).max()
        reach = max(0.5, 1e-3 * abs(values[0]))
        counts, bounds = np.histogram(values, 30, None if varies else (values[0] - reach, values[0] + reach))
        axes.stairs(counts, bounds, fill=True, color=POSITIVE)
        axes.set(xlabel=title, ylabel="" if index % across else "Rows")


def _floats(numbers: Numbers) -> Floats:
    return np.array(numbers, dtype=float)
