"""Writes the report, and its plots as files for a paper."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from skewtune.common.errors import InputError
from skewtune.report import charts
from skewtune.report.column import column_files
from skewtune.report.confusion import Confusion
from skewtune.report.figures import importance_plot
from skewtune.report.operating import MOST_METHODS
from skewtune.report.page import render_page
from skewtune.report.plot import Plot
from skewtune.report.section import Section, styles_of
from skewtune.report.sweeps import sweeps_of
from skewtune.results.build import load_results
from skewtune.results.model import Results
from skewtune.store.destinations import REPORT, check_destination
from skewtune.store.directory import StudyDirectory
from skewtune.store.files import folder_name, write_for_user
from skewtune.store.watcher import Announce, quietly

_LONGEST_STEM = 200


class Written(NamedTuple):
    path: Path
    """Of the HTML page."""
    figures: list[Path]
    """Each plot's PDF, and then its PNG."""


def write_report(
    directory: StudyDirectory,
    to: Path | None = None,
    figures: Path | None = None,
    reference: str | None = None,
    announce: Announce = quietly,
) -> Written:
    """The page, by default into the study directory, and the plots into the folder `figures`."""
    path = to or directory.path / REPORT
    check_destination(path, [directory.path], but=REPORT)
    if figures:
        if figures.exists() and not figures.is_dir():
            raise InputError(f"--figures: {figures} is a file. Name a folder.")
        check_destination(figures / "scores.pdf", [directory.path], "--figures")
    results = load_results(directory, reference)
    write_for_user(path, render_page(directory, results))
    return Written(path, _write_figures(directory, results, figures, announce) if figures else [])


def _write_figures(
    directory: StudyDirectory, results: Results, folder: Path, announce: Announce
) -> list[Path]:
    written: list[Path] = []
    taken: set[str] = set()
    for parts, plot in _plots(directory, results, announce):
        stem = _distinct(parts, taken)
        for suffix, content in column_files(plot).items():
            check_destination(path := folder / f"{stem}.{suffix}", [directory.path], "--figures")
            write_for_user(path, content)
            written.append(path)
    if not written:
        raise InputError("--figures: there is nothing to plot yet, since no trial has finished.")
    return written


def _distinct(parts: tuple[str, ...], taken: set[str]) -> str:
    """A name that is safe, and new even on a file system that ignores case."""
    stem = "-".join(folder_name(re.sub("[ =.]", "_", part)) for part in parts)[:_LONGEST_STEM]
    tried = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    free = next(name for name in tried if name.casefold() not in taken)
    taken.add(free.casefold())
    return free


def _plots(
    directory: StudyDirectory, results: Results, announce: Announce
) -> Iterator[tuple[tuple[str, ...], Plot]]:
    """Each with the parts of its file's name."""
    styles = styles_of(directory)
    if results.ranking:
        yield ("ranks",), charts.critical_difference_chart(results.ranking, styles)
    for sweep in sweeps_of(results):
        yield (
            (*filter(None, [sweep.dataset]), "sweep", sweep.subject, sweep.key),
            sweep.chart(styles),
        )
    for done, dataset in enumerate(results.datasets):
        announce(f"Figures: {done}/{len(results.datasets)} data sets")
        for parts, plot in _plots_of(Section(directory, dataset)):
            if plot:
                yield (dataset.name, *parts), plot


def _plots_of(section: Section) -> Iterator[tuple[tuple[str, ...], Plot | None]]:
    dataset = section.dataset
    if section.tested:
        yield ("scores",), section.score_chart()
        yield ("differences",), section.difference_chart()
    for kind in section.curves:
        yield (kind,), section.panel(kind)
    if (test := dataset.best_trained.test) and test.confusion:
        confusion = Confusion(test).chart()
        confusion.note = f"{dataset.best_trained.name}, on test rows. {confusion.note}"
        yield ("confusion",), confusion
    if dataset.periods:
        yield ("over_time",), section.period_chart(MOST_METHODS)
        yield ("share_over_time",), section.timeline.shares(dataset.positive)
    if section.importance:
        yield ("importance",), importance_plot(section.importance)
    if section.has_epochs:
        yield ("curves",), section.learning_chart(MOST_METHODS)
    for key, scatter in section.scatters().items():
        yield ("search", key), scatter.chart
