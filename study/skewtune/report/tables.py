"""Results as a table to paste: CSV with every figure, Markdown and LaTeX with those of a paper."""

from collections.abc import Iterator, Sequence
from typing import Any

from skewtune.common.errors import InputError
from skewtune.report import phrases
from skewtune.report.details import WORSE_OFF
from skewtune.report.markup import Cell, Markup, Table, as_csv, markup_of
from skewtune.report.metric_columns import (
    LONG_TAIL,
    SAVINGS,
    TITLES,
    figure,
    present,
    unasked_metrics,
)
from skewtune.results.figures import (
    SUBGROUP_FIGURES,
    subgroup_cells,
    subgroup_record,
    with_interval,
)
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.wording import ScoreFormat
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

Cells = dict[str, Cell]


def results_table(results: Results, format: str, metrics: Sequence[str] | None = None) -> str:
    """One row per data set and method, best first. `metrics` replace the usual columns."""
    if format == "csv":
        return _csv(table_rows(results, metrics))
    markup, unasked = markup_of(format), unasked_metrics(results)
    rows = (_rows(each, results.objective, metrics, unasked, markup) for each in results.datasets)
    titles, alignment = _header(results, metrics, unasked)
    methods = (method for dataset in results.datasets for method in dataset.methods)
    is_marked = any(method.test and method.off_floor for method in methods)
    notes = [markup.escape(f"{phrases.OFF_FLOOR_MARK} Missed the floor.")] * is_marked
    return markup.write(Table(list(map(markup.escape, titles)), alignment, rows, notes))


def subgroups_table(results: Results, format: str) -> str:
    """One row per data set, method and subgroup, with the positive class's figures."""
    records = subgroup_rows(results)
    if format == "csv":
        return _csv(records)
    markup = markup_of(format)
    titles = ["Data set", "Method", "Column", "Value", "Test rows"]
    titles += [*map(str.capitalize, SUBGROUP_FIGURES), "Standing"]

    def rows(dataset: DatasetResult) -> Iterator[list[str]]:
        for method in dataset.methods:
            for each in method.subgroups:
                names = map(markup.escape, (dataset.name, method.name, each.column, each.value))
                cells = subgroup_cells(each, dataset.positive)
                yield [*names, f"{each.rows:,}", *cells, WORSE_OFF * each.worse_off]

    return markup.write(Table(titles, "llllrrrrrl", map(rows, results.datasets)))


def subgroup_rows(results: Results) -> list[Cells]:
    """With every digit."""
    rows = [
        {"dataset": dataset.name, "method": method.name} | subgroup_record(each, dataset.positive)
        for dataset in results.datasets
        for method in dataset.methods
        for each in method.subgroups
    ]
    if not rows:
        raise InputError(
            "No subgroup has test scores. Name their columns with 'subgroups', and run the study "
            "again: a finished one trains nothing more."
        )
    return rows


def table_rows(results: Results, metrics: Sequence[str] | None = None) -> list[Cells]:
    """With every digit. All rows have the same keys."""
    more = present([*LONG_TAIL, "flagged", *SAVINGS], results.datasets)
    parts = [
        [_metric_cells(dataset, method, metrics)]
        if metrics
        else _csv_parts(dataset, method, results.objective, more)
        for dataset in results.datasets
        for method in dataset.methods
    ]
    columns = dict.fromkeys(key for kind in zip(*parts, strict=True) for p in kind for key in p)
    return [columns | {key: cell for part in row for key, cell in part.items()} for row in parts]


def _csv(rows: list[Cells]) -> str:
    return as_csv([rows[0], *(row.values() for row in rows)])


def _metric_cells(dataset: DatasetResult, method: MethodResult, metrics: Sequence[str]) -> Cells:
    cells: Cells = {"dataset": dataset.name, "method": method.name}
    for name in metrics:
        cells |= with_interval(name, figure(method.test, name, dataset.positive))
        cells |= {f"{name}_sd": method.repeats[name].sd} if name in method.repeats else {}
    return cells


