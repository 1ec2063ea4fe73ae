"""The report's plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np

from skewtune.report.palette import INK, Style, series_styles
from skewtune.report.plot import Plot
from skewtune.report.searches import Learning, Searched, Tried
from skewtune.results.scores import Interval, Ranking
from skewtune.results.wording import listing
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.objectives import Objective

MOST_POINTS = 250
_FEWEST_FOR_QUARTILES = 4


@dataclass(frozen=True)
class Scatter:
    """Each config's validation score against one setting."""

    methods: list[str]
    losses: dict[str, Style]
    configs: int
    shown: int
    chart: Plot
    absent: list[str]
    """Losses whose configs do not have the setting."""
    pruned: bool
    ringed: bool
    levelled: bool
    """A best config has a ring or, if it does not have the setting, a level line."""


def tested_metric(objective: Objective) -> str:
    """What its test scores are. This names no floor, since a method may have missed that."""
    return objective.definition.rates[0] if objective.definition.rates else objective.title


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
    plot.note = "A marker is the epoch that was kept."
    return plot.framed("epoch", y_title, whole_x=True)


def scatter(searches: Sequence[Searched], key: str, y_title: str) -> Scatter | None:
    """For the first method that varied the setting, and its variants under other names."""
    candidates = [s for s in searches if any(_has_number(config, key) for config in s.tried)]
    for kind in dict.fromkeys(searched.method for searched in candidates):
        variants = [searched for searched in candidates if searched.method == kind]
        tried = [config for s in variants for config in s.tried if _has_number(config, key)]
        if len({config.params[key] for config in tried}) > 1:
            return _scatter(variants, tried, key, y_title)
    return None


def _scatter(variants: list[Searched], tried: list[Tried], key: str, y_title: str) -> Scatter:
    step = ceil(len(tried) / MOST_POINTS)
    shown = [config for place, config in enumerate(tried) if config.best or place % step == 0]
    styles = series_styles(sorted({_loss(config) for s in variants for config in s.tried}))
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
    for y, x in sorted(zip(ys[best], xs[best], strict=True))[-1:]:
        plot.ax.annotate("chosen", (x, y), (0, 1.2), textcoords="offset fontsize", ha="center")
    marked = any(config.pruned for config in shown), bool(best.any()), bool(levels)
    names = [searched.name for searched in variants]
    some = f"{len(shown)} of the " if len(shown) < len(tried) else ""
    notes = [f"{some}{len(tried)} configs of {listing(names)}, from all searches."]
    notes += ["A ring is the one that the final search chose."] * bool(best.any())
    notes += ["Hollow ones were stopped early."] * marked[0]
    notes += [f"The dashed line is the chosen config, which has no {key}."] * bool(levels)
    plot.note = " ".join(notes)
    return Scatter(
        names, losses, len(tried), len(shown), plot.framed(key, y_title), absent, *marked
    )


def interval_chart(
    bars: Mapping[str, tuple[float, Interval]],
    styles: Mapping[str, Style],
    x_title: str,
    line_at: float | None = None,
) -> Plot:
    """A row for each value, with its interval."""
    plot = Plot.of_rows(list(bars), len(bars))
    if line_at is not None:
        plot.ax.axvline(line_at, color=INK, linewidth=1)
    for place, (name, (value, interval)) in enumerate(bars.items()):
        colour, marker = (
            (styles[name].colour, styles[name].marker) if name in styles else (INK, "o")
        )
        plot.ax.plot(interval, (place, place), color=colour, linewidth=3, alpha=0.6)
        plot.ax.plot(value, place, marker, color=colour, markersize=8)
    return plot.framed(f"{x_title} (95 % interval)", "", y_names=dict(enumerate(bars)))


def critical_difference_chart(ranking: Ranking, styles: Mapping[str, Style]) -> Plot:
    """Demšar's diagram, with its bars from the pairwise tests. To be narrow, it has one side."""
    names = [f"{name} ({rank:.2f})" for name, rank in ranking.mean_ranks.items()]
    ranks, runs = list(ranking.mean_ranks.values()), tied_runs(ranking)
    count = len(ranks)
    top, overhang = -1 - 0.4 * len(runs), (count - 1) * 0.04
    plot = Plot.of_rows(names, count - 0.5 - top, top=48, bottom=4, width=240)
    axes = plot.ax
    axes.set(xlim=(1 - overhang, count + overhang), ylim=(count - 0.5, top))
    axes.plot([1, count], [top, top], color=INK, linewidth=1, clip_on=False)
    for place, (name, rank) in enumerate(ranking.mean_ranks.items()):
        look = styles[name].line(None, linestyle="solid", clip_on=False)
        axes.plot([rank, rank, 1 - overhang], [top, place, place], lw=1.4, markevery=[1], **look)
    for level, (first, last) in enumerate(runs):
        ends = ranks[first] - overhang / 8, ranks[last] + overhang / 8
        axes.plot(ends, [top + 0.4 * (level + 1)] * 2, color=INK, linewidth=4, zorder=3)
    plot.note = "A bar joins methods with no significant difference (Wilcoxon-Holm, 5 %)."
    plot.framed("mean rank (1 is best)", "", y_names=dict(enumerate(names)), whole_x=True)
    axes.grid(False)
    axes.tick_params("x", labelbottom=False, labeltop=True, top=True, color=INK, length=4)
    axes.xaxis.set_label_position("top")
    for label in axes.get_yticklabels():
        label.set_gid("name")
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
