"""From a file of new rows to the same file with predictions."""

from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from skewtune.common.errors import InputError
from skewtune.data.writing import PARQUET, write_table
from skewtune.export.loading import PREDICTION, ExportedModel, checked_prevalence
from skewtune.spec.dataset import local_path
from skewtune.store.destinations import is_within
from skewtune.store.files import FORMAT_VERSION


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
) -> Predicted:
    checked_prevalence(prevalence)
    given = local_path(source)
    if given and is_within(to, given):
        raise InputError(f"--to: {to} is the file to read. Name another.")
    rows = model.read(source, **reading)
    answers, notes = model.answers(rows, prevalence), list(rows.notes)
    if prevalence is not None:
        outcome = "follow them" if model.follows_prevalence else "stay as they were"
        notes.append(f"--prevalence corrects the probabilities. The predictions {outcome}.")
    spelled = answers[PREDICTION].map(dict(zip(model.classes_, model.classes, strict=True)))
    counts, name = spelled.value_counts(), to.name.lower()
    if not name.endswith((*PARQUET, ".xlsx")):
        answers[PREDICTION] = spelled
    if suffix := _free_suffix(answers.columns, rows.table.columns):
        answers = answers.add_suffix(suffix)
        notes.append(f"The file has such columns already, so the new ones end in '{suffix}'.")
    own = rows.typed_table() if name.endswith(PARQUET) else rows.table
    table = pd.concat([own, answers], axis=1)
    write_table(table, to, set(answers.columns), rows.separator, rows.decimal)
    return Predicted(
        path=str(to.resolve()),
        rows=len(answers),
        class_counts={each: int(counts.get(each, 0)) for each in model.classes},
        notes=tuple(notes),
    )


def _free_suffix(added: Iterable[str], present: Iterable[object]) -> str:
    taken = {str(name).strip() for name in present}
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    return next(end for end in suffixes if taken.isdisjoint(name + end for name in added))
