"""The report's plots, each standing alone, for notebooks and MLflow."""

from skewtune.common.errors import InputError, spelling_hint
from skewtune.report import charts
from skewtune.report.operating import PANELS, operating_curves
from skewtune.report.palette import Style, method_styles
from skewtune.report.plot import Plot
from skewtune.report.searches import Searched
from skewtune.results.build import ranked_entries
from skewtune.results.model import DatasetResult
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Importance

KINDS = ("scores", *PANELS, "curves", "importance")
MOST_COLUMNS = 15


def plot(kind: str, directory: StudyDirectory, dataset: DatasetResult, method: str | None) -> Plot:
    """Of all methods, or the named one."""
    if kind not in KINDS:
        raise InputError(f"There is no plot '{kind}'. {spelling_hint(kind, KINDS)}")
    entries = [e for e in ranked_entries(directory, dataset) if method in (None, e.method.name)]
    styles, title = styles_of(directory), entries[0].objective.title
    if kind == "curves":
        learnings = {s.name: s.learning for s in map(Searched.of, entries) if s.learning}
        return charts.learning_chart(learnings, styles, f"validation {title}").captioned()
    tests = {m.name: m.test for m in dataset.methods if m.test and method in (None, m.name)}
    if not tests:
        raise InputError(f"The plot '{kind}' needs test scores, and there are none.")
    if kind == "scores":
        bars = {name: (test.objective, test.objective_interval) for name, test in tests.items()}
        return charts.interval_chart(bars, styles, f"test {title}")
    if not (curves := operating_curves(entries).get(kind, {})):
        entries[0].require_probabilities()
    return PANELS[kind].plot(curves, styles, dataset.positive)


def importance_plot(importance: Importance) -> Plot:
    bars = {each.column: (each.drop, each.interval) for each in importance.columns[:MOST_COLUMNS]}
    return charts.interval_chart(bars, {}, "AUC lost if shuffled")


def pictures(directory: StudyDirectory, dataset: DatasetResult) -> dict[str, bytes]:
    """The operating curves, as PNG files by name."""
    curves, styles = operating_curves(ranked_entries(directory, dataset)), styles_of(directory)
    return {
        f"{kind}.png": PANELS[kind].plot(shown, styles, dataset.positive)._repr_png_()
        for kind, shown in curves.items()
    }


def styles_of(directory: StudyDirectory) -> dict[str, Style]:
    return method_styles(method.name for _, method in directory.manifest.entries())
