"""A matplotlib figure in the report's look, which goes into a page as SVG or stands alone."""

import io
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, Self

import numpy as np
from markupsafe import Markup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator
from rich.cells import cell_len, chop_cells

from skewtune.report.palette import GRID, INK, PAPER, themed
from skewtune.report.phrases import visible
from skewtune_trainables.arrays import Floats

_POINTS_PER_INCH = 72
_FONT_SIZE = 12
_MOST_TICKS = 8
_ROW_HEIGHT = 24
_NOTE_HEIGHT = 16
_LONGEST_NAME = 40
_CHARACTERS_ACROSS = 52
_LOG_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


class Plot(Figure):
    """One pair of axes, `ax`. Its margins are fixed: measuring text would double the cost."""

    def __init__(
        self,
        width: int = 480,
        height: int = 320,
        margins: tuple[int, int, int, int] = (24, 24, 44, 72),
    ) -> None:
        """In points, which a page takes as pixels. The margins run clockwise from the top."""
        inches = width / _POINTS_PER_INCH, height / _POINTS_PER_INCH
        super().__init__(inches, dpi=90, facecolor=PAPER)
        self.set_layout_engine("none")
        self.width, self.height, self._floor = width, height, -np.inf
        self.note = ""
        """What its marks mean and what it leaves out, for a file that has no caption."""
        self.has_rows = False
        top, right, bottom, left = np.divide(margins, (height, width, height, width))
        grid = self.add_gridspec(top=1 - top, right=1 - right, bottom=bottom, left=left)
        self.ax = self.add_subplot(grid[0], frameon=False, axisbelow=True)
        self.ax.set_title("", y=1)

    @classmethod
    def of_rows(
        cls, names: Sequence[str], rows: float, top: int = 12, bottom: int = 44, width: int = 320
    ) -> Self:
        """With room on the left for these names, and as high as that many `rows` of text."""
        left = 16 + 8 * max((cell_len(shortened(name)) for name in names), default=0)
        height = top + bottom + round(_ROW_HEIGHT * max(rows, 1))
        plot = cls(width + left, height, (top, 24, bottom, left))
        plot.has_rows = True
        plot.ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
        return plot

    def fit_scores(self, scores: Floats, lowest: float) -> Floats:
        """Sets the y limits, and gives each score's height. Those under `lowest` share a strip."""
        highest = float(scores.max())
        room = 0.06 * (highest - lowest) or 0.01 * abs(highest) or 0.01
        cut = bool(scores.min() < lowest - room)
        self._floor = lowest - room if cut else -np.inf
        self.ax.set_ylim(lowest - room * (3 if cut else 1), highest + room)
        return np.where(scores < self._floor, lowest - 2 * room, scores)

    def framed(
        self,
        x_title: str,
        y_title: str,
        x_names: Mapping[float, str] | None = None,
        y_names: Mapping[float, str] | None = None,
        whole_x: bool = False,
    ) -> Self:
        """With titles, and a grid that has numbers where it is given no names."""
        ax, (bottom, top), log = self.ax, self.ax.get_ylim(), self.ax.get_xscale() == "log"
        x_names = x_names or fitting(
            {x: f"{x:z.10g}" for x in _ticks(*ax.get_xlim(), log, whole_x)}
        )
        y_names = y_names or {y: f"{y:z.7g}" for y in _ticks(max(bottom, self._floor), top)}
        if self._floor > bottom:
            ax.axhspan(bottom, self._floor, color=GRID, alpha=0.6, linewidth=0, zorder=0)
            y_names = {(bottom + self._floor) / 2: "lower", **y_names}
        ax.minorticks_off()
        ax.tick_params(bottom=False, left=False, length=0, pad=6, labelsize=_FONT_SIZE)
        ax.grid(color=GRID, linewidth=1)
        for axis, title, names in (
            (ax.xaxis, x_title + " (log scale)" * log, x_names),
            (ax.yaxis, y_title, y_names),
        ):
            axis.set_ticks(list(names), [shortened(name) for name in names.values()])
            axis.set_label_text(title, fontsize=_FONT_SIZE, gid="title")
        return self.literal()

    def captioned(self, title: str = "") -> Self:
        """With the title, the legend and the note that a page sets itself, where they can wrap."""
        named = self.named_lines()
        if named:
            self.ax.legend(list(named), list(named.values()), facecolor=PAPER, edgecolor="none")
        self.ax.set_title(title, loc="left", y=1, fontsize=_FONT_SIZE + 1)
        lines = textwrap.wrap(visible(self.note), self.width // 6)
        box, added = self.ax.get_position(), _NOTE_HEIGHT * len(lines)
        self.height += added
        self.set_figheight(self.height / _POINTS_PER_INCH)
        kept = 1 - added / self.height
        self.ax.set_position((box.x0, 1 - kept * (1 - box.y0), box.width, kept * box.height))
        for place, line in enumerate(reversed(lines)):
            self.text(0.02, (5 + _NOTE_HEIGHT * place) / self.height, line, fontsize=10)
        return self.literal()

    def named_lines(self) -> dict[Line2D, str]:
        """The one on top comes first."""
        labels = {line: str(line.get_label()) for line in reversed(self.ax.lines)}
        return {line: label for line, label in labels.items() if not label.startswith("_child")}

    def literal(self) -> Self:
        """Keeps the text so far from being read as mathematics or TeX."""
        for text in self.findobj(Text):
            text.set_text(visible(text.get_text()))
            text.set_parse_math(False)
            text.set_usetex(False)
            text.set_color(INK)
        return self

    def svg(self) -> Markup:
        """What goes inside an `<svg>` element of a page, light or dark."""
        document, dpi, box = io.StringIO(), self.dpi, self.ax.get_position()
        gap = 26 / (self.height * box.height)
        is_above = self.ax.xaxis.get_label_position() == "top"
        self.ax.xaxis.set_label_coords(0.5, 1 + gap if is_above else -gap)
        self.ax.yaxis.set_label_coords((18 / self.width - box.x0) / box.width, 0.5)
        self.set_dpi(_POINTS_PER_INCH)
        self.draw(renderer := _PageRenderer(self.width, self.height, document))
        renderer.finalize()  # type: ignore[no-untyped-call]
        self.set_dpi(dpi)
        # The first definitions are a style sheet, which would apply to the whole page.
        inner = document.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
        return Markup(re.sub(r"\s*<[^>]+>", lambda tag: _compact(tag[0]), inner))

    def _repr_png_(self) -> bytes:
        """By this name a notebook shows it, though pyplot was never imported."""
        png = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # Of letters that its font lacks.
            FigureCanvasAgg(self).print_png(png)  # type: ignore[no-untyped-call]
        return png.getvalue()


class _PageRenderer(RendererSVG):
    """Leaves text to the browser, which has fonts for every script, and makes a `gid` a class.

    matplotlib's own SVG text takes a global setting, and its ids would repeat from plot to plot.
    """

    writer: Any

    def __init__(self, width: int, height: int, document: io.StringIO) -> None:
        super().__init__(width, height, document)  # type: ignore[no-untyped-call]
        self._gids: list[str | None] = []

    def open_group(self, s: str, gid: Any = None) -> None:
        self._gids.append(gid)
        if gid:
            self.writer.start("g", {"class": gid})

    def close_group(self, s: str) -> None:
        if self._gids.pop():
            self.writer.end("g")

    def get_text_width_height_descent(self, *_: Any, **__: Any) -> tuple[float, float, float]:
        """With no width, text is drawn at its anchor."""
        return 0, _FONT_SIZE, _FONT_SIZE / 4

    def draw_text(self, gc: Any, x: float, y: float, s: str, *_: Any, **drawn: Any) -> None:
        text = drawn["mtext"]
        anchor = {"left": "start", "center": "middle", "right": "end"}[text.get_ha()]
        turn = f" rotate({-angle:g})" if (angle := text.get_rotation()) else ""
        place = {"transform": f"translate({x:f} {y:f}){turn}", "text-anchor": anchor}
        self.writer.element("text", s, place)


def _compact(tag: str) -> str:
    return themed(" ".join(re.sub(r"(\.\d\d)\d+", r"\1", tag).split()))


def shortened(name: str, cells: int = _LONGEST_NAME) -> str:
    """Without its middle, since the names of variants differ at their ends."""
    if cell_len(name := visible(name)) <= cells:
        return name
    return f"{chop_cells(name, cells // 2)[0]}…{chop_cells(name[::-1], cells // 2 - 1)[0][::-1]}"


def fitting(names: Mapping[float, str]) -> dict[float, str]:
    """As many of an x axis's labels as fit side by side, at equal steps."""
    widest = max(map(cell_len, names.values()), default=0)
    step = ceil(len(names) * (widest + 1) / _CHARACTERS_ACROSS)
    return dict(list(names.items())[:: max(step, 1)])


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
