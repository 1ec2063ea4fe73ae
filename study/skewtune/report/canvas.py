"""A matplotlib drawing whose words the page sets.

matplotlib would need a global setting to write SVG text, reads `$` as mathematics, and has no
font for most scripts. The browser has none of these troubles, and is quicker too.
"""

import io
import re
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

Anchor = Literal["start", "middle", "end"]

GRID = "#e6e9ee"
_POINTS_PER_INCH = 72
_MOST_TICKS = 8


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

    def frame(self, x_title: str, y_title: str, whole_x: bool = False) -> None:
        """Fixes the limits, and adds the grid with its numbers."""
        (left, right), (bottom, top) = self.axes.get_xlim(), self.axes.get_ylim()
        self.axes.set(xlim=(left, right), ylim=(bottom, top))
        xs = _ticks(left, right, log=self.axes.get_xscale() == "log", whole=whole_x)
        ys = _ticks(bottom, top)
        self.axes.vlines(xs, bottom, top, GRID, linewidth=1, zorder=0)
        self.axes.hlines(ys, left, right, GRID, linewidth=1, zorder=0)
        for x in xs:
            self.label((x, bottom), f"{x:g}", (0, 12))
        for y in ys:
            self.label((left, y), f"{y:g}", (-6, 0), "end")
        self.label((right, bottom), x_title, (0, 30), "end", "title")
        self.label((left, top), y_title, (-34, -14), "start", "title")

    def chart(self) -> Chart:
        document = io.StringIO()
        FigureCanvasSVG(self._figure).print_svg(document)  # type: ignore[no-untyped-call]
        svg = document.getvalue()
        svg = svg[svg.index('<g id="figure_1"') : svg.rindex("</svg>")]
        # A page holds many charts, so a group's id, which would repeat, becomes its class.
        svg = re.sub(r'<g id="(\w+)"', r'<g class="\1"', svg)
        svg = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", svg))
        return Chart(self._width, self._height, Markup(svg), self._labels)


def round_limits(low: float, high: float) -> tuple[float, float]:
    """Round numbers that hold both."""
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(low, high)
    return float(ticks[0]), float(ticks[-1])


def _ticks(low: float, high: float, log: bool = False, whole: bool = False) -> list[float]:
    even = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10], integer=whole)
    if not log or high < 5 * low:
        return [round(t, 12) for t in even.tick_values(low, high) if low <= t <= high]
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        found = LogLocator(subs=multiples, numticks=1000).tick_values(low, high)
        ticks = [tick for tick in found if low <= tick <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks[:: 1 + (len(ticks) - 1) // _MOST_TICKS]
