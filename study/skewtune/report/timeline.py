"""The plots of a study by time. Both have the same axis, which is the time itself."""

from collections.abc import Mapping, Sequence
from datetime import UTC

import numpy as np
from matplotlib.dates import AutoDateLocator, date2num, num2date

from skewtune.report.palette import GRID, INK, Style
from skewtune.report.plot import Plot, fitting, shortened
from skewtune.results.model import Period
from skewtune_trainables.arrays import Floats

_LONGEST_END = 5
"""The first and the last period are drawn at most this many times as long as the others together,
so that one stray date does not squash the rest."""


class Timeline:
    def __init__(self, periods: Sequence[Period], column: str) -> None:
        self._periods, self._column = periods, shortened(column)
        texts = np.array([(period.start, period.end) for period in periods])
        try:
            times, self._is_date = texts.astype(float), False
        except ValueError:
            times, self._is_date = _days(texts), True
        starts, ends = times.T
        room = min(starts[1:] - ends[:-1], default=1.0) / 2
        borders = np.append(starts[0] - room, ends + room)
        if len(periods) > 2:
            longest = _LONGEST_END * (borders[-2] - borders[1])
            borders = borders.clip(borders[1] - longest, borders[-2] + longest)
        self._borders, self._middles = borders, (borders[:-1] + borders[1:]) / 2

    def scores(self, styles: Mapping[str, Style], y_title: str) -> Plot | None:
        """Of the methods in `styles`. A period with no score breaks the line."""
        periods = self._periods
        if not (names := [name for name in styles if any(name in p.scores for p in periods)]):
            return None
        plot = Plot(height=280)
        for name in reversed(names):
            line = [period.scores.get(name, np.nan) for period in periods]
            plot.ax.plot(self._middles, line, linewidth=2, **styles[name].line(name))
        scores = np.array([p.scores[name] for p in periods for name in names if name in p.scores])
        plot.fit_scores(scores, scores.min())
        if first := next(place for place, period in enumerate(periods) if period.scores):
            plot.ax.axvspan(*self._borders[[0, first]], color=GRID, linewidth=0, zorder=0)
            above = plot.ax.get_xaxis_transform()
            plot.ax.text(self._borders[0], 1.02, "no test score", transform=above)
        return self._framed(plot, y_title)

    def shares(self, positive: str) -> Plot:
        plot, shares = Plot(height=280), [100 * each.positive_share for each in self._periods]
        colours = [INK if period.scores else GRID for period in self._periods]
        widths = 0.85 * np.diff(self._borders)
        plot.ax.bar(self._middles, shares, widths, color=colours, edgecolor=INK, linewidth=0.6)
        plot.note = "A bar is a period. The pale ones have no test score."
        return self._framed(plot, f"% of rows in class {shortened(positive, 16)}")

    def _framed(self, plot: Plot, y_title: str) -> Plot:
        low, high = self._borders[[0, -1]]
        plot.ax.set_xlim(low, high)
        if not self._is_date:
            return plot.framed(self._column, y_title, whole_x=high - low > 2)
        names, shared = _round_dates(low, high)
        title = f"{self._column} ({shared})" if shared else self._column
        return plot.framed(title, y_title, fitting(names))


def _days(texts: np.typing.NDArray[np.str_]) -> Floats:
    return np.asarray(date2num(texts.astype("datetime64[s]")))  # type: ignore[no-untyped-call]


def _round_dates(low: float, high: float) -> tuple[dict[float, str], str]:
    """Labels that are as short as can be, and the year or day that they all share and leave out."""
    locator = AutoDateLocator(UTC, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ticks = locator.tick_values(*num2date([low, high], UTC))  # type: ignore[no-untyped-call]
    dates = {t: num2date(t, UTC) for t in ticks if low <= t <= high}  # type: ignore[no-untyped-call]

    def written(form: str) -> set[str]:
        return {f"{date:{form}}" for date in dates.values()}

    if written("%H:%M:%S") != {"00:00:00"}:
        clock = "%H:%M" if written("%S") == {"00"} else "%H:%M:%S"
        forms = (clock, "%d %b %Y") if len(written("%F")) == 1 else (f"%d %b {clock}", "%Y")
    elif written("%d") != {"01"}:
        forms = ("%d %b", "%Y") if len(written("%Y")) == 1 else ("%d %b %Y", "")
    else:
        forms = ("%Y" if written("%m") == {"01"} else "%b %Y", "")
    names = {tick: f"{date:{forms[0]}}" for tick, date in dates.items()}
    return names, " to ".join(sorted(written(forms[1]))) if forms[1] else ""
