"""The test score against the values of a `sweep`, of a method's setting or a data set's key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skewtune.report.charts import tested_metric
from skewtune.report.palette import INK, PAPER, Style, series_styles
from skewtune.report.plot import Plot, fitting
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.spec.sweep import Swept, value_text
from skewtune_trainables.decisions.objectives import Objective

_SPREAD = 0.3
"""The share of the step between two values over which the lines' points stand side by side."""


@dataclass
class SweepPlot:
    dataset: str | None
    """That on which a method was swept. None for a sweep of data sets."""
    subject: str
    """The name of what was swept."""
    key: str
    objective: Objective
    reference: MethodResult | None = None
    values: dict[str, Any] = field(default_factory=dict)
    """By their text, in the study's order."""
    lines: dict[str, dict[str, MethodResult]] = field(default_factory=dict)
    """By name, and then by the value's text."""

    def add(self, line: str, value: Any, method: MethodResult) -> None:
        self.values[value_text(value)] = value
        if method.test:
            self.lines.setdefault(line, {})[value_text(value)] = method

    @property
    def metric(self) -> str:
        return tested_metric(self.objective)

    def looks(self, styles: Mapping[str, Style]) -> dict[str, Style]:
        """A line through several methods' entries takes the look of none of them."""
        if self.dataset:
            return series_styles(self.lines)
        return {name: styles[name] for name in self.lines}

    def chart(self, styles: Mapping[str, Style]) -> Plot:
        """Numbers run along the x axis, joined by a line. Other values are rows."""
        texts = list(self.values)
        is_numeric = all(type(value) in (int, float) for value in self.values.values())
        if is_numeric:
            texts.sort(key=self.values.__getitem__)
            plot = Plot(height=300)
            plot.ax.set_xlim(-0.5, len(texts) - 0.5)
        else:
            plot = Plot.of_rows(texts, len(texts) * max(1.4, len(self.lines) / 2))
        looks, turned = self.looks(styles), 1 if is_numeric else -1
        for order, name in reversed(list(enumerate(self.lines))):
            shift = _SPREAD * ((order + 0.5) / len(self.lines) - 0.5) * (1 if is_numeric else 2.5)
            places, style = np.arange(len(texts)) + shift, looks[name]
            methods = [self.lines[name].get(text) for text in texts]
            scores = np.array([m.test.objective if m and m.test else np.nan for m in methods])
            for place, method in zip(places, methods, strict=True):
                if method and method.test:
                    bar = (place, place), method.test.objective_interval
                    plot.ax.plot(*bar[::turned], color=style.colour, linewidth=1.2)
            look = style.line(name, **{} if is_numeric else {"linestyle": "none"})
            plot.ax.plot(*(places, scores)[::turned], linewidth=2, **look)
            missed = np.array([bool(method and method.off_floor) for method in methods])
            if missed.any():
                hollow = {"markerfacecolor": PAPER, "markeredgecolor": style.colour}
                look = style.line(None, linestyle="none", markeredgewidth=1.5, **hollow)
                plot.ax.plot(*(places[missed], scores[missed])[::turned], **look)
        if self.reference and self.reference.test:
            level = plot.ax.axhline if is_numeric else plot.ax.axvline
            level(self.reference.test.objective, color=INK, linestyle="dotted", linewidth=1)
        plot.note = " ".join(self._notes(is_numeric))
        names = {float(place): text for place, text in enumerate(texts)}
        if is_numeric:
            return plot.framed(self.key, f"test {self.metric}", fitting(names))
        return plot.framed(f"test {self.metric}", self.key, y_names=names)

    def _notes(self, is_numeric: bool) -> Iterator[str]:
        yield "Each point has its own search. Bars are 95 % intervals."
        if is_numeric and np.ptp(np.diff(sorted(self.values.values())).round(12)):
            yield "The values are drawn at equal steps, not to scale."
        if self.reference and self.reference.test:
            yield f"The dotted line is the reference, {self.reference.name}."
        if any(method.off_floor for line in self.lines.values() for method in line.values()):
            yield f"Hollow points missed the {self.objective.floor}."
        if any(len(line) < len(self.values) for line in self.lines.values()):
            yield "A missing point has no test score."


def sweeps_of(results: Results) -> list[SweepPlot]:
    """One for each swept key that has two values or more, and a test score."""
    objective = Objective(results.objective)
    found = _of_datasets(results, objective)
    for dataset in results.datasets:
        found += _of_methods(dataset, _in_order(dataset, results), objective)
    return [sweep for sweep in found if len(sweep.values) > 1 and sweep.lines]


def _of_methods(
    dataset: DatasetResult, methods: list[MethodResult], objective: Objective
) -> list[SweepPlot]:
    """The other keys of a sweep each give a line."""
    found: dict[tuple[str, str], SweepPlot] = {}
    reference = next((method for method in methods if method.is_reference), None)
    for method in methods:
        if swept := method.swept:
            for key, value in swept.values.items():
                new = SweepPlot(dataset.name, swept.of, key, objective, reference)
                found.setdefault((swept.of, key), new).add(_without(swept, key), value, method)
    return list(found.values())


def _of_datasets(results: Results, objective: Objective) -> list[SweepPlot]:
    """Each method is a line, so the other keys of a sweep each give a plot."""
    found: dict[tuple[str, str], SweepPlot] = {}
    for dataset in results.datasets:
        if swept := dataset.swept:
            for key, value in swept.values.items():
                new = SweepPlot(None, _without(swept, key), key, objective)
                sweep = found.setdefault((new.subject, key), new)
                for method in _in_order(dataset, results):
                    sweep.add(method.name, value, method)
    return list(found.values())


def _without(swept: Swept, key: str) -> str:
    """The entry's name, less that key."""
    rest = {other: value for other, value in swept.values.items() if other != key}
    return Swept(of=swept.of, values=rest).name.strip()


def _in_order(dataset: DatasetResult, results: Results) -> list[MethodResult]:
    """The study's, which is that of the values as they were written."""
    places = {name: place for place, name in enumerate(results.method_names)}
    return sorted(dataset.methods, key=lambda method: places.get(method.name, 0))
