"""The report's plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np
from matplotlib.transforms import ScaledTranslation
from rich.cells import cell_len
from rich.text import Text

from skewtune.report.palette import GRID, INK, Style, loss_styles
from skewtune.report.phrases import visible
from skewtune.report.plot import Plot
from skewtune.report.searches import Learning, Searched, Tried
from skewtune.results.model import Period
from skewtune.results.scores import Interval, Ranking
from skewtune_trainables.arrays import Floats

MOST_POINTS = 250
_CHARACTERS_ACROSS = 44
_FEWEST_FOR_QUARTILES = 4


@dataclass(frozen=True)
class Sweep:
    """The score against one setting."""

    methods: list[str]
    losses: dict[str, Style]
    configs: int
    shown: int
    chart: Plot
    absent: list[str]
    """Losses whose configs do not have the setting."""
    ringed: bool
    levelled: bool
    """A best config has a ring or, if it does not have the setting, a level line."""


def learning_chart(
    learnings: Mapping[str, Learning], styles: Mapping[str, Style], y_title: str
) -> Plot:
    """The first method lies on top. One that has no epochs, as a forest, is a level line."""
    plot = Plot(580, max(320, min(440, 30 * len(learnings))))
    if not learnings:
        return plot.framed("epoch", y_title)
    epochs = max(2, *(len(learning.curve) for learning in learnings.values()))
    curves = [np.array(learning.curve) for learning in learnings.values()]
    # The first epochs may lie far below the rest, where the methods differ.
    settled = np.concatenate([np.resize(curve[len(curve) // 5 :], epochs) for curve in curves])
    scores = np.concatenate(curves)
    lowest = min(_lowest_usual(settled), scores.max() - 0.1 * abs(scores.max()))
    lowest = lowest if next(iter(learnings.values())).sign > 0 else scores.min()
    heights = plot.fit_scores(scores, max(lowest, scores.min()))
    by_method = np.split(heights, np.cumsum([len(curve) for curve in curves]))
    for (name, learning), curve in reversed(list(zip(learnings.items(), by_method, strict=False))):
        if len(curve) == 1:
            xs, ys, width, dots = np.array([1, epochs]), curve[[0, 0]], 1.2, []
        else:
            some = np.linspace(1, len(curve), min(len(curve), MOST_POINTS)).round().astype(int)
            xs = np.union1d(some, [learning.kept])
            ys, width, dots = curve[xs - 1], 2.0, [int(np.searchsorted(xs, learning.kept))]
        plot.ax.plot(xs, ys, linewidth=width, markevery=dots, **styles[name].line(name))
    return plot.framed("epoch", y_title, whole_x=True)


def sweep(searches: Sequence[Searched], key: str, y_title: str) -> Sweep | None:
    """For the first method that varied the setting, and its variants under other names."""
    candidates = [s for s in searches if any(_has_number(config, key) for config in s.tried)]
    for kind in dict.fromkeys(searched.method for searched in candidates):
        variants = [searched for searched in candidates if searched.method == kind]
        tried = [config for s in variants for config in s.tried if _has_number(config, key)]
        if len({config.params[key] for config in tried}) > 1:
            return _sweep(variants, tried, key, y_title)
    return None


def _sweep(variants: list[Searched], tried: list[Tried], key: str, y_title: str) -> Sweep:
    step = ceil(len(tried) / MOST_POINTS)
    shown = [config for place, config in enumerate(tried) if config.best or place % step == 0]
    styles = loss_styles(sorted({_loss(config) for s in variants for config in s.tried}))
    absent = sorted(styles.keys() - {_loss(config) for config in tried})
    losses = {loss: style for loss, style in styles.items() if loss not in absent}
    plot = Plot(height=300)
    xs = np.array([config.params[key] for config in shown])
    if xs.min() > 0 and any(getattr(s.domains.get(key), "log", key == "lr") for s in variants):
        plot.ax.set_xscale("log")
    levels = [c.score for s in variants for c in s.tried if c.best and not _has_number(c, key)]
    scores, best = np.array([c.score for c in shown]), np.array([c.best for c in shown])
    lowest = min([_lowest_usual(scores), *scores[best], *levels])
    if any(searched.learning and searched.learning.sign < 0 for searched in variants):
        lowest = min([*scores, *levels])
    ys = plot.fit_scores(np.append(scores, levels), lowest)[: len(shown)]
    for level in levels:
        plot.ax.axhline(level, color=INK, linestyle="dashed", linewidth=1, gid="level")
    for pruned, (loss, style) in product((True, False), losses.items()):
        own = [(_loss(config), config.pruned) == (loss, pruned) for config in shown]
        hollow = {"markerfacecolor": "none", "markeredgecolor": style.colour, "markersize": 6}
        look = style.line(None if pruned else loss, linestyle="none", **hollow if pruned else {})
        plot.ax.plot(xs[own], ys[own], markeredgewidth=1.3 if pruned else 0.6, **look)
    plot.ax.plot(xs[best], ys[best], "o", ms=19, mfc="none", mec=INK, gid="best")
    marked = bool(best.any()), bool(levels)
    names = [searched.name for searched in variants]
    return Sweep(names, losses, len(tried), len(shown), plot.framed(key, y_title), absent, *marked)


def interval_chart(
    bars: Mapping[str, tuple[float, Interval]], styles: Mapping[str, Style], x_title: str
) -> Plot:
    """A row for each value, with its interval."""
    names = {float(place): _short(name, 40) for place, name in enumerate(bars)}
    left = 16 + 8 * max(map(cell_len, names.values()), default=0)
    plot = Plot(384 + left, 56 + 24 * max(len(bars), 1), (12, 24, 44, left))
    for place, (name, (value, interval)) in enumerate(bars.items()):
        colour = styles[name].colour if name in styles else INK
        plot.ax.plot(interval, (place, place), color=colour, linewidth=3, alpha=0.4)
        plot.ax.plot(value, place, "o", color=colour)
    plot.ax.set_ylim(len(bars) - 0.5, -0.5)
    return plot.framed(f"{x_title}, with 95 % interval", "", y_names=names)


def period_chart(
    periods: Sequence[Period], styles: Mapping[str, Style], y_title: str
) -> Plot | None:
    """A period with no score breaks the line."""
    if not (names := dict.fromkeys(name for period in periods for name in period.scores)):
        return None
    plot = Plot(height=280)
    for name in reversed(names):
        line = [period.scores.get(name, np.nan) for period in periods]
        plot.ax.plot(line, linewidth=2, **styles[name].line(name))
    scores = np.array([score for period in periods for score in period.scores.values()])
    plot.fit_scores(scores, scores.min())
    return _over_time(plot, periods, y_title)


def share_chart(periods: Sequence[Period], positive: str) -> Plot:
    """Periods that were scored are darker."""
    plot, shares = Plot(height=280), [100 * period.positive_share for period in periods]
    colours = [INK if period.scores else GRID for period in periods]
    plot.ax.bar(range(len(periods)), shares, 0.6, color=colours, edgecolor=INK, linewidth=0.6)
    return _over_time(plot, periods, f"% of rows in class {_short(positive, 16)}")


def _over_time(plot: Plot, periods: Sequence[Period], y_title: str) -> Plot:
    plot.ax.set_xlim(-0.6, len(periods) - 0.4)
    step = ceil(len(periods) * (max(len(p.start) for p in periods) + 2) / _CHARACTERS_ACROSS)
    names = {float(x): periods[x].start for x in range(0, len(periods), step)}
    return plot.framed("start of the period", y_title, names)


def critical_difference_chart(ranking: Ranking, styles: Mapping[str, Style]) -> Plot:
    """Demšar's diagram, with its bars from the pairwise tests."""
    ranks, runs = list(ranking.mean_ranks.values()), tied_runs(ranking)
    count, on_left, first_name = len(ranks), ceil(len(ranks) / 2), 30 + 10 * len(runs)
    depth, overhang = first_name + 24 * on_left - 10, (count - 1) * 0.04
    plot = Plot(980, depth + 44, (44, 250, 0, 250))
    axes, ticks = plot.ax, range(1, count + 1, ceil(count / 20))
    axes.set(xlim=(1 - overhang, count + overhang), ylim=(depth, 0), yticks=[])
    axes.set_xticks(ticks, map(str, ticks))
    axes.tick_params(bottom=False, labelbottom=False, top=True, labeltop=True, color=INK, length=6)
    axes.hlines(0, 1, count, INK, linewidth=1, clip_on=False)
    axes.text(1, -32, "mean rank (1 is best)", gid="title")
    for place, (name, rank) in enumerate(ranking.mean_ranks.items()):
        left, look = place < on_left, styles[name].line(name, linestyle="solid")
        y = first_name + 24 * (place if left else count - 1 - place)
        end, side, align = (1 - overhang, -1, "right") if left else (count + overhang, 1, "left")
        axes.plot([rank, rank, end], [0, y, y], lw=1.4, markevery=[0, 2], clip_on=False, **look)
        for text, shift, gid in ((f"{rank:.2f}", 10, None), (_short(name, 24), 50, "name")):
            at = axes.transData + ScaledTranslation(side * shift / 72, 0, plot.dpi_scale_trans)
            axes.text(end, y, text, transform=at, ha=align, va="center", gid=gid)
    for level, (first, last) in enumerate(runs):
        ends = ranks[first] - overhang / 12, ranks[last] + overhang / 12
        axes.hlines(16 + 10 * level, *ends, INK, linewidth=4, capstyle="round", zorder=3)
    return plot.literal()


