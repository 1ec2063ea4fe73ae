"""The report's plots, each standing alone, for notebooks and MLflow."""

from skewtune.common.errors import InputError, spelling_hint
from skewtune.data.wording import counted
from skewtune.report import charts
from skewtune.report.operating import PANELS
from skewtune.report.plot import Plot
from skewtune.report.section import Section, styles_of
from skewtune.report.sweeps import sweeps_of
from skewtune.results.model import DatasetResult, Results
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Importance

KINDS = ("scores", "differences", *PANELS, "curves", "sweep", "importance")
MOST_COLUMNS = 15


def plot(kind: str, directory: StudyDirectory, dataset: DatasetResult, method: str | None) -> Plot:
    """Of all methods, or the named one."""
    if kind not in KINDS:
        raise InputError(f"There is no plot '{kind}'. {spelling_hint(kind, KINDS)}")
    section = Section(directory, dataset, method)
    if kind == "curves":
        return section.learning_chart().captioned()
    if not section.tested:
        raise InputError(f"The plot '{kind}' needs test scores, and there are none.")
    if kind == "scores":
        return section.score_chart().captioned()
    if kind == "differences":
        if not (differences := section.difference_chart()):
            raise InputError("The plot 'differences' needs the test scores of two methods.")
        return differences.captioned()
    if kind not in section.curves:
        section.entries[0].require_probabilities()
        raise InputError(f"The plot '{kind}' needs probabilities, and none were stored.")
    return _panel(section, kind)


def sweep_plot(
    directory: StudyDirectory, results: Results, dataset: str | None, method: str | None
) -> Plot:
    """The names are those in the study file, before a sweep added its values to them."""
    every = sweeps_of(results)
    if not every:
        raise InputError("The plot 'sweep' needs a `sweep` with test scores, and there is none.")
    found = [
        sweep
        for sweep in every
        if dataset in (None, sweep.dataset or sweep.subject)
        and method in (None, sweep.dataset and sweep.subject)
    ]
    if len(found) != 1:
        raise InputError(
            f"The study has {counted(len(every), 'plot')} of sweeps, and {len(found)} match. "
            "Give dataset= and method=, or write them all with results.report(figures=FOLDER)."
        )
    return found[0].chart(styles_of(directory)).captioned()


def importance_plot(importance: Importance) -> Plot:
    bars = {each.column: (each.drop, each.interval) for each in importance.columns[:MOST_COLUMNS]}
    plot = charts.interval_chart(bars, {}, "AUC lost if shuffled")
    if len(bars) < len(importance.columns):
        plot.note = f"The {len(bars)} of {len(importance.columns):,} columns that matter most."
    return plot


def pictures(directory: StudyDirectory, dataset: DatasetResult) -> dict[str, bytes]:
    """The operating curves, as PNG files by name."""
    section = Section(directory, dataset)
    return {f"{kind}.png": _panel(section, kind)._repr_png_() for kind in section.curves}


def _panel(section: Section, kind: str) -> Plot:
    title = f"{PANELS[kind].title} of {section.dataset.positive!r}, on test rows"
    return section.panel(kind).captioned(title)
