"""Finds each column's type, and turns cells into features."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.data import limits, spellings, terms
from skewtune.data.cells import MISSING, Cells, holds_numbers
from skewtune.data.numbers import Mark, decimal_marks, parse_numbers
from skewtune.data.schema import Column
from skewtune.data.table import Table
from skewtune.data.wording import counted, listed, quoted
from skewtune.errors import InputError
from skewtune.spec.dataset import ColumnType, ReadOptions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.features import UNSEEN_CATEGORY, Features

FEW_STRAYS = 0.05
FEW_VALUES = 10
FEW_WORDS = 3
WORDS_OF_A_TEXT = 4
SAMPLED_TEXTS = 1000

_WITH_UNIT = r"^[<>~]? ?-?[0-9][0-9.,]* ?[^0-9 ]{1,8}$"


class ColumnReader:
    """Reads the named columns of a table, and collects `notes` on what it met."""

    def __init__(
        self, table: Table, types: Mapping[str, ColumnType | None], options: ReadOptions
    ) -> None:
        """A type of None is to be found from the cells."""
        self.notes: list[str] = []
        self._table, self._types, self._options = table, types, options
        self._cells = {
            name: Cells.of(table.cells[name], (*MISSING, *options.missing))
            for name, kind in types.items()
            if kind in ("category", "text") or not holds_numbers(table.cells[name])
        }
        numeric = {n: c.texts for n, c in self._cells.items() if types[n] in (None, "number")}
        marks = decimal_marks(numeric, options.decimal, table.separator)
        self._values = {name: parse_numbers(texts, marks[name]) for name, texts in numeric.items()}
        self.decimal: Mark = "," if "," in marks.values() else "."
        self._missing_values = parse_numbers(pa.array(options.missing, pa.string()), ".")

    def learn(self) -> tuple[tuple[Column, ...], tuple[str, ...], Features]:
        """The columns, the terms of those that hold text, and the features."""
        kinds = {name: kind or self._type(name) for name, kind in self._types.items()}
        if problems := [
            f"column {quoted(name)} has {len(self._cells[name].texts):,} categories, more than "
            f"the limit of {limits.MOST_CATEGORIES:,}. 'drop' it, or make it 'text' under 'types'."
            for name, kind in kinds.items()
            if kind == "category" and len(self._cells[name].texts) > limits.MOST_CATEGORIES
        ]:
            raise InputError(*problems)
        columns = [
            Column(name=name, type=kind, categories=self._categories(name, kind))
            for name, kind in kinds.items()
        ]
        texts = {name: self._cells[name] for name, kind in kinds.items() if kind == "text"}
        vocabulary, counts = terms.learn_terms(texts) if texts else ((), None)
        numbers, categories = self._matrices(columns)
        shares = iter(np.isnan(numbers).mean(axis=0))
        described = []
        for column in columns:
            is_number = column.type == "number"
            share = next(shares) if is_number else (self._cells[column.name].codes < 0).mean()
            described.append(column.model_copy(update={"missing_share": float(share)}))
        return tuple(described), vocabulary, Features(numbers, categories, counts)

    def apply(self, columns: Sequence[Column], vocabulary: Sequence[str]) -> Features:
        """Features with the categories and terms of another table."""
        texts = {c.name: self._cells[c.name] for c in columns if c.type == "text"}
        counts = terms.count_terms(texts, vocabulary) if texts else None
        numbers, categories = self._matrices(columns)
        nominal = [column.name for column in columns if column.type == "category"]
        for name, unseen in zip(nominal, (categories == UNSEEN_CATEGORY).T, strict=True):
            if unseen.any():
                cells = self._cells[name]
                strangers = cells.texts.take(np.unique(cells.codes[unseen])).to_pylist()
                self.notes.append(
                    f"Column {quoted(name)} has {counted(int(unseen.sum()), 'cell')} of categories "
                    f"that training never saw: {listed(strangers)}."
                )
        return Features(numbers, categories, counts)

    def _type(self, name: str) -> ColumnType:
        if name not in self._cells:
            return "number"
        cells, is_number = self._cells[name], ~np.isnan(self._values[name])
        numbers, words = int(is_number.sum()), int((~is_number).sum())
        stray_share = cells.counts[~is_number].sum() / max(cells.counts.sum(), 1)
        is_measure = numbers > FEW_VALUES and (words <= FEW_WORDS or stray_share <= 4 * FEW_STRAYS)
        if stray_share <= FEW_STRAYS or is_measure:
            return "number"
        if _reads_like_text(cells):
            return "text"
        if stray_share <= 0.5:
            self.notes.append(
                f"Column {quoted(name)} mixes numbers with {self._words(name)}, and is read as "
                "categories. If the words are missing values, make it a 'number' under 'types'."
            )
        elif (
            words > 2 * FEW_VALUES
            and pc.all(pc.match_substring_regex(cells.texts, _WITH_UNIT)).as_py()
        ):
            self.notes.append(
                f"Column {quoted(name)} is read as categories, but may be numbers with a unit: "
                f"{self._words(name)}. If so, remove the unit."
            )
        return "category"

    def _categories(self, name: str, kind: ColumnType) -> tuple[str, ...]:
        if kind != "category":
            return ()
        found = spellings.vocabulary(name, self._cells[name], self._options.case_sensitive)
        self.notes += filter(None, [found.note])
        return found.names

    def _matrices(self, columns: Sequence[Column]) -> tuple[Floats, Ints]:
        rows = len(self._table.cells)
        numeric = [column for column in columns if column.type == "number"]
        numbers = np.empty((rows, len(numeric)))
        for position, column in enumerate(numeric):
            numbers[:, position] = self._numbers(column.name)
        nominal = [column for column in columns if column.type == "category"]
        categories = np.empty((rows, len(nominal)), np.int32)
        for position, column in enumerate(nominal):
            categories[:, position] = spellings.positions(
                self._cells[column.name], column.categories, self._options.case_sensitive
            )
        return numbers, categories

    def _numbers(self, name: str) -> Floats:
        if name not in self._cells:
            values = self._table.cells[name].to_numpy(np.float64, na_value=np.nan)
        else:
            cells, parsed = self._cells[name], self._values[name]
            values = cells.spread(parsed, np.nan)
            if strays := int(cells.counts[np.isnan(parsed)].sum()):
                self.notes.append(
                    f"Column {quoted(name)} holds numbers, but for {counted(strays, 'cell')} read "
                    f"as missing: {self._words(name)}. 'types' and 'missing' change that."
                )
        if infinite := int(np.isinf(values).sum()):
            self.notes.append(
                f"Column {quoted(name)} has {counted(infinite, 'infinite value')}, read as missing."
            )
        known = np.isfinite(values) & ~np.isin(values, self._missing_values)
        # One NaN and one zero, so that equal rows have equal bytes.
        return np.where(known, values + 0.0, np.nan)

    def _words(self, name: str) -> str:
        cells, words = self._cells[name], np.flatnonzero(np.isnan(self._values[name]))
        place = self._table.place(cells.first_row(words[0]))
        return f"{listed(cells.texts.take(words).to_pylist())} (first in {place})"


def _reads_like_text(cells: Cells) -> bool:
    sample = cells.texts[:SAMPLED_TEXTS].to_pylist()
    words = [sum(any(map(str.isalpha, w)) for w in text.split(None, 20)[:20]) for text in sample]
    is_varied = len(cells.texts) > min(cells.counts.sum() / 4, 200)
    return bool(is_varied and np.mean(words) >= WORDS_OF_A_TEXT)
