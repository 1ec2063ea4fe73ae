"""The report's plots of a data set that is split by time."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np

from skewtune.report.canvas import Canvas, Chart
from skewtune.report.palette import GRID, INK, PAPER, Style
from skewtune.results.model import Period

_SIZE, _MARGINS = (480, 280), (26, 30, 40, 54)
_CHARACTERS_ACROSS = 44


def score_chart(
    periods: Sequence[Period], styles: Mapping[str, Style], y_title: str
) -> Chart | None:
    """A period with no score breaks the line."""
    names = dict.fromkeys(name for period in periods for name in period.scores)
    if not names:
        return None
    canvas = Canvas(*_SIZE, _MARGINS)
    for name in reversed(names):
        style = styles[name]
        canvas.axes.plot(
            [period.scores.get(name, np.nan) for period in periods],
            color=style.colour,
            linestyle=style.dash,
            linewidth=2,
            marker=style.marker,
            markersize=8,
            markeredgecolor=PAPER,
            gid=style.key,
        )
    scores = np.array([score for period in periods for score in period.scores.values()])
    canvas.fit_scores(scores, scores.min())
    return _framed(canvas, periods, y_title)


def share_chart(periods: Sequence[Period], positive: str) -> Chart:
    """Periods that were scored are darker."""
    canvas = Canvas(*_SIZE, _MARGINS)
    shares = [100 * period.positive_share for period in periods]
    colours = [INK if period.scores else GRID for period in periods]
    canvas.axes.bar(range(len(periods)), shares, 0.6, color=colours, edgecolor=INK, linewidth=0.6)
    return _framed(canvas, periods, f"% of rows in class {positive}")


def _framed(canvas: Canvas, periods: Sequence[Period], y_title: str) -> Chart:
    canvas.axes.set_xlim(-0.6, len(periods) - 0.4)
    step = ceil(len(periods) * (max(len(p.start) for p in periods) + 2) / _CHARACTERS_ACROSS)
    names = {float(x): periods[x].start for x in range(0, len(periods), step)}
    canvas.frame("start of the period", y_title, x_names=names)
    return canvas.chart()
