"""The columns that could name a row, an entity or a time, read before any feature is."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.cells import Cells
from skewtune.data.columns import ColumnReader
from skewtune.data.dates import DAY
from skewtune.data.schema import Conventions
from skewtune.data.table import Table
from skewtune.data.wording import quoted
from skewtune.spec.dataset import ColumnType, ReadOptions
from skewtune_trainables.arrays import Floats, Ints

SAMPLED_ROWS = 1000
FEWEST_VALUES = 10


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    type: ColumnType
    values: Floats
    """`[rows]` whole numbers, seconds since 1970, or codes of categories. NaN where missing."""

    @cached_property
    def known(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def distinct(self) -> Floats:
        return np.sort(pd.unique(self.values[self.known]))

    @property
    def codes(self) -> Ints:
        """`[rows]` in the order of the values. Each missing cell has a code of its own."""
        codes = pd.factorize(self.values, sort=True)[0]
        return np.where(codes < 0, len(self.distinct) + np.cumsum(codes < 0) - 1, codes)


def candidates(
    table: Table, names: list[str], options: ReadOptions, conventions: Conventions
) -> Iterable[Candidate]:
    """A sample of the rows clears most columns: text, fractions, and those of a few values."""
    rows = np.random.default_rng(0).permutation(len(table.cells))[:SAMPLED_ROWS]
    sample = table.take(np.sort(rows))
    types = {n: table.types.get(n) for n in names if sample.cells[n].nunique() >= FEWEST_VALUES}
    # What cannot be read is refused with its cause when the features are.
    with suppress(InputError):
        reader = ColumnReader(sample, types, options, conventions)
        schema, features = reader.learn(embedded=True)
        doubts = " ".join(note for note in reader.notes if "read as categories" in note)
        for column in schema.columns:
            name, kind = column.name, column.type
            if kind == "category" and quoted(name) not in doubts:
                codes = Cells(table.cells[name], options, conventions.strips_quotes).codes
                yield Candidate(name, kind, np.where(codes < 0, np.nan, codes))
            elif kind == "date" or (
                kind == "number"
                and not (features.numbers[:, schema.number_places()[name][0]] % 1 > 0).any()
            ):
                marked = options.model_copy(update={"decimal": column.decimal or options.decimal})
                whole = ColumnReader(table, {name: kind}, marked, conventions).learn()[1]
                values = whole.numbers[:, 0] * (DAY if kind == "date" else 1)
                yield Candidate(name, kind, values.round(3))


def equal_cells(table: Table, names: Iterable[str]) -> Ints:
    """`[rows]` from 0 in order of appearance, the same for rows that are equal in these columns."""
    ids = np.zeros(len(table.cells), np.int64)
    for name in names:
        if not len(tied := np.flatnonzero(np.bincount(ids)[ids] > 1)):
            break
        with suppress(TypeError):  # Cells that are lists.
            ids[tied] += len(ids) * (pd.factorize(table.cells[name].iloc[tied])[0] + 2)
            ids = pd.factorize(ids)[0]
    return ids
