"""A study's results for the terminal. Every cell is `Text`, so no name is read as markup."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from skewtune.comparison.model import HeldOutScore, Ranking
from skewtune.comparison.wording import ScoreFormat
from skewtune.report import phrases
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune_trainables.decisions.objectives import objective_title

MOST_CLASSES = 12
_STYLES = {"leader": "bold green", "tie": "green", "failed": "red"}


def leaderboard(results: Results) -> RenderableType:
    """It fits 80 columns, and ends with the verdict."""
    blocks: list[RenderableType] = [_text(f"{results.name}: {phrases.progress(results)}", "bold")]
    if results.error:
        blocks.append(Group(*(_text(line, "red") for line in results.error.splitlines())))
    if caveat := phrases.caveat(results):
        blocks.append(_text(caveat, "yellow"))
    for dataset in results.datasets:
        blocks += _dataset_blocks(dataset, results)
    if results.ranking:
        blocks += _ranking_blocks(results.ranking)
    spaced = [part for block in blocks for part in (Text(), block)]
    return Group(*spaced[1:])


def _dataset_blocks(dataset: DatasetResult, results: Results) -> Iterator[RenderableType]:
    yield _text(dataset.name, "bold cyan").append(f": {phrases.describe(dataset)}", "not bold")
    leader = dataset.methods[0]
    if leader.test:
        yield _test_table(dataset, results.objective)
    if any(method.validation for method in dataset.methods):
        yield _search_table(dataset, results.objective)
    if leader.test:
        yield _recall_table(dataset, leader, leader.test)
    notes = Table.grid(padding=(0, 1))
    notes.add_column(no_wrap=True)
    notes.add_column(overflow="fold")
    for note in (*dataset.notes, *phrases.remarks(dataset, results.trials)):
        notes.add_row(_text("Note:", "dim"), _text(note))
    for warning in dataset.warnings:
        notes.add_row(_text("Warning:", "yellow"), _text(warning))
    if expected := phrases.expectation(dataset, results.objective):
        notes.add_row(_text("Selected:", "green"), _text(f"{leader.name}, expected {expected}"))
    if notes.row_count:
        yield notes
    yield _text(dataset.verdict, "bold")


def _test_table(dataset: DatasetResult, objective: str) -> Group:
    table = _table("method", "test", "95 % interval", "vs leader", "paired interval", "")
    score = phrases.score_format(dataset, objective)
    for method in dataset.methods:
        cells = ["", "", "", ""]
        if test := method.test:
            cells[:2] = score(test.objective), score.span(test.objective_interval)
        if difference := method.difference:
            cells[2:] = score.signed(difference.mean), score.signed_span(difference.interval)
        standing = phrases.standing(method)
        style = _STYLES.get(standing, "")
        table.add_row(_text(method.name, style), *map(_text, cells), _text(standing, style))
    return Group(_text(f"Test {objective_title(objective)}", "italic"), table)


def _search_table(dataset: DatasetResult, objective: str) -> Group:
    table = _table("method", "validation", "training")
    table.add_column("best settings", overflow="fold")
    score = phrases.score_format(dataset, objective)
    for method in dataset.methods:
        settings = phrases.chosen_settings(method, dataset).items()
        table.add_row(
            _text(method.name),
            _text(score(method.validation.objective) if method.validation else ""),
            _text(phrases.cost(method.seconds)),
            _text(" ".join(f"{key}={phrases.setting(value)}" for key, value in settings)),
        )
    return Group(_text(f"Best config, by validation {objective_title(objective)}", "italic"), table)


def _recall_table(dataset: DatasetResult, leader: MethodResult, test: HeldOutScore) -> Group:
    tested = list(phrases.recalls(leader))
    title = f"Test recall of {leader.name}"
    if len(tested) > MOST_CLASSES:
        title += f": the lowest {MOST_CLASSES} of {len(tested)} classes"
        tested = sorted(tested, key=test.recall.__getitem__)[:MOST_CLASSES]
    table = _table("class", "rows", "recall", "95 % interval")
    for name in tested:
        rows, interval = f"{dataset.class_counts[name]:,}", test.recall_interval[name]
        cells = name, rows, f"{test.recall[name]:.3f}", ScoreFormat().span(interval)
        table.add_row(*map(_text, cells))
    return Group(_text(title, "italic"), table)


def _ranking_blocks(ranking: Ranking) -> Iterator[RenderableType]:
    yield _text(f"Across {len(ranking.datasets)} data sets", "bold cyan")
    table = _table("method", "mean rank", "p vs leader", "")
    leader = next(iter(ranking.mean_ranks))
    pairs = {pair.second: pair for pair in ranking.pairs if pair.first == leader}
    for name, rank in ranking.mean_ranks.items():
        pair = pairs.get(name)
        standing = "leader" if pair is None else "tie" if pair.tie else "worse"
        style = _STYLES.get(standing, "")
        p = phrases.p_value(pair.p_value) if pair else ""
        table.add_row(_text(name, style), _text(f"{rank:.2f}"), _text(p), _text(standing, style))
    yield table
    tests = ["p is of Wilcoxon's signed-rank test, Holm-corrected.", phrases.friedman(ranking)]
    yield Group(*(_text(test) for test in tests if test))
    yield _text(ranking.verdict, "bold")


def _table(name: str, *numbers: str) -> Table:
    """A long name folds, so that the numbers beside it stay whole."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(name, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right" if header else "left", no_wrap=True)
    return table


def _text(words: str, style: str = "") -> Text:
    return Text(phrases.visible(words), style)
