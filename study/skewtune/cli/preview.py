"""How `check` looks."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Column, Table

from skewtune.common.terminal import plain
from skewtune.data.wording import counted
from skewtune.planning.preview import DatasetPreview, Preview
from skewtune.spec.duration import spoken
from skewtune.store.manifest import BASELINE
from skewtune_trainables.decisions.objectives import objective_title

MOST_ROWS = 100

_EVALUATIONS = {
    "nested": "outer folds give the test score, and a search on all rows gives the model",
    "holdout": "one split gives the test score",
    "given": "the data's own test set gives the test score",
    "bootstrap": "one search on all rows gives the model, and the test score is its out-of-fold "
    "score, corrected for the luck of the search",
    "none": "there is no test score",
}


def preview_display(preview: Preview) -> RenderableType:
    duration = f"takes about {spoken(preview.unlimited_seconds)} with this processor"
    if preview.estimated_seconds < preview.unlimited_seconds:
        duration += ", so its time limit will cut it short, but it always trains at least one model"
    methods = [m for dataset in preview.datasets for m in dataset.methods]
    counts = {m.trials for m in methods if m.method not in ("blend", BASELINE)}
    most = "up to " * (len(counts) > 1)
    return Group(
        *(part for dataset in preview.datasets for part in _dataset(dataset)),
        plain(
            f"Each search tries {most}{counted(max(counts), 'config')} for the best "
            f"{objective_title(preview.objective)}. On {counted(preview.workers, 'CPU worker')} "
            f"the study {duration}."
        ),
    )


def _dataset(dataset: DatasetPreview) -> Iterator[RenderableType]:
    yield plain(f"{dataset.name}: {dataset.rows:,} rows, target '{dataset.target}'", "bold")
    yield from _table(
        ("column", "type", _number("missing")),
        [(f.name, f.type, _share(f.missing_share)) for f in dataset.features],
    )
    if roles := list(_roles(dataset)):
        yield from _table(("column", "role"), roles)
    yield from _table(
        ("class", _number("rows"), _number("share")),
        [(name, f"{n:,}", _share(n / dataset.rows)) for name, n in dataset.class_counts.items()],
    )
    yield from (plain(note, "yellow") for note in dataset.notes)
    yield plain(f"Evaluation is {dataset.evaluation}: {_EVALUATIONS[dataset.evaluation]}.")
    if dataset.time:
        yield plain(
            f"Every split trains on earlier rows by '{dataset.time}' and scores later ones."
        )
    yield ""
    yield from _table(
        ("method", "searches over", _number("core time")),
        [
            (m.name, f"nothing: it is the column '{dataset.roles.baseline}'", "")
            if m.method == BASELINE
            else (m.name, ", ".join(m.searched) or "nothing", spoken(m.estimated_seconds))
            for m in dataset.methods
        ],
    )


def _roles(dataset: DatasetPreview) -> Iterator[tuple[str, str]]:
    roles, costs = dataset.roles, dataset.roles.costs or (None, None)
    named = [
        (roles.id, "id: comes back with the test predictions"),
        (dataset.time, "time: orders the splits"),
        (roles.group, "group: its rows stay together"),
        (roles.split, "split: train, validation or test"),
        (roles.weight, "weight: counts in training and in every score"),
        (roles.baseline, "baseline: the score to beat"),
        (costs[0], "cost of a miss"),
        (costs[1], "cost of a false alarm"),
        *((name, "subgroups: scores for each value") for name in roles.subgroups),
        *((name, f"monotone: {way}") for name, way in roles.monotone.items()),
    ]
    return ((name, role) for name, role in named if isinstance(name, str))


def _table(
    columns: tuple[str | Column, ...], rows: Sequence[tuple[str, ...]]
) -> Iterator[RenderableType]:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows[:MOST_ROWS]:
        table.add_row(*map(plain, row))
    yield table
    if len(rows) > MOST_ROWS:
        yield f"... and {len(rows) - MOST_ROWS:,} more, which --json lists."
    yield ""


def _number(header: str) -> Column:
    return Column(header, justify="right", no_wrap=True)


def _share(share: float) -> str:
    return "" if not share else f"{share:.1%}" if share >= 0.001 else "<0.1%"
