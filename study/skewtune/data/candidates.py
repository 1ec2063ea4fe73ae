"""The columns that could name a row, an entity or a time, read before any feature is."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.cells import Cells
from skewtune.data.clustering import has_telling_words
from skewtune.data.columns import ColumnReader
from skewtune.data.dates import DAY
from skewtune.data.schema import Conventions
from skewtune.data.table import Table
from skewtune.data.terms import count_words, split_terms
from skewtune.data.wording import quoted
from skewtune.spec.dataset import ColumnType, ReadOptions
from skewtune_trainables.arrays import Floats, Ints

SAMPLED_ROWS = 1000
FEWEST_VALUES = 10
SAMPLED_TEXTS, WORDS_OF_A_NAME = 5000, 12
UNIX_SECONDS, SHEET_DAYS = (6e8, 2.3e9), (32_000, 52_000)
"""From about 1990 to 2040."""
LENGTHS_OF_CYCLES = {*range(54), 365, 366}
LONGEST = 1e10
"""Seconds that a counter may span, so that the calendar can hold them."""

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|[ug]uid|key|nr|no)\.?$|^id[\W_]|^unnamed|^(index|row)$)|[a-z]I[dD]$"
)
AMOUNT_NAME = re.compile(r"(?i)amount|balance|cost|income|price|revenue|salary|score|wage|weight")
_TIME_NAME = re.compile(
    r"(?i)(?:event|order|transaction|txn|unix)?[\W_]*"
    r"(?:(?P<unit>day|week|month)|t|ts|dt|date|(?:date)?time(?:stamp|[\W_]?step)?|step|period"
    r"|quarter|created|placed)[\W_]*(?:at|on|id|idx|index|no|nr|num|number)?"
)
_UNITS = {"day": DAY, "week": 7 * DAY, "month": 365.25 / 12 * DAY}


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    type: ColumnType
    values: Floats
    """`[rows]` numbers, seconds since 1970, or codes of categories or texts. NaN where missing."""
    seconds: Floats | None = None
    """`[rows]` for dates, and for numbers that may be times."""

    def take(self, rows: Ints) -> Self:
        seconds = None if self.seconds is None else self.seconds[rows]
        return replace(self, values=self.values[rows], seconds=seconds)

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
    """A sample of the rows clears most columns: most with fractions, and those of a few values."""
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
            if kind in ("category", "text") and quoted(name) not in doubts:
                codes = Cells(table.cells[name], options, conventions.strips_quotes).codes
                yield Candidate(name, kind, np.where(codes < 0, np.nan, codes))
            elif kind == "date" or (
                kind == "number"
                and _may_name_rows(name, features.numbers[:, schema.number_places()[name][0]])
            ):
                marked = options.model_copy(update={"decimal": column.decimal or options.decimal})
                yield _read(table, name, kind, marked, conventions)


def _read(
    table: Table, name: str, kind: ColumnType, options: ReadOptions, conventions: Conventions
) -> Candidate:
    values = ColumnReader(table, {name: kind}, options, conventions).learn()[1].numbers[:, 0]
    if kind == "date":
        seconds = (values * DAY).round(3)
        return Candidate(name, kind, seconds, seconds)
    if _look_like_dates(name, values):
        with suppress(InputError):
            seconds = _read(table, name, "date", options, conventions).values
            return Candidate(name, kind, values, seconds)
    if named := _TIME_NAME.fullmatch(name):
        known = values[~np.isnan(values)]
        # Such as the week of the year, unless the file is in its order.
        is_cycle = known.max(initial=0) in LENGTHS_OF_CYCLES and (np.diff(known) < 0).any()
        if len(known) and not is_cycle:
            steps = values - np.floor(known.min()) + 0.5
            unit = _UNITS.get((named["unit"] or "").lower(), 1)
            return Candidate(name, kind, values, steps * min(unit, LONGEST / np.nanmax(steps)))
    return Candidate(name, kind, values)


def has_whole_steps(values: Floats) -> bool:
    return len(pd.unique((values[~np.isnan(values)] % 1).round(6))) == 1


def _may_name_rows(name: str, values: Floats) -> bool:
    is_named = bool(ID_NAME.search(name) or _TIME_NAME.fullmatch(name))
    return is_named or has_whole_steps(values) or _look_like_dates(name, values)


def _look_like_dates(name: str, values: Floats) -> bool:
    """Unix time, 20220103, 202201 or a spreadsheet's days. Postcodes leave more gaps than those."""
    values = values[values > 0]
    is_named = bool(_TIME_NAME.fullmatch(name))
    if not len(values) or (not is_named and (ID_NAME.search(name) or AMOUNT_NAME.search(name))):
        return False
    first, last = np.quantile(values, [0.01, 0.99])
    if any(UNIX_SECONDS[0] * n < first and last < UNIX_SECONDS[1] * n for n in (1, 1e3, 1e6, 1e9)):
        return True
    if SHEET_DAYS[0] < first and last < SHEET_DAYS[1]:
        days = len(np.unique(values // 1))
        return is_named or bool(days > 0.6 * min(last - first, len(values)) and last - first < 4000)
    for digits in (1, 1e2, 1e4, 1e6, 1e8):
        if first > 190_000 * digits and last < 210_000 * digits:
            months = values // digits % 100
            return bool(((months >= 1) & (months <= 12)).mean() > 0.99 and not (values % 1).any())
    return False


def is_prose(text: Candidate, table: Table, labels: Ints, conventions: Conventions) -> bool:
    """Unlike a name or an address, it is long, in plain words, or has words that tell the class."""
    rows = np.random.default_rng(0).permutation(text.known)
    rows = rows[~pd.Index(text.values[rows]).duplicated()][:SAMPLED_TEXTS]
    texts = list(map(str, table.cells[text.name].iloc[rows]))
    by_script = conventions.splits_by_script
    if np.mean(list(map(_may_be_name, texts))) < 0.9:
        return True
    if np.mean([count_words(each, by_script) for each in texts]) > WORDS_OF_A_NAME:
        return True
    return has_telling_words([split_terms(each, by_script) for each in texts], labels[rows])


def _may_be_name(text: str) -> bool:
    words = text[:200].split()
    has_digit = any(map(str.isdigit, text[:200]))
    return has_digit or 2 * sum(word[0].isupper() for word in words) > len(words)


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
