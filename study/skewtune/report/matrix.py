"""A paper's main table: data sets by methods, with mean ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from skewtune.common.errors import InputError
from skewtune.report import phrases
from skewtune.report.markup import Cell, Markup, Table, as_csv, markup_of
from skewtune.report.metric_columns import SAVINGS, TITLES, figure
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.ranking import mean_ranks
from skewtune.results.scores import Interval, Ranking
from skewtune.results.wording import ScoreFormat
from skewtune_trainables.decisions.objectives import Objective, objective_title

OBJECTIVE = "objective"
MEAN_RANK = "mean rank"
NO_SCORE = "\u2013"
_DIRECTIONS = {"log_loss": -1, "brier": -1, "ece": -1, "flagged": 0}
"""Of the metrics for which higher is not better. A flagged share has no best."""
_MARKS = {"better": "+", "worse": "\u2013"}


@dataclass(frozen=True)
class _Score:
    method: MethodResult
    mean: float
    interval: Interval
    sd: float | None
    off_floor: bool
    is_compared: bool
    """With the reference, by score. Beside one that missed the floor, any score is better."""

    @property
    def parts(self) -> dict[str, Cell]:
        (low, high), off_floor = self.interval, self.method.off_floor
        return {"sd": self.sd, "low": low, "high": high, "off_floor": off_floor}

    @property
    def spread(self) -> float:
        return (self.interval[1] - self.interval[0]) / 2 if self.sd is None else self.sd


@dataclass(frozen=True)
class _Matrix:
    """Of one metric."""

    results: Results
    metric: str

    @property
    def is_objective(self) -> bool:
        return self.metric in (OBJECTIVE, self.results.objective)

    @property
    def name(self) -> str:
        return self.results.objective if self.is_objective else self.metric

    @cached_property
    def direction(self) -> int:
        return Objective(self.name).sign if self.is_objective else _DIRECTIONS.get(self.metric, 1)

    @cached_property
    def scores(self) -> dict[str, dict[str, _Score]]:
        """By data set and method."""
        return {dataset.name: dict(self._scores(dataset)) for dataset in self.results.datasets}

    def _scores(self, dataset: DatasetResult) -> Iterator[tuple[str, _Score]]:
        metric = OBJECTIVE if self.is_objective else self.metric
        is_compared = self.is_objective and not dataset.reference_off_floor
        for method in dataset.methods:
            if found := figure(method.test, metric, dataset.positive):
                sd = method.repeats[metric].sd if metric in method.repeats else None
                off_floor = self.is_objective and method.off_floor
                yield method.name, _Score(method, *found, sd, off_floor, is_compared)

    @cached_property
    def ranks(self) -> dict[str, float]:
        """As in the results' `ranking`, a method that missed the floor scores 0."""
        values = {
            dataset: {n: 0 if s.off_floor else self.direction * s.mean for n, s in scores.items()}
            for dataset, scores in self.scores.items()
        }
        return mean_ranks(values) if self.direction else {}

    def records(self, parts: Sequence[str]) -> Iterator[list[Cell]]:
        names = self.results.method_names
        for dataset, scores in self.scores.items():
            row: list[Cell] = [dataset, self.name]
            row += (scores[name].mean if name in scores else None for name in names)
            for score in map(scores.get, names):
                row += (score.parts[part] if score else None for part in parts)
            yield row
        if self.ranks:
            blanks = [None] * (len(names) * len(parts))
            yield [MEAN_RANK, self.name, *map(self.ranks.get, names), *blanks]

    def table(self, markup: Markup) -> Table:
        names = self.results.method_names
        rows = [list(self._row(dataset, markup)) for dataset in self.results.datasets]
        return Table(
            ["Data set", *(self._head(name, markup) for name in names)],
            "l" + "r" * len(names),
            filter(None, [rows, list(self._last_rows(markup))]),
            list(map(markup.escape, self._notes())),
        )

    def _head(self, name: str, markup: Markup) -> str:
        methods = (method for dataset in self.results.datasets for method in dataset.methods)
        swept = next(method.swept for method in methods if method.name == name)
        if swept and swept.name == name:
            return markup.two_lines.format(*map(markup.escape, (swept.of, swept.setting)))
        return markup.escape(name)

    def _row(self, dataset: DatasetResult, markup: Markup) -> Iterator[str]:
        yield markup.escape(phrases.dataset_title(dataset))
        scores = self.scores[dataset.name]
        scale = "cost" if self.metric in SAVINGS else self.name if self.is_objective else "gmean"
        number = ScoreFormat.of(scale, (score.mean for score in scores.values()))
        rivals = [score.mean for score in scores.values() if self.direction and not score.off_floor]
        best = number(max(rivals, key=lambda mean: self.direction * mean)) if rivals else None
        for score in map(scores.get, self.results.method_names):
            if score is None:
                yield NO_SCORE
                continue
            is_best = (mean := number(score.mean)) == best and not score.off_floor
            cell = f"{markup.bold.format(mean) if is_best else mean} ± {number(score.spread)}"
            mark = self._mark(score)
            yield cell + (mark and markup.mark.format(markup.escape(mark)))

    def _mark(self, score: _Score) -> str:
        if score.off_floor:
            return phrases.OFF_FLOOR_MARK
        is_marked = self.results.reference and score.is_compared
        return _MARKS.get(phrases.standing(score.method), "") if is_marked else ""

    @property
    def _tests(self) -> Ranking | None:
        """The ranking, if the table has a row of its p-values."""
        ranking = self.results.ranking if self.is_objective and self.ranks else None
        return ranking if ranking and ranking.reference and ranking.independent != 1 else None

    def _last_rows(self, markup: Markup) -> Iterator[list[str]]:
        if not self.ranks:
            return
        names = self.results.method_names
        cells = {
            name: (markup.bold if rank == min(self.ranks.values()) else "{}").format(f"{rank:.2f}")
            for name, rank in self.ranks.items()
        }
        yield [MEAN_RANK.capitalize(), *(cells.get(name, NO_SCORE) for name in names)]
        if ranking := self._tests:
            tests = {name: phrases.rank_standing(name, ranking)[1] for name in ranking.mean_ranks}
            row = f"p vs {ranking.reference}", *(tests.get(name, NO_SCORE) for name in names)
            yield list(map(markup.escape, row))

    def _notes(self) -> Iterator[str]:
        scores = [score for each in self.scores.values() for score in each.values()]
        title = objective_title(self.name) if self.is_objective else TITLES[self.metric]
        if scores and scores[0].sd is not None:
            repeats = len(scores[0].method.repeats[OBJECTIVE].values)
            yield f"Test {title}, as mean ± standard deviation of {repeats} repeats."
        else:
            yield f"Test {title} ± half the width of its 95 % interval."
        marks = set(map(self._mark, scores))
        if marks & set(_MARKS.values()):
            better, worse = _MARKS.values()
            reference = self.results.reference
            yield f"Significantly better ({better}) or worse ({worse}) than {reference}."
        if phrases.OFF_FLOOR_MARK in marks:
            yield f"{phrases.OFF_FLOOR_MARK} Missed the floor, and ranks last."
        if ranking := self._tests:
            yield phrases.RANK_TEST
            if ranking.independent:
                yield "In that test, the entries of a sweep count as one data set."


