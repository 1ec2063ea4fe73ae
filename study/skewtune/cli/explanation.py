"""How `explain` looks."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table

from skewtune.api.explain import Explained, Explanation
from skewtune.common.terminal import plain
from skewtune.report.phrases import giveaway
from skewtune.results.wording import ScoreFormat

MOST_COLUMNS = 20


def explanation_display(explained: Explained) -> RenderableType:
    return Group(*(part for dataset in explained.datasets for part in _dataset(dataset)))


def _dataset(dataset: Explanation) -> Iterator[RenderableType]:
    number = ScoreFormat()
    yield plain(f"{dataset.name}: {dataset.method}, out-of-fold AUC {number(dataset.auc)}", "bold")
    figures = (
        Column(title, justify="right") for title in ("AUC lost if shuffled", "95 % interval")
    )
    table = Table("column", *figures, box=None, pad_edge=False)
    for each in dataset.importance[:MOST_COLUMNS]:
        table.add_row(plain(each.column), number(each.drop), number.span(each.interval))
    yield table
    if more := len(dataset.importance[MOST_COLUMNS:]):
        yield f"... and {more:,} more, which --json lists."
    if warning := giveaway(dataset.importance):
        yield plain(warning, "bold red")
    if dataset.settings:
        shares = ", ".join(f"{each.setting} {each.share:.0%}" for each in dataset.settings)
        yield plain(
            f"\nShare of the variance in validation scores that each setting explains: {shares}."
        )
    yield ""
