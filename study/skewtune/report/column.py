"""A plot laid out again for one column of a paper that may be printed in grey."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from functools import cache
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import fontManager, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from rich.cells import cell_len, chop_cells

from skewtune.report.palette import INK
from skewtune.report.phrases import visible
from skewtune.report.plot import Plot

WIDTH_INCHES = 3.3
FONT_POINTS = 7.5
DOTS_PER_INCH = 300
_FONT = "DejaVu Sans"
_AXES_INCHES = 2.3
_SHRINK, _SHRINK_MARKERS = 0.6, 0.7
_CHARACTERS_ACROSS = 52
_DASHES = (
    *("solid", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 1.5, 1, 1.5))),
    *((0, (10, 3)), (0, (4, 1.5, 1, 1.5, 1, 1.5))),
)
# Publishers refuse matplotlib's default, Type 3 fonts. 42 embeds TrueType.
_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "pdf.use14corefonts": False,
    "savefig.bbox": "standard",
}


def column_files(plot: Plot) -> dict[str, bytes]:
    """Its PDF and its PNG, by suffix. This changes the plot."""
    files = {}
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(action="ignore"):
        fit_to_column(plot)
        for suffix, metadata in {"pdf": {"CreationDate": None}, "png": {}}.items():
            file = io.BytesIO()
            plot.savefig(
                file, format=suffix, dpi=DOTS_PER_INCH, facecolor="white", metadata=metadata
            )
            files[suffix] = file.getvalue()
    return files


def fit_to_column(plot: Plot) -> None:
    FigureCanvasAgg(plot)
    _restyle_lines(plot)
    plot.ax.tick_params(pad=3)
    _add_legend(plot)
    plot.ax.xaxis.label.set_text(_wrapped(plot.ax.get_xlabel(), 28 if plot.has_rows else 44))
    plot.ax.yaxis.label.set_text(_wrapped(plot.ax.get_ylabel(), 36))
    across = [_printable(label.get_text()) for label in plot.ax.get_xticklabels()]
    plot.ax.set_xticks(plot.ax.get_xticks(), across)
    height = _AXES_INCHES
    if plot.has_rows:
        names = [_wrapped(label.get_text(), 24) for label in plot.ax.get_yticklabels()]
        plot.ax.set_yticks(plot.ax.get_yticks(), names)
        lines = 1 + max((name.count("\n") for name in names), default=0)
        height = max(_SHRINK * plot.height, 40 + 10 * lines * len(names)) / 72 + 0.1
    for text in plot.findobj(Text):
        text.set(fontsize=FONT_POINTS, fontfamily=_fonts(text.get_text()), color=INK)
        text.set(parse_math=False, usetex=False)
    height += sum(legend.get_window_extent().height for legend in plot.legends) / plot.dpi
    plot.set_size_inches(WIDTH_INCHES, height)
    layout = ConstrainedLayoutEngine(h_pad=0.04, w_pad=0.04)
    layout.execute(plot)
    if _thin_x_labels(plot):
        layout.execute(plot)


def _restyle_lines(plot: Plot) -> None:
    """Each named line gets a dash of its own, beside its marker and its colour."""
    for line in plot.ax.lines:
        line.set_linewidth(max(0.7, _SHRINK * line.get_linewidth()))
        line.set_markersize(_SHRINK_MARKERS * line.get_markersize())
        line.set_markeredgewidth(_SHRINK * line.get_markeredgewidth())
    drawn = [line for line in plot.named_lines() if line.get_linestyle() != "None"]
    for line, dash in zip(drawn, cycle(_DASHES)):
        line.set(linestyle=dash, linewidth=max(1.0, line.get_linewidth()))
    for line in (*plot.ax.get_xgridlines(), *plot.ax.get_ygridlines()):
        line.set(color="#d9d9d9", linewidth=0.4)


def _add_legend(plot: Plot) -> None:
    """Below the axes, where it hides nothing. The plot's note is its title."""
    named = {line: _wrapped(name, 44) for line, name in plot.named_lines().items() if name}
    if not (named or plot.note):
        return
    widest = max(map(cell_len, named.values()), default=0)
    plot.legend(
        list(named),
        list(named.values()),
        loc="outside lower center",
        ncols=max(1, _CHARACTERS_ACROSS // (widest + 10)),
        title=_wrapped(plot.note, _CHARACTERS_ACROSS) or None,
        fontsize=FONT_POINTS,
        handlelength=3.5,
        columnspacing=1,
        labelspacing=0.3,
        borderaxespad=0.2,
        frameon=False,
        alignment="left",
    )


def _thin_x_labels(plot: Plot) -> bool:
    """Drops labels at equal steps until none touch, and says whether it dropped any."""
    ticks, labels = plot.ax.get_xticks(), plot.ax.get_xticklabels()
    boxes, step = [label.get_window_extent() for label in labels], 1
    while any(left.x1 + 3 > right.x0 for left, right in pairwise(boxes[::step])):
        step += 1
    if step > 1:
        plot.ax.set_xticks(ticks[::step], [label.get_text() for label in labels[::step]])
    return step > 1


def _wrapped(text: str, cells: int) -> str:
    lines = textwrap.wrap(_printable(visible(text)), cells)
    return "\n".join(part for line in lines for part in chop_cells(line, cells))


def _printable(text: str) -> str:
    """A letter that no installed font has is spelt out, so that names do not all become boxes."""
    return "".join(c if _font_with(c) else c.encode("unicode_escape").decode() for c in text)


def _fonts(letters: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([_FONT, *filter(None, map(_font_with, letters))]))


@cache
def _font_with(letter: str) -> str | None:
    if letter.isascii():
        return _FONT
    # Only TrueType outlines can be embedded. matplotlib's last resort has a box for every letter.
    others = [
        font
        for font in fontManager.ttflist
        if Path(font.fname).suffix.lower() == ".ttf"
        and (font.weight, font.style) == (400, "normal")
        and "Last Resort" not in font.name
    ]
    for font in sorted(others, key=lambda font: (font.name != _FONT, font.name)):
        if get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None