def matrix_records(results: Results, metrics: Sequence[str] | None = None) -> list[list[Cell]]:
    """With every digit. The first row has the names: each method's score, and then its spread."""
    matrices, names = _matrices(results, metrics), results.method_names
    methods = [method for dataset in results.datasets for method in dataset.methods]
    parts = ["sd"] * any(method.repeats for method in methods) + ["low", "high"]
    parts += ["off_floor"] * any(method.test and method.test.floor for method in methods)
    header: list[Cell] = ["dataset", "metric", *names]
    header += (f"{name}_{part}" for name in names for part in parts)
    return [header, *(row for matrix in matrices for row in matrix.records(parts))]


def matrix_table(results: Results, format: str, metrics: Sequence[str] | None = None) -> str:
    """Markdown and LaTeX have a table for each of the `metrics`, or else one of the objective."""
    if format == "csv":
        return as_csv(matrix_records(results, metrics))
    markup = markup_of(format)
    tables = (matrix.table(markup) for matrix in _matrices(results, metrics))
    return ("\n\\bigskip\n" if format == "latex" else "\n").join(map(markup.write, tables))


def _matrices(results: Results, metrics: Sequence[str] | None) -> list[_Matrix]:
    if not any(method.test for dataset in results.datasets for method in dataset.methods):
        if all(dataset.evaluation == "none" for dataset in results.datasets):
            raise InputError("The matrix shows test scores, and the study's evaluation is 'none'.")
        raise InputError("The matrix shows test scores, and no method has finished yet.")
    return [_Matrix(results, metric) for metric in metrics or [OBJECTIVE]]
