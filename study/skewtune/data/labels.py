"""Reads the target column."""

from dataclasses import dataclass

import numpy as np

from skewtune.data import limits, spellings
from skewtune.data.cells import MISSING, NO_LABEL, Cells
from skewtune.data.numbers import is_number
from skewtune.data.table import Table
from skewtune.data.wording import counted, listed, quoted
from skewtune.errors import InputError
from skewtune.spec.dataset import ReadOptions
from skewtune_trainables.arrays import Ints

MANY_NUMERIC_CLASSES = 20


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    codes: Ints
    """`[rows]` positions in `classes`, negative for a row with no label."""
    notes: tuple[str, ...]


def read_labels(table: Table, target: str, options: ReadOptions) -> Labels:
    cells = Cells.of(table.cells[target], (*NO_LABEL, *options.missing))
    sample = cells.texts[: limits.MOST_CLASSES].to_pylist()
    is_continuous = len(sample) > MANY_NUMERIC_CLASSES and all(map(is_number, sample))
    continuous = " It looks continuous: skewtune predicts classes, so cut it into ranges first."
    if len(cells.texts) > limits.MOST_CLASSES:
        raise InputError(
            f"the target {quoted(target)} has {len(cells.texts):,} classes, more than the limit of "
            f"{limits.MOST_CLASSES:,}.{continuous if is_continuous else ' Is it the right column?'}"
        )
    found = spellings.vocabulary(target, cells, options.case_sensitive)
    classes = spellings.in_natural_order(found.names)
    if len(classes) < 2:
        content = f"one class only, {quoted(classes[0])}" if classes else "no labels"
        raise InputError(f"the target {quoted(target)} has {content}. A study needs two classes.")
    if is_continuous and np.median(cells.counts) < 2:
        raise InputError(
            f"the target {quoted(target)} has {len(classes):,} values, most of them in one row "
            f"only.{continuous}"
        )

    codes = spellings.positions(cells, classes, options.case_sensitive).astype(np.int64)
    notes = [found.note] if found.note else []
    if is_continuous:
        notes.append(f"The target {quoted(target)} has {len(classes)} values.{continuous}")
    if len(unlabelled := np.flatnonzero(codes < 0)):
        notes.append(
            f"Left out {counted(len(unlabelled), 'row')} with no label "
            f"(first in {table.place(unlabelled[0])})."
        )
    if doubtful := [name for name in classes if name in MISSING]:
        notes.append(
            f"{listed(doubtful)} is read as a class. If it means no label, list it under 'missing'."
        )
    return Labels(classes, codes, tuple(notes))
