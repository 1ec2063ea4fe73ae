"""What the report shows of one data set."""

from collections.abc import Collection
from functools import cached_property
from itertools import islice

from skewtune.report import charts, details, phrases
from skewtune.report.operating import PANELS, Curve, left_out, operating_curves
from skewtune.report.palette import Style, method_styles
from skewtune.report.plot import Plot, round_limits
from skewtune.report.searches import Searched
from skewtune.report.timeline import Timeline
from skewtune.results.build import ranked_entries
from skewtune.results.importance import stored_importance
from skewtune.results.model import DatasetResult, MethodResult
from skewtune.results.periods import period_objective
from skewtune.results.wording import listing
from skewtune.store.directory import StudyDirectory
from skewtune.store.records import Importance
from skewtune_spaces import Range
from skewtune_trainables.decisions.objectives import objective_title

_MOST_SCATTERS = 4
_MOST_SUBGROUPS = 200


class Section:
    """Its plots are drawn when they are asked for, so that few are in memory at once."""

    def __init__(
        self, directory: StudyDirectory, dataset: DatasetResult, method: str | None = None
    ) -> None:
        """With a `method`, the plots show that one alone."""
        entries = ranked_entries(directory, dataset)
        self.entries = [entry for entry in entries if method in (None, entry.method.name)]
        self.dataset, self.objective = dataset, entries[0].objective
        self.tested = [
            each for each in dataset.methods if each.test and method in (None, each.name)
        ]
        self.metric = charts.tested_metric(self.objective)
        self.details = details.overall(dataset)
        self.subgroups = details.subgroups(dataset, _MOST_SUBGROUPS)
        self._best_trained = entries[dataset.methods.index(dataset.best_trained)]
        self._styles, self._is_of_all = styles_of(directory), method is None

    @cached_property
    def searches(self) -> dict[str, Searched]:
        """By method, best first."""
        return {entry.method.name: Searched.of(entry) for entry in self.entries}

    @cached_property
    def curves(self) -> dict[str, dict[str, Curve]]:
        return operating_curves(self.entries)

    @cached_property
    def importance(self) -> Importance | None:
        """Of the best trained method."""
        return stored_importance(self._best_trained)

    @property
    def against(self) -> str:
        """What the differences are from."""
        if reference := self.dataset.reference:
            return f"the reference, {reference}"
        return f"the leader, {self.dataset.methods[0].name}"

    def score_chart(self) -> Plot:
        bars = {
            m.name: (m.test.objective, m.test.objective_interval) for m in self.tested if m.test
        }
        plot = charts.interval_chart(bars, self._styles, f"test {self.metric}")
        plot.note = self.floor_note
        return plot

    @property
    def floor_note(self) -> str:
        if not (floor := self.objective.floor):
            return ""
        missed = [method.name for method in self.tested if method.off_floor]
        return f"The target was a {floor}." + (f" {listing(missed)} missed it." if missed else "")

    def difference_chart(self) -> Plot | None:
        gaps = {m.name: (d.mean, d.interval) for m in self.tested if (d := m.difference)}
        if not gaps:
            return None
        plot = charts.interval_chart(gaps, self._styles, f"difference in test {self.metric}", 0)
        plot.note = (
            f"Each method minus {self.against}, on the same test rows. The intervals are widened "
            f"for the number of comparisons. {self.floor_note}"
        )
        return plot

    def panel(self, kind: str) -> Plot:
        plot = PANELS[kind].plot(self.curves[kind], self._styles)
        plot.note = f"{plot.note} {self.left_out(kind)}".strip()
        return plot

    def left_out(self, kind: str) -> str:
        return left_out(self.dataset, self.curves.get(kind, ())) if self._is_of_all else ""

    @property
    def has_epochs(self) -> bool:
        return any(len(s.learning.curve) > 1 for s in self.searches.values() if s.learning)

    def learning_chart(self, most: int | None = None) -> Plot:
        learnings = {name: each.learning for name, each in self.searches.items() if each.learning}
        shown = dict(islice(learnings.items(), most))
        plot = charts.learning_chart(shown, self._styles, self._validation_title)
        return _noting_the_rest(plot, learnings, shown)

    def scatters(self) -> dict[str, charts.Scatter]:
        """They stand side by side, so they are of one method if that can be."""
        ranked = list(self.searches.values())
        tau_first = sorted(ranked, key=lambda searched: "tau" not in searched.domains)
        ranges = [key for key, domain in ranked[0].domains.items() if isinstance(domain, Range)]
        keys = dict.fromkeys(["tau", "lr", *ranges])
        found = ((key, charts.scatter(tau_first, key, self._validation_title)) for key in keys)
        return dict(islice(((key, each) for key, each in found if each), _MOST_SCATTERS))

    @property
    def _validation_title(self) -> str:
        return f"validation {self.objective.title}"

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.dataset.periods, self.dataset.time or "time")

    def period_chart(self, most: int | None = None) -> Plot | None:
        title = objective_title(period_objective(self.objective.text))
        names = [method.name for method in self.tested]
        shown = {name: self._styles[name] for name in names[:most]}
        plot = self.timeline.scores(shown, f"test {self.metric if self.objective.floor else title}")
        return plot and _noting_the_rest(plot, names, shown)

    @property
    def axis(self) -> tuple[float, float]:
        """Round numbers that hold every test interval."""
        ends = [end for m in self.tested if m.test for end in m.test.objective_interval]
        return round_limits(min(ends), max(ends))

    def settings(self, method: MethodResult) -> list[tuple[str, str, float | None]]:
        """Each searched one's name, best value and share of the variance, the largest first."""
        searched, best = self.searches[method.name], method.best_params or {}
        settings = [
            (key, phrases.setting(best.get(key, "not used")), searched.share(key))
            for key in method.searched
        ]
        return sorted(settings, key=lambda setting: -(setting[2] or 0))

    def constants(self, method: MethodResult) -> dict[str, str]:
        domains, best = method.searched, method.best_params or {}
        return {key: phrases.setting(value) for key, value in best.items() if key not in domains}


def styles_of(directory: StudyDirectory) -> dict[str, Style]:
    return method_styles(method.name for _, method in directory.manifest.entries())


def _noting_the_rest(plot: Plot, names: Collection[str], shown: Collection[str]) -> Plot:
    if rest := [name for name in names if name not in shown]:
        plot.note = f"{plot.note} Not shown: {listing(rest)}.".strip()
    return plot
