"""The report's plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np
from rich.text import Text

from skewtune.report.canvas import Canvas, Chart
from skewtune.report.operating import PANELS, Curve
from skewtune.report.palette import INK, PAPER, Style, loss_styles
from skewtune.report.phrases import visible
from skewtune.report.searches import Learning, Searched, Tried
from skewtune.results.scores import Ranking
from skewtune_trainables.arrays import Floats

MOST_POINTS = 250
_MARGINS = (26, 18, 40, 54)
_NAME_CELLS = 24
_FEWEST_FOR_QUARTILES = 4


@dataclass(frozen=True)
class Sweep:
    """The score against one setting."""

    methods: list[str]
    losses: dict[str, Style]
    configs: int
    shown: int
    chart: Chart
    absent: list[str]
    """Losses whose configs do not have the setting."""
    ringed: bool
    levelled: bool
    """A best config has a ring or, if it does not have the setting, a level line."""


def learning_chart(
    learnings: Mapping[str, Learning], styles: Mapping[str, Style], y_title: str
) -> Chart | None:
    """The first method lies on top. One that has no epochs, as a forest, is a level line."""
    epochs = max((len(learning.curve) for learning in learnings.values()), default=0)
    if epochs < 2:
        return None
    canvas = Canvas(580, max(320, min(440, 30 * len(learnings))), _MARGINS)
    curves = [np.array(learning.curve) for learning in learnings.values()]
    # The first epochs may lie far below the rest, where the methods differ.
    settled = np.concatenate([np.resize(curve[len(curve) // 5 :], epochs) for curve in curves])
    scores = np.concatenate(curves)
    lowest = min(_lowest_usual(settled), scores.max() - 0.1 * abs(scores.max()))
    lowest = lowest if next(iter(learnings.values())).sign > 0 else scores.min()
    heights = canvas.fit_scores(scores, max(lowest, scores.min()))
    by_method = np.split(heights, np.cumsum([len(curve) for curve in curves]))
    for (name, learning), curve in reversed(list(zip(learnings.items(), by_method, strict=False))):
        style = styles[name]
        if len(curve) == 1:
            xs, ys, width, dots = np.array([1, epochs]), curve[[0, 0]], 1.2, []
        else:
            some = np.linspace(1, len(curve), min(len(curve), MOST_POINTS)).round().astype(int)
            xs = np.union1d(some, [learning.kept])
            ys, width, dots = curve[xs - 1], 2.0, [int(np.searchsorted(xs, learning.kept))]
        canvas.axes.plot(
            xs,
            ys,
            color=style.colour,
            linestyle=style.dash,
            linewidth=width,
            marker=style.marker,
            markevery=dots,
            markersize=9,
            markerfacecolor=style.colour,
            markeredgecolor=PAPER,
            gid=style.key,
        )
    canvas.frame("epoch", y_title, whole_x=True)
    return canvas.chart()


def panel_charts(
    curves: Mapping[str, Mapping[str, Curve]], styles: Mapping[str, Style]
) -> dict[str, Chart]:
    """By title."""
    drawn = {}
    for kind, shown in curves.items():
        panel, canvas = PANELS[kind], Canvas(480, 320, _MARGINS)
        panel.draw(canvas.axes, shown, styles)
        canvas.frame(panel.x_title, panel.y_title)
        drawn[panel.title] = canvas.chart()
    return drawn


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
    canvas = Canvas(480, 300, _MARGINS)
    xs = np.array([config.params[key] for config in shown])
    if xs.min() > 0 and any(getattr(s.domains.get(key), "log", key == "lr") for s in variants):
        canvas.axes.set_xscale("log")
    levels = [c.score for s in variants for c in s.tried if c.best and not _has_number(c, key)]
    scores, best = np.array([c.score for c in shown]), np.array([c.best for c in shown])
    lowest = min([_lowest_usual(scores), *scores[best], *levels])
    if any(searched.learning and searched.learning.sign < 0 for searched in variants):
        lowest = min([*scores, *levels])
    ys = canvas.fit_scores(np.append(scores, levels), lowest)[: len(shown)]
    for level in levels:
        canvas.axes.axhline(level, color=INK, linestyle="dashed", linewidth=1, gid="level")
    for pruned, (loss, style) in product((True, False), losses.items()):
        own = [(_loss(config), config.pruned) == (loss, pruned) for config in shown]
        canvas.axes.plot(
            xs[own],
            ys[own],
            linestyle="none",
            marker=style.marker,
            markersize=6 if pruned else 9,
            markerfacecolor="none" if pruned else style.colour,
            markeredgecolor=style.colour if pruned else PAPER,
            markeredgewidth=1.3 if pruned else 0.6,
            gid=style.key,
        )
    canvas.axes.plot(xs[best], ys[best], "o", ms=19, mfc="none", mec=INK, gid="best")
    canvas.frame(key, y_title)
    marked = bool(best.any()), bool(levels)
    names = [searched.name for searched in variants]
    return Sweep(names, losses, len(tried), len(shown), canvas.chart(), absent, *marked)


def critical_difference_chart(ranking: Ranking, styles: Mapping[str, Style]) -> Chart:
    """Demšar's diagram, with its bars from the pairwise tests."""
    names, ranks = list(ranking.mean_ranks), list(ranking.mean_ranks.values())
    count, on_left, runs = len(names), ceil(len(names) / 2), tied_runs(ranking)
    first_name = 30 + 10 * len(runs)
    depth = first_name + 24 * on_left - 10
    canvas = Canvas(980, depth + 44, (44, 250, 0, 250))
    axes, overhang = canvas.axes, (count - 1) * 0.04
    axes.set(xlim=(1 - overhang, count + overhang), ylim=(depth, 0))
    axes.hlines(0, 1, count, INK, linewidth=1, clip_on=False)
    ticks = range(1, count + 1, ceil(count / 20))
    axes.vlines(ticks, -6, 0, INK, linewidth=1, clip_on=False)
    for tick in ticks:
        canvas.label((tick, 0), str(tick), (0, -16))
    canvas.label((1, 0), "mean rank (1 is best)", (-4, -36), "start", "title")
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        left, style = place < on_left, styles[name]
        y = first_name + 24 * (place if left else count - 1 - place)
        end = 1 - overhang if left else count + overhang
        axes.plot(
            [rank, rank, end],
            [0, y, y],
            color=style.colour,
            linestyle="solid",
            linewidth=1.4,
            marker=style.marker,
            markevery=[0, 2],
            markersize=7,
            clip_on=False,
        )
        side = -1 if left else 1
        canvas.label((end, y), f"{rank:.2f}", (10 * side, 0), "end" if left else "start")
        canvas.label((end, y), _short(name), (50 * side, 0), "end" if left else "start", "name")
    for level, (first, last) in enumerate(runs):
        ends = ranks[first] - overhang / 12, ranks[last] + overhang / 12
        axes.hlines(16 + 10 * level, *ends, INK, linewidth=4, capstyle="round", zorder=3)
    return canvas.chart()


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


def _short(name: str) -> str:
    text = Text(visible(name))
    text.truncate(_NAME_CELLS, overflow="ellipsis")
    return text.plain
