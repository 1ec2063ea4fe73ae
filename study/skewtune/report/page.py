"""Gathers what the HTML report shows, and fills in its templates."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from skewtune.report import charts, phrases, searches, timeline
from skewtune.report.canvas import Chart, round_limits
from skewtune.report.confusion import Confusion
from skewtune.report.operating import operating_curves
from skewtune.report.palette import Style, method_styles
from skewtune.report.searches import Searched
from skewtune.results import wording
from skewtune.results.build import load_results, ranked_entries
from skewtune.results.importance import stored_importance
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.periods import period_objective
from skewtune.results.wording import TIE_MARGIN
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Importance
from skewtune_spaces import Range
from skewtune_trainables.decisions.objectives import Objective, objective_title

_MOST_SWEEPS = 4


@dataclass(frozen=True)
class Setting:
    key: str
    best: str
    share: float | None


@dataclass(frozen=True)
class Section:
    """One data set."""

    dataset: DatasetResult
    searches: dict[str, Searched]
    """By method, best first."""
    learning_chart: Chart | None
    sweeps: dict[str, charts.Sweep]
    objective: Objective
    panels: dict[str, Chart]
    plotted: list[str]
    """The methods in the panels."""
    importance: Importance | None
    """Of the leader."""
    period_chart: Chart | None
    share_chart: Chart | None

    @property
    def tested(self) -> list[MethodResult]:
        return [method for method in self.dataset.methods if method.test]

    @property
    def axis(self) -> tuple[float, float]:
        """Round numbers that hold every test interval."""
        ends = [end for m in self.dataset.methods if m.test for end in m.test.objective_interval]
        return round_limits(min(ends), max(ends))

    def settings(self, method: MethodResult) -> list[Setting]:
        """The best config's searched settings, those that mattered most first."""
        searched, best = self.searches[method.name], method.best_params or {}
        settings = [
            Setting(key, phrases.setting(best.get(key, "not used")), searched.share(key))
            for key in method.searched
        ]
        return sorted(settings, key=lambda setting: -(setting.share or 0))

    def constants(self, method: MethodResult) -> dict[str, str]:
        domains, best = method.searched, method.best_params or {}
        return {key: phrases.setting(value) for key, value in best.items() if key not in domains}


def render_page(directory: StudyDirectory, results: Results | None = None) -> str:
    results, manifest = results or load_results(directory), directory.manifest
    styles = method_styles(method.name for _, method in manifest.entries())
    ranking = results.ranking
    environment = Environment(
        loader=PackageLoader("skewtune.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.globals.update(
        say=phrases,
        wording=wording,
        searches=searches,
        TIE_MARGIN=TIE_MARGIN,
        Confusion=Confusion,
        results=results,
        manifest=manifest,
        styles=styles,
        objective=results.objective,
        metric=objective_title(results.objective),
    )
    return environment.get_template("report.html").render(
        sections=[_section(directory, dataset, styles) for dataset in results.datasets],
        ranking_chart=charts.critical_difference_chart(ranking, styles) if ranking else None,
    )


def _section(
    directory: StudyDirectory, dataset: DatasetResult, styles: Mapping[str, Style]
) -> Section:
    entries = ranked_entries(directory, dataset)
    ranked, curves = list(map(Searched.of, entries)), operating_curves(entries)
    y_title = f"validation {objective_title(directory.manifest.settings.objective)}"
    learnings = {searched.name: searched.learning for searched in ranked if searched.learning}
    # Sweeps stand side by side, so they are of one method if that can be.
    tau_first = sorted(ranked, key=lambda searched: "tau" not in searched.domains)
    ranges = [key for key, domain in ranked[0].domains.items() if isinstance(domain, Range)]
    keys = list(dict.fromkeys(["tau", "lr", *ranges]))
    sweeps = ((key, sweep) for key in keys if (sweep := charts.sweep(tau_first, key, y_title)))
    period_title = objective_title(period_objective(directory.manifest.settings.objective))
    return Section(
        dataset,
        {searched.name: searched for searched in ranked},
        charts.learning_chart(learnings, styles, y_title),
        dict(islice(sweeps, _MOST_SWEEPS)),
        entries[0].objective,
        charts.panel_charts(curves, styles),
        list(curves.get("roc", ())),
        stored_importance(entries[0]),
        timeline.score_chart(dataset.periods, styles, f"test {period_title}"),
        timeline.share_chart(dataset.periods, dataset.positive) if dataset.periods else None,
    )


def _visible(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return phrases.visible(str(value)) if is_text else value
