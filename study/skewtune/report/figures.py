"""The report's plots as matplotlib figures, for notebooks and MLflow."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skewtune.common.errors import InputError, spelling_hint
from skewtune.report.operating import PANELS, Curve, operating_curves
from skewtune.report.palette import GRID, INK, Style, method_styles
from skewtune.report.phrases import visible
from skewtune.report.searches import Searched
from skewtune.results.build import ranked_entries
from skewtune.results.entry import Entry
from skewtune.results.model import DatasetResult
from skewtune.results.scores import Interval
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Importance

KINDS = ("scores", *PANELS, "curves", "importance")
MOST_COLUMNS = 15


class Picture(Figure):
    """A notebook shows it though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # Of letters that its font lacks.
            self.savefig(png, format="png")
        return png.getvalue()


def plot(
    kind: str, directory: StudyDirectory, dataset: DatasetResult, method: str | None
) -> Picture:
    """Of all methods, or the named one."""
    if kind not in KINDS:
        raise InputError(f"There is no plot '{kind}'. {spelling_hint(kind, KINDS)}")
    entries = [e for e in ranked_entries(directory, dataset) if method in (None, e.method.name)]
    styles = _styles(directory)
    if kind == "curves":
        return _curves(entries, styles)
    tests = {m.name: m.test for m in dataset.methods if m.test and method in (None, m.name)}
    if not tests:
        raise InputError(f"The plot '{kind}' needs test scores, and there are none.")
    if kind == "scores":
        bars = {name: (test.objective, test.objective_interval) for name, test in tests.items()}
        return _intervals(bars, f"test {entries[0].objective.title}, with 95 % interval", styles)
    if not (curves := operating_curves(entries).get(kind, {})):
        entries[0].require_probabilities()
    return _panel(kind, curves, styles, dataset.positive)


def importance_plot(importance: Importance) -> Picture:
    bars = {each.column: (each.drop, each.interval) for each in importance.columns[:MOST_COLUMNS]}
    return _intervals(bars, "AUC lost if shuffled, with 95 % interval", {})


def pictures(directory: StudyDirectory, dataset: DatasetResult) -> dict[str, bytes]:
    """The operating curves, as PNG files by name."""
    curves, styles = operating_curves(ranked_entries(directory, dataset)), _styles(directory)
    return {
        f"{kind}.png": _panel(kind, shown, styles, dataset.positive)._repr_png_()
        for kind, shown in curves.items()
    }


def _panel(
    kind: str, curves: Mapping[str, Curve], styles: Mapping[str, Style], positive: str
) -> Picture:
    panel = PANELS[kind]
    figure, axes = _figure(panel.x_title, panel.y_title)
    panel.draw(axes, curves, styles)
    # Minor ticks, and finding the title's height, would take a third of the drawing.
    axes.minorticks_off()
    axes.set_title(_literal(f"{panel.title} of {positive!r}, on test rows"), loc="left", y=1)
    _legend(axes)
    return figure


def _curves(entries: Sequence[Entry], styles: Mapping[str, Style]) -> Picture:
    figure, axes = _figure("epoch", f"validation {entries[0].objective.title}")
    for searched in map(Searched.of, reversed(entries)):
        if learning := searched.learning:
            style, epochs = styles[searched.name], np.arange(len(learning.curve)) + 1
            axes.plot(
                epochs,
                learning.curve,
                color=style.colour,
                ls=style.dash,
                marker=style.marker,
                markevery=[learning.kept - 1],
                label=searched.name,
            )
    _legend(axes)
    return figure


def _intervals(
    bars: Mapping[str, tuple[float, Interval]], x_title: str, styles: Mapping[str, Style]
) -> Picture:
    figure, axes = _figure(x_title, "", height=1 + 0.3 * len(bars))
    figure.set_layout_engine("constrained")
    for place, (name, (value, interval)) in enumerate(bars.items()):
        colour = styles[name].colour if name in styles else INK
        axes.plot(interval, (place, place), color=colour, linewidth=3, alpha=0.4)
        axes.plot(value, place, "o", color=colour)
    axes.set_yticks(range(len(bars)), [_literal(name[:40]) for name in bars])
    axes.set_ylim(len(bars) - 0.5, -0.5)
    return figure


def _figure(x_title: str, y_title: str, height: float = 4.2) -> tuple[Picture, Axes]:
    figure = Picture((6, height))
    axes = figure.add_subplot(xlabel=_literal(x_title), ylabel=_literal(y_title), axisbelow=True)
    axes.grid(color=GRID)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(axes: Axes) -> None:
    lines = [
        line for line in reversed(axes.lines) if not str(line.get_label()).startswith("_child")
    ]
    axes.legend(lines, [_literal(str(line.get_label())) for line in lines], frameon=False)


def _styles(directory: StudyDirectory) -> dict[str, Style]:
    return method_styles(method.name for _, method in directory.manifest.entries())


def _literal(text: str) -> str:
    """matplotlib reads what stands between dollars as mathematics."""
    return visible(text).replace("$", r"\$")
