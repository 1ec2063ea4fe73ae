"""From a file of new rows to the same file with predictions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel
from rich.progress import BarColumn, Progress, TimeRemainingColumn

from skewtune.common.errors import InputError
from skewtune.common.terminal import console
from skewtune.data.new_rows import NewRows
from skewtune.data.passing_on import TextColumns, TypedColumns
from skewtune.data.row_stream import RowStream
from skewtune.data.writing import PARQUET, check_format, write_table
from skewtune.export.loading import PART_CELLS, PREDICTION, ExportedModel, checked_prevalence
from skewtune.export.reasons import checked_top
from skewtune.spec.dataset import local_path
from skewtune.store.destinations import is_within
from skewtune.store.files import FORMAT_VERSION

ROWS_WITH_REASONS = 1000
"""Of a part. Reasons take milliseconds a row, and progress shows after each part."""


class Predicted(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    path: str
    rows: int
    class_counts: dict[str, int]
    """How often each was predicted."""
    notes: tuple[str, ...]


def predict_file(
    model: ExportedModel,
    source: str,
    to: Path,
    reading: Mapping[str, Any],
    prevalence: float | None = None,
    reasons: int | None = None,
) -> Predicted:
    """It holds only a part of the rows at a time, and shows a terminal how far it is."""
    checked_prevalence(prevalence)
    check_format(to)
    most_rows = PART_CELLS if reasons is None else ROWS_WITH_REASONS
    reasons = None if reasons is None else checked_top(reasons, model.schema)
    given = local_path(source)
    if given and is_within(to, given):
        raise InputError(f"--to: {to} is the file to read. Name another.")
    with _progress() as progress:
        task = progress.add_task("Reading", total=None)
        stream = model.stream(source, reading, most_rows, partial(progress.advance, task))
        check_format(to, stream.rows)
        parts = iter(stream)
        first = next(parts)
        output = _Output(model, to, first, stream, prevalence, reasons)
        progress.reset(task, total=stream.rows, description="Predicting")

        def tables() -> Iterator[pd.DataFrame]:
            for rows in chain([first], parts):
                yield output.table(rows)
                progress.advance(task, len(rows.table))

        write_table(tables(), to, output.added, first.separator, first.decimal, output.types)
    notes = list(output.notes)
    if prevalence is not None:
        outcome = "follow them" if model.follows_prevalence else "stay as they were"
        notes.append(f"--prevalence corrects the probabilities. The predictions {outcome}.")
    if output.suffix:
        notes.append(
            "The file already has columns of the same names, so the new ones end in "
            f"'{output.suffix}'."
        )
    return Predicted(
        path=str(to.resolve()),
        rows=output.counts.total(),
        class_counts={each: output.counts[each] for each in model.classes},
        notes=tuple(notes),
    )


class _Output:
    """Makes each part of the output, and keeps count."""

    def __init__(
        self,
        model: ExportedModel,
        to: Path,
        first: NewRows,
        stream: RowStream,
        prevalence: float | None,
        reasons: int | None,
    ) -> None:
        self._reasons = reasons
        self._model, self._prevalence, name = model, prevalence, to.name.lower()
        self._has_types = name.endswith((*PARQUET, ".xlsx"))
        self._own: TypedColumns | TextColumns = (
            TypedColumns(first, stream.tables(), stream.types)
            if name.endswith(PARQUET)
            else TextColumns(first, stream.tables())
        )
        self.types, self.counts = self._own.types, Counter[str]()
        self.notes: tuple[str, ...] = ()
        self.suffix, self.added = "", set[str]()
        """The end and the names of the new columns, which the first part settles."""

    def table(self, rows: NewRows) -> pd.DataFrame:
        model, self.notes = self._model, rows.notes
        answers = model.answers(rows, self._prevalence)
        if self._reasons:
            answers = answers.join(model.reasons_of(rows, self._reasons, self._prevalence))
        spelled = answers[PREDICTION].map(dict(zip(model.classes_, model.classes, strict=True)))
        self.counts.update(spelled.tolist())
        if not self._has_types:
            answers[PREDICTION] = spelled
        self.suffix = _free_suffix(answers.columns, rows.table.columns)
        answers = answers.add_suffix(self.suffix)
        self.added.update(answers.columns)
        return pd.concat([self._own.of(rows), answers], axis=1)


def _progress() -> Progress:
    """Silent where standard error is no terminal."""
    errors = console(stderr=True)
    columns = "{task.description}", BarColumn(), "{task.completed:,} rows", TimeRemainingColumn()
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def _free_suffix(added: Iterable[str], present: Iterable[object]) -> str:
    taken = {str(name).strip() for name in present}
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    return next(end for end in suffixes if taken.isdisjoint(name + end for name in added))
