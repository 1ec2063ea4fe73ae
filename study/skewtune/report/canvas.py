"""A matplotlib drawing whose words the page sets.

matplotlib would need a global setting to write SVG text, reads `$` as mathematics, and has no
font for most scripts. The browser has none of these troubles, and is quicker too.
"""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from skewtune.report.palette import GRID, themed
from skewtune_trainables.arrays import Floats

Anchor = Literal["start", "middle", "end"]

_POINTS_PER_INCH = 72
_MOST_TICKS = 8
_LOG_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: Anchor
    role: str


@dataclass(frozen=True)
class Chart:
    width: int
    height: int
    shapes: Markup
    """SVG elements, which hold no text."""
    labels: list[Label]


class Canvas:
    def __init__(self, width: int, height: int, margins: tuple[int, int, int, int]) -> None:
        """In pixels. The margins run clockwise from the top."""
        self._width, self._height = width, height
        self._floor = -np.inf
        self._labels: list[Label] = []
        top, right, bottom, left = margins
        inches = width / _POINTS_PER_INCH, height / _POINTS_PER_INCH
        self._figure = Figure(inches, dpi=_POINTS_PER_INCH, frameon=False)
        self._figure.set_layout_engine("none")
        inner = 1 - (left + right) / width, 1 - (top + bottom) / height
        self.axes = self._figure.add_axes((left / width, bottom / height, *inner))
        self.axes.set_axis_off()

    def label(
        self,
        at: tuple[float, float],
        text: str,
        shift: tuple[float, float] = (0, 0),
        anchor: Anchor = "middle",
        role: str = "tick",
    ) -> None:
        """At a point of the data, shifted right and down by pixels. Set the limits first."""
        x, y = self.axes.transData.transform(at)
        place = round(x + shift[0], 1), round(self._height - y + shift[1], 1)
        self._labels.append(Label(*place, text, anchor, role))

    def fit_scores(self, scores: Floats, lowest: float) -> Floats:
        """Sets the y limits, and gives each score's height. Those under `lowest` share a strip."""
        highest = float(scores.max())
        room = 0.06 * (highest - lowest) or 0.01 * abs(highest) or 0.01
        cut = bool(scores.min() < lowest - room)
        self._floor = lowest - room if cut else -np.inf
        self.axes.set_ylim(lowest - room * (3 if cut else 1), highest + room)
        return np.where(scores < self._floor, lowest - 2 * room, scores)

    def frame(
        self,
        x_title: str,
        y_title: str,
        whole_x: bool = False,
        x_names: Mapping[float, str] | None = None,
    ) -> None:
        """Fixes the limits, and adds the grid with its numbers or, along x, with names."""
        (left, right), (bottom, top) = self.axes.get_xlim(), self.axes.get_ylim()
        self.axes.set(xlim=(left, right), ylim=(bottom, top))
        log = self.axes.get_xscale() == "log"
        xs, ys = _ticks(left, right, log, whole_x), _ticks(max(bottom, self._floor), top)
        x_names = x_names or {x: f"{x:g}" for x in xs}
        if self._floor > bottom:
            self.axes.axhspan(bottom, self._floor, color=GRID, alpha=0.6, linewidth=0, zorder=0)
            self.label((left, (bottom + self._floor) / 2), "lower", (-6, 0), "end")
        self.axes.vlines(list(x_names), bottom, top, GRID, linewidth=1, zorder=0)
        self.axes.hlines(ys, left, right, GRID, linewidth=1, zorder=0)
        for x, name in x_names.items():
            self.label((x, bottom), name, (0, 12))
        for y in ys:
            self.label((left, y), f"{y:z.7g}", (-6, 0), "end")
        self.label((right, bottom), x_title + " (log scale)" * log, (0, 30), "end", "title")
        self.label((left, top), y_title, (-44, -14), "start", "title")

    def chart(self) -> Chart:
        document = io.StringIO()
        FigureCanvasSVG(self._figure).print_svg(document)  # type: ignore[no-untyped-call]
        svg = document.getvalue()
        svg = svg[svg.index('<g id="figure_1"') : svg.rindex("</svg>")]
        # A page holds many charts, so a group's id, which would repeat, becomes its class.
        svg = re.sub(r'<g id="(\w+)"', r'<g class="\1"', svg)
        svg = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", svg))
        return Chart(self._width, self._height, Markup(themed(svg)), self._labels)


def round_limits(low: float, high: float) -> tuple[float, float]:
    """Round numbers that hold both."""
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(low, high)
    return float(ticks[0]), float(ticks[-1])


def _ticks(low: float, high: float, log: bool = False, whole: bool = False) -> list[float]:
    even = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10], integer=whole)
    if not log or high < 5 * low:
        return [float(f"{t:.12g}") for t in even.tick_values(low, high) if low <= t <= high]
    for multiples in _LOG_STEPS:
        found = LogLocator(subs=multiples, numticks=1000).tick_values(low, high)
        ticks = [tick for tick in found if low <= tick <= high]
        if len(ticks) < _MOST_TICKS:
            break
    return ticks[:: 1 + (len(ticks) - 1) // _MOST_TICKS]
