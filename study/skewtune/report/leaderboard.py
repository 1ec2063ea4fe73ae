"""A study's results for the terminal. Every cell is `Text`, so no name is read as markup."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from skewtune.report import details, phrases
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.scores import HeldOutScore, Ranking
from skewtune.results.wording import ScoreFormat, paragraph
from skewtune_trainables.decisions.objectives import objective_title

MOST_CLASSES = 12
MOST_DATASETS = 3
MOST_SUBGROUPS = 12
_LEAK = "A column may leak the label (see above), which would inflate these scores."
_STYLES = {"leader": "bold green", "better": "green", "tie": "green", "failed": "red"}


def leaderboard(results: Results) -> RenderableType:
    """It fits 80 columns, and ends with the verdict and its statistics."""
    blocks = [block for dataset in results.datasets for block in _dataset(dataset, results)]
    if ranking := results.ranking:
        blocks += [_ranking_table(ranking), _text(ranking.verdict, "bold")]
    return _page(results, blocks)


def summary(results: Results) -> RenderableType:
    """For the end of a run, whose start gave the notes on the data: scores and verdict."""
    ranking, datasets, objective = results.ranking, results.datasets, results.objective
    blocks: list[RenderableType] = []
    if ranking is None:
        for dataset in datasets:
            table = _test_table if dataset.methods[0].test else _search_table
            blocks.append(Group(_heading(dataset), table(dataset, objective)))
            blocks += map(_detail_table, details.overall(dataset))
            blocks.append(Group(_notes(_run_warnings(dataset)), _verdict(dataset)))
        return _page(results, blocks)

    shown = datasets if len(datasets) <= MOST_DATASETS else ()
    warned: dict[str, list[str]] = {}
    for dataset in datasets:
        for warning in _run_warnings(dataset):
            if shown or warning not in dataset.warnings:
                warned.setdefault(warning, []).append(dataset.name)
    verdicts = [_text(f"{d.name}: ", "cyan").append(_text(d.verdict, "default")) for d in shown]
    warnings = _notes(f"{', '.join(names)}: {warning}" for warning, names in warned.items())
    closing = Group(warnings, *verdicts, _text(ranking.verdict, "bold"))
    return _page(results, [_overview_table(shown, ranking, objective), closing])


def _page(results: Results, blocks: Iterable[RenderableType]) -> Group:
    head = [_text(f"{results.name}: {phrases.progress(results)}", "bold")]
    head += [_text(line, "red") for line in (results.error or "").splitlines()]
    if caveat := phrases.caveat(results):
        head.append(_text(caveat, "yellow"))
    return Group(*head, *(part for block in blocks for part in (Text(), block)))


def _dataset(dataset: DatasetResult, results: Results) -> Iterator[RenderableType]:
    yield _heading(dataset)
    leader = dataset.methods[0]
    if leader.test:
        yield _test_table(dataset, results.objective)
    if any(method.validation for method in dataset.methods):
        yield _search_table(dataset, results.objective)
    if leader.test:
        yield from map(_detail_table, details.overall(dataset))
        yield _recall_table(leader, leader.test)
    if subgroups := details.subgroups(dataset, MOST_SUBGROUPS):
        yield _detail_table(subgroups, with_intervals=True)
    notes = _notes([*phrases.leaks(dataset), *phrases.warnings(dataset)], phrases.notes(dataset))
    if notes.row_count:
        yield notes
    yield _verdict(dataset)


def _verdict(dataset: DatasetResult) -> Group:
    below = [Text(), _text(dataset.statistics, "dim")] if dataset.statistics else []
    return Group(_text(dataset.verdict, "bold"), *below)


def _heading(dataset: DatasetResult) -> Text:
    return _text(dataset.name, "bold cyan").append(f": {phrases.describe(dataset)}", "not bold")


def _run_warnings(dataset: DatasetResult) -> list[str]:
    return [*([_LEAK] if phrases.leaks(dataset) else []), *phrases.warnings(dataset)]


def _notes(warnings: Iterable[str], notes: Iterable[str] = ()) -> Table:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for note in notes:
        table.add_row(_text("Note:", "dim"), _text(note))
    for warning in warnings:
        table.add_row(_text("Warning:", "yellow"), _text(warning))
    return table


def _overview_table(datasets: Iterable[DatasetResult], ranking: Ranking, objective: str) -> Table:
    table = _table(f"test {objective_title(objective)}", "mean rank")
    cells = {name: [_text(name), _text(f"{rank:.2f}")] for name, rank in ranking.mean_ranks.items()}
    for dataset in datasets:
        table.add_column(_text(dataset.name), overflow="fold")
        rows = {row.method.name: row for row in phrases.rows(dataset, objective)}
        for name, line in cells.items():
            test, standing = rows[name].test, rows[name].standing
            if rows[name].method.off_floor:
                test, standing = "", phrases.MISSED_FLOOR
            line.append(_text(f"{test} {standing}".strip(), _STYLES.get(standing, "")))
    for line in cells.values():
        table.add_row(*line)
    return table


def _test_table(dataset: DatasetResult, objective: str) -> Table:
    title = f"test {objective_title(objective)}"
    floor = test.floor if (test := dataset.methods[0].test) else None
    versus = phrases.versus(dataset.reference)
    paired = [floor.rate, "95 % interval"] if floor else [versus, "paired interval"]
    if dataset.methods[0].repeats and not floor:
        # Beside a spread, the names need the room of the difference, which follows from the scores.
        paired = [versus]
    table = _table(
        "test" if floor else title,
        objective_title(objective).split()[0] if floor else "score",
        "95 % interval",
        *paired,
        "",
    )
    for row in phrases.rows(dataset, objective):
        beside = (row.held, row.held_interval) if floor else (row.difference, row.paired_interval)
        cells = row.test, row.interval, *beside[-len(paired) :]
        _add_standing(table, row.method.name, cells, row.standing)
    return table


def _search_table(dataset: DatasetResult, objective: str) -> Table:
    table = _table(f"validation {objective_title(objective)}", "score", "training")
    table.add_column("best settings", overflow="fold")
    for row in phrases.rows(dataset, objective):
        chosen = phrases.chosen_settings(row.method, dataset).items()
        settings = " ".join(f"{key}={phrases.setting(value)}" for key, value in chosen)
        table.add_row(*map(_text, (row.method.name, row.validation, row.training, settings)))
    return table


def _recall_table(leader: MethodResult, test: HeldOutScore) -> Group:
    tested = list(phrases.recalls(leader))
    title = f"Test recall of {leader.name}"
    if len(tested) > MOST_CLASSES:
        title += f": the lowest {MOST_CLASSES} of {len(tested)} classes"
        tested = sorted(tested, key=test.recall.__getitem__)[:MOST_CLASSES]
    table = _table("class", "test rows", "recall", "95 % interval")
    for name in tested:
        rows, interval = f"{test.rows[name]:,}", test.recall_interval[name]
        cells = name, rows, f"{test.recall[name]:.3f}", ScoreFormat().span(interval)
        table.add_row(*map(_text, cells))
    return Group(_text(title, "italic"), table)


def _detail_table(detail: details.Detail, with_intervals: bool = False) -> Group:
    """Intervals and marks stand below their line."""
    table = _table(*detail.heads)
    for name, cells, mark in detail.lines:
        figures = (_stacked(value, ends if with_intervals else "", "dim") for value, ends in cells)
        table.add_row(_stacked(name, mark, "yellow"), *figures)
    return Group(_text(detail.title, "italic"), table)


def _ranking_table(ranking: Ranking) -> Group:
    table = _table("method", "mean rank", f"p {phrases.versus(ranking.reference)}", "")
    for name, rank in ranking.mean_ranks.items():
        standing, p = phrases.rank_standing(name, ranking)
        _add_standing(table, name, (f"{rank:.2f}", p), standing)
    tests = paragraph(phrases.RANK_TEST, phrases.friedman(ranking))
    title = _text(f"Across {len(ranking.datasets)} data sets", "bold cyan")
    return Group(title, Text(), table, Text(), _text(tests))


def _table(name: str, *numbers: str) -> Table:
    """A long name folds, so that the numbers beside it stay whole."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(_text(name), overflow="fold")
    for header in numbers:
        table.add_column(_text(header), justify="right" if header else "left", no_wrap=True)
    return table


def _add_standing(table: Table, name: str, cells: Iterable[str], standing: str) -> None:
    style = _STYLES.get(standing, "")
    table.add_row(_text(name, style), *map(_text, cells), _text(standing, style))


def _stacked(above: str, below: str, style: str) -> Text:
    return Text.assemble(_text(above), "\n", _text(below, style)) if below else _text(above)


def _text(words: str, style: str = "") -> Text:
    return Text(phrases.visible(words), style)