def tied_runs(ranking: Ranking) -> list[tuple[int, int]]:
    """First and last place of each longest run of methods in which every pair ties."""
    names = list(ranking.mean_ranks)
    tied = {frozenset((pair.first, pair.second)) for pair in ranking.pairs if pair.tie}
    runs: list[tuple[int, int]] = []
    for first in range(len(names)):
        end = first + 1
        while end < len(names) and all({n, names[end]} in tied for n in names[first:end]):
            end += 1
        if end - 1 > max(first, runs[-1][1] if runs else 0):
            runs.append((first, end - 1))
    return runs


def _lowest_usual(scores: Floats) -> float:
    """Without Tukey's outliers. What learnt nothing shares the lowest score, and sets no fence."""
    rest = scores[scores > scores.min()]
    if len(rest) < _FEWEST_FOR_QUARTILES:
        return float(scores.min())
    first, third = np.quantile(rest, [0.25, 0.75])
    return float(scores[scores >= first - 3 * (third - first)].min())


def _has_number(config: Tried, key: str) -> bool:
    return isinstance(config.params.get(key), int | float)


def _loss(config: Tried) -> str:
    return str(config.params.get("loss", config.params.get("gamo_loss", "")))


def _short(name: str, cells: int) -> str:
    text = Text(visible(name))
    text.truncate(cells, overflow="ellipsis")
    return text.plain
