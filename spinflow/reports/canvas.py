"""The look of every figure. matplotlib's own settings are left as they were found."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from spinflow.arrays import Floats
from spinflow.reports.colors import INK, MUTED, RULE

DPI = 200
# matplotlib's own font lacks Chinese, Japanese, Korean, Indic and Thai letters.
FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Micro Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
UNDATED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}

_lock = threading.RLock()  # matplotlib's settings belong to the whole process


class Canvas(Figure):
    """A figure that keeps its look wherever it is saved, and shows itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return picture(self, "png", dpi=110)


class Hints(Artist):
    """In SVG, a text that shows when the pointer rests on a place."""

    def __init__(self, places: Floats, radius: float, texts: Sequence[str]) -> None:
        super().__init__()
        self._places, self._radius, self._texts = places, radius, texts
        self.set_zorder(10)

    def draw(self, renderer: RendererBase) -> None:
        if writer := getattr(renderer, "writer", None):
            height = renderer.get_canvas_width_height()[1]
            for (x, y), text in zip(self.get_transform().transform(self._places), self._texts, strict=True):
                circle = {"cx": f"{x:.1f}", "cy": f"{height - y:.1f}", "r": f"{self._radius:.1f}"}
                writer.start("circle", circle, opacity="0")
                writer.element("title", text)
                writer.end("circle")


def drawn(draw: Callable[[Figure], None]) -> Figure:
    """A drawing that places its own axes calls `set_layout_engine(None)`, and is saved in half the time."""
    with _styled():
        figure = Canvas(layout="constrained")
        draw(figure)
    return figure


def text_widths(texts: Sequence[str]) -> Floats:
    """In font sizes."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    font.set_size(100, 72)
    advance = {
        letter: 1.0
        if east_asian_width(letter) in "WF" or not font.get_char_index(ord(letter))
        else font.load_char(ord(letter)).horiAdvance / 6400
        for letter in set("".join(texts))
    }
    return np.array([sum(map(advance.__getitem__, text)) for text in texts])


def picture(figure: Figure, format: str, dpi: int = DPI) -> bytes:
    """The figure as an SVG, PNG or PDF file, with the same bytes every time."""
    file = io.BytesIO()
    figure.savefig(file, format=format, dpi=dpi, metadata=UNDATED.get(format))
    return file.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with _lock, style.context(["default", _style()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # in SVG, the viewer's fonts draw it
        yield


@cache
def _style() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["sans-serif", *(name for name in FALLBACK_FONTS if name in installed)],
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "figure.constrained_layout.wspace": 0.06,
        "figure.constrained_layout.hspace": 0.06,
        "font.size": 8.5,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.titlesize": 9,
        "axes.titlelocation": "left",
        "axes.edgecolor": MUTED,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": RULE,
        "grid.linewidth": 0.5,
        "lines.linewidth": 1.3,
        "lines.markersize": 4,
        "legend.frameon": False,
        "legend.fontsize": 8,
        **{f"{axis}tick.color": MUTED for axis in "xy"},
        **{f"{axis}tick.labelcolor": INK for axis in "xy"},
        **{f"{axis}tick.labelsize": 8 for axis in "xy"},
        "svg.fonttype": "none",
        "svg.hashsalt": "spinflow",
        "pdf.fonttype": 42,
    }