def _csv_parts(
    dataset: DatasetResult, method: MethodResult, objective: str, more: Sequence[str]
) -> list[Cells]:
    """Figures, settings, recalls, and `more` metrics."""
    test, gap = method.test, method.difference
    selected = (
        dataset.selected.test if dataset.selected and test and not method.from_leader else None
    )
    figures: Cells = {
        "dataset": dataset.name,
        "method": method.name,
        "state": method.state,
        "standing": phrases.standing(method) if test else None,
        "objective": objective,
        **with_interval("test", figure(test, "objective", dataset.positive)),
        **({"test_sd": method.repeats["objective"].sd} if method.repeats else {}),
        **({"reference": dataset.reference} if dataset.reference else {}),
        **with_interval("difference", (gap.mean, gap.interval) if gap else None),
        "selected": selected[objective] if selected else None,
        "validation": method.validation.objective if method.validation else None,
        "seconds": method.seconds,
        "trials": method.trials,
        "error": method.error,
        **{
            f"test_{name}": getattr(test, name, None)
            for name in (*METRICS, "mcc", "log_loss", "brier")
        },
        **({f"held_{test.floor.rate}": test.floor.value} if test and test.floor else {}),
    }
    # An estimator may have a setting called `method` or `objective`.
    settings: Cells = {
        f"param_{key}" if key in figures else key: _setting(value)
        for key, value in (method.best_params or {}).items()
    }
    recalls = phrases.recalls(method)
    last: Cells = {
        f"test_{name}": (figure(test, name, dataset.positive) or [None])[0] for name in more
    }
    last |= {"weighted_by": dataset.roles.weight} if dataset.roles.weight else {}
    if dataset.swept:
        last |= {f"dataset/{key}": _setting(value) for key, value in dataset.swept.values.items()}
    return [figures, settings, {f"test_recall/{name}": recalls[name] for name in recalls}, last]


def _setting(value: Any) -> Cell:
    return value if type(value) in (int, float) else phrases.setting(value)


def _header(
    results: Results, metrics: Sequence[str] | None, unasked: Sequence[str]
) -> tuple[list[str], str]:
    """The titles, and each column's alignment."""
    titles = [TITLES[name][0].upper() + TITLES[name][1:] for name in metrics or unasked]
    if metrics:
        return ["Data set", "Method", *titles], "ll" + "r" * len(metrics)
    return [
        *("Data set", "Method", f"Test {objective_title(results.objective)}", "95 % interval"),
        f"vs {results.reference or 'leader'}",
        *("Paired interval", "Standing", "Validation", "Training", *titles),
    ], "llrrrrlrr" + "r" * len(titles)


def _rows(
    dataset: DatasetResult,
    objective: str,
    metrics: Sequence[str] | None,
    unasked: Sequence[str],
    markup: Markup,
) -> Iterator[list[str]]:
    title = phrases.dataset_title(dataset)
    for row in phrases.rows(dataset, objective):
        off_floor = row.test and row.method.off_floor
        if metrics:
            cells = [" ".join(_written(dataset, row.method, name)) for name in metrics]
        else:
            is_leader = row.test and not row.method.from_leader and not off_floor
            cells = [markup.bold.format(row.test) if is_leader else row.test, row.interval]
            for text in (row.difference, row.paired_interval):
                cells.append(text and " to ".join(map(markup.signed.format, text.split(" to "))))
            cells += [row.standing, row.validation, row.training]
            cells += ["".join(_written(dataset, row.method, name)[:1]) for name in unasked]
        if off_floor:
            cells[0] += markup.mark.format(markup.escape(phrases.OFF_FLOOR_MARK))
        yield [markup.escape(title), markup.escape(row.method.name), *cells]


def _written(dataset: DatasetResult, method: MethodResult, metric: str) -> list[str]:
    """The value with any spread, and the interval. Empty for a method that lacks the metric."""
    if not (found := figure(method.test, metric, dataset.positive)):
        return []
    number = ScoreFormat()
    if metric in SAVINGS and method.test and method.test.savings:
        number = ScoreFormat.of("cost", [each.cost for each in method.test.savings.values()])
    return [number(found[0]) + phrases.spread(method, metric, number), f"({number.span(found[1])})"]
