"""Turns a table's cells into features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data import dates, limits, numeric_dates, terms
from skewtune.data.cells import Cells, as_text, with_ascii_digits
from skewtune.data.column_types import LONG_ID, disguised_type, found_type
from skewtune.data.date_columns import Dates, read_dates
from skewtune.data.numbers import (
    are_durations,
    decimal_marks,
    parse_durations,
    parse_numbers,
    parse_truths,
)
from skewtune.data.odd_cells import INFINITE, NO_DATES, NO_NUMBERS, OPEN_ENDS, UNSEEN, OddCells
from skewtune.data.plain_numbers import PlainNumbers, plain_numbers, side_by_side
from skewtune.data.schema import CALENDAR, CONVENTIONS, Column, Conventions, InputSchema, Mark
from skewtune.data.table import Table
from skewtune.data.wording import listed, quoted
from skewtune.spec.dataset import ColumnType, ReadOptions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.encoders.categories import MOST_PER_COLUMN
from skewtune_trainables.loading import Images
from skewtune_trainables.rows import MISSING_CATEGORY, Features

Types = Mapping[str, ColumnType | None]
"""By column. None is to be found from the cells."""


class ColumnReader:
    """Reads the named columns of a table, and collects `notes` on what it met.

    For a part of a file, `marks` are those of the whole, and `odd` is shared by all parts.
    """

    def __init__(
        self,
        table: Table,
        types: Types,
        options: ReadOptions,
        conventions: Conventions = CONVENTIONS,
        trained: Sequence[Column] = (),
        marks: Mapping[str, Mark] | None = None,
        odd: OddCells | None = None,
    ) -> None:
        self.notes: list[str] = []
        self._odd = odd or OddCells()
        self._table, self._types, self._conventions = table, dict(types), conventions
        self._by_script, strips_quotes = conventions.splits_by_script, conventions.strips_quotes
        known = {column.name: column for column in trained if column.decimal}
        self._stored: dict[str, pd.Series[Any]] = {}
        """Columns that hold numbers as numbers."""
        self._plain: dict[str, PlainNumbers] = {}
        self._cells: dict[str, Cells] = {}
        self._dates: dict[str, Dates] = {}
        self._trained = {column.name: column for column in trained}
        self._durations = {column.name for column in trained if column.notation == "duration"}
        self._options, is_new = options, conventions.reads_notations
        numeric: dict[str, pa.Array] = {}
        for name, kind in types.items():
            column = table.cells[name]
            if is_new and kind is None:
                self._types[name] = kind = disguised_type(column, options, strips_quotes)
            may_be_number = kind in (None, "number") and name not in self._durations
            if is_new and kind in (None, "number") and column.dtype.kind == "m":
                self._stored[name] = column.dt.total_seconds()
                self._take_as_durations(name)
            elif may_be_number and column.dtype.kind in "iuf":
                self._stored[name] = column
            elif may_be_number and name not in known and (plain := plain_numbers(column, options)):
                self._plain[name], numeric[name] = plain, plain.evidence
            else:
                cells = self._cells[name] = Cells(column, options, strips_quotes)
                may_differ = is_new and may_be_number and marks is None
                if may_differ and are_durations(cells.texts, cells.counts):
                    self._take_as_durations(name)
                elif may_be_number:
                    texts = self._unambiguous(name) if name in known else cells.texts
                    numeric[name] = with_ascii_digits(texts) if self._is_lenient(name) else texts
        if marks is None:
            marks = decimal_marks(numeric, options.decimal, table.separator, known, self.notes)
        self.marks = marks
        for name, plain in list(self._plain.items()):
            if plain.marks and self.marks.get(name, ".") not in plain.marks:  # It groups digits.
                self._cells[name] = Cells(table.cells[name], options, strips_quotes)
                numeric[name] = self._cells[name].texts
                del self._plain[name]
        self._values = {
            name: parse_numbers(texts, self.marks.get(name, "."))
            for name, texts in numeric.items()
            if name in self._cells
        }
        self.decimal: Mark = "," if "," in self.marks.values() else "."
        self._missing_values = parse_numbers(pa.array(options.missing, pa.string()), ".")

    def learn(self, embedded: bool = False) -> tuple[InputSchema, Features]:
        """Text columns that are to be `embedded` give no terms."""
        if (images := self._table.images) is not None:
            pixels = Column(name="pixels", type="number")
            schema = InputSchema(
                columns=(pixels,), image_shape=images.shape[1:], conventions=self._conventions
            )
            return schema, as_features(images)
        if not self._types:
            raise InputError("no column is left to predict from. Is 'separator' or 'drop' wrong?")
        kinds = {name: kind or self._type(name) for name, kind in self._types.items()}
        if problems := [
            f"column {quoted(name)} has {len(self._cells[name].texts):,} categories, more than "
            f"the limit of {limits.MOST_CATEGORIES:,}. List it under 'drop', or make it 'text' "
            "under 'types'."
            for name, kind in kinds.items()
            if kind == "category" and len(self._cells[name].texts) > limits.MOST_CATEGORIES
        ]:
            raise InputError(*problems)
        is_new = self._conventions.reads_notations
        for name in _of_type(self._types, "category") if is_new else ():
            self._cells[name].refuse_rounded_ids()
        names = {
            n: self._cells[n].categories(self.notes, is_new) for n in _of_type(kinds, "category")
        }
        texts = {name: self._cells[name] for name in _of_type(kinds, "text") if not embedded}
        vocabulary, counts = terms.learn_terms(texts, self._by_script) if texts else ((), None)
        features = self._features(kinds, names, counts)
        shares = {name: (cells.codes < 0).mean() for name, cells in self._cells.items()}
        empty = np.count_nonzero(np.isnan(features.numbers), axis=0) / len(features)
        position = 0
        for name, kind in kinds.items():
            if kind in ("number", "date"):
                shares[name] = empty[position]
                position += len(CALENDAR) if kind == "date" else 1
        columns = tuple(
            Column(
                name=name,
                type=kind,
                categories=names.get(name, ()),
                missing_share=float(shares[name]),
                **self._notation(name, kind),
            )
            for name, kind in kinds.items()
        )
        schema = InputSchema(columns=columns, terms=vocabulary, conventions=self._conventions)
        return schema, with_encodings(features, schema)

    def apply(self, schema: InputSchema, learnt: Sequence[Ints] | None = None) -> Features:
        """`learnt` has, for each category column, the positions of those that a model knows."""
        names = {c.name: c.categories for c in schema.columns if c.type == "category"}
        texts = {name: self._cells[name] for name in _of_type(self._types, "text")}
        counts = terms.count_terms(texts, schema.terms, self._by_script) if schema.terms else None
        features = self._features(self._types, names, counts)
        for at, (name, codes) in enumerate(zip(names, features.categories.T, strict=True)):
            unseen = codes != MISSING_CATEGORY
            unseen &= codes < 0 if learnt is None else ~np.isin(codes, learnt[at])
            if unseen.any():
                cells = self._cells[name]
                if self._conventions.reads_notations and any(map(LONG_ID.fullmatch, names[name])):
                    cells.refuse_rounded_ids()
                strangers = cells.texts.take(np.unique(cells.codes[unseen])).to_pylist()
                self.notes.append(self._odd.add(name, UNSEEN, int(unseen.sum()), strangers))
        return features

    @property
    def open_ended(self) -> set[str]:
        """The date columns that have 9999-12-31 or its like."""
        return {name for name, read in self._dates.items() if read.is_stand_in.any()}

    def day_first(self, name: str) -> bool | None:
        """The order in which a date column was read."""
        return self._dates[name].column.day_first

    def texts(self, schema: InputSchema) -> list[Cells]:
        return [self._cells[column.name] for column in schema.columns if column.type == "text"]

    def _take_as_durations(self, name: str) -> None:
        if name in self._trained and name not in self._durations:
            raise InputError(
                f"column {quoted(name)} holds durations, but the model was trained on plain "
                "numbers, whose unit it does not know. Give numbers in that unit."
            )
        self._durations.add(name)

    def _is_lenient(self, name: str) -> bool:
        """Whether True and other scripts' digits are numbers. Else a model learnt them as gaps."""
        is_whole = name in self._trained and not self._trained[name].missing_share
        return self._conventions.reads_notations or is_whole

    def _unambiguous(self, name: str) -> pa.Array:
        """The spellings, with a fourth decimal where 8.125 was stored as a number, not as text."""
        column, texts, stored = self._table.cells[name], self._cells[name].texts, self._table.floats
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype):
            stored |= {as_text(cell) for cell in column.unique() if isinstance(cell, Number)}
        if not stored:
            return texts
        longer = pc.replace_substring_regex(texts, r"[.,]\d{3}$", r"\00")
        return pc.if_else(pc.is_in(texts, pa.array(stored, texts.type)), longer, texts)

    def _notation(self, name: str, kind: ColumnType) -> dict[str, Any]:
        if kind == "date":
            return self._dates[name].column.model_dump(
                exclude_defaults=True, exclude={"name", "type"}
            )
        if name in self._durations:
            return {"notation": "duration"}
        if kind != "number" or name in self._stored or not self.marks:
            return {}
        if name in self._plain:
            marks: Sequence[str] = self._plain[name].marks
        else:
            numbers = self._cells[name].texts.filter(~np.isnan(self._values[name]))
            marks = [mark for mark in ".," if pc.any(pc.match_substring(numbers, mark)).as_py()]
        return {"decimal": self.marks.get(name, "." if marks else self.decimal), "marks": marks}

    def _type(self, name: str) -> ColumnType:
        if name not in self._cells or name in self._durations:
            return "number"
        kind, doubt = found_type(self._cells[name], self._values[name], self._conventions)
        if doubt:
            words, place = self._words(name)
            shown = f"{listed(words)} (first in {place})"
            self.notes.append(f"Column {quoted(name)} {doubt.format(shown)}")
        try:
            if kind == "date":
                self._read_dates(name)
        except InputError as error:
            if self._options.day_first is not None:
                raise
            self.notes.append(f"C{str(error)[1:]} Until then, it is read as categories.")
            return "category"
        return kind

    def _features(
        self, types: Types, categories: Mapping[str, tuple[str, ...]], term_counts: Any
    ) -> Features:
        rows = len(self._table.cells)
        parts: list[Floats] = []
        for name, kind in types.items():
            if kind in ("number", "date"):
                parts += list(self._calendar(name).T) if kind == "date" else [self._numbers(name)]
        numbers = side_by_side(parts, rows)
        codes = np.empty((rows, len(categories)), np.int32)
        for position, (name, known) in enumerate(categories.items()):
            codes[:, position] = self._cells[name].positions(known)
        if list(types.values()) != ["text"]:
            return Features(numbers, codes, term_counts)
        (cells,) = (self._cells[name] for name in types)
        texts = cells.spread(cells.texts.to_numpy(zero_copy_only=False), "")
        return Features(numbers, codes, term_counts, texts=texts)

    def _read_dates(self, name: str) -> Dates:
        if name not in self._dates:
            column, cells, trained = (
                self._table.cells[name],
                self._cells[name],
                self._trained.get(name),
            )
            self._dates[name] = read_dates(
                column, cells, self._options.day_first, self._conventions, trained
            )
        return self._dates[name]

    def _calendar(self, name: str) -> Floats:
        cells, read = self._cells[name], self._read_dates(name)
        self._values[name] = np.where(read.is_stand_in, 0, read.local)
        if strays := int(cells.counts[np.isnan(self._values[name])].sum()):
            self.notes.append(self._odd.add(name, NO_DATES, strays, *self._words(name)))
        if open_ends := int(cells.counts[read.is_stand_in].sum()):
            stand_ins = cells.texts.filter(read.is_stand_in).to_pylist()
            self.notes.append(self._odd.add(name, OPEN_ENDS, open_ends, stand_ins))
        return dates.calendar(cells.spread(read.local, np.nan))

    def _numbers(self, name: str) -> Floats:
        if name in self._stored:
            values = self._stored[name].to_numpy(np.float64, na_value=np.nan)
        elif name in self._plain:
            values = self._plain[name].values
        else:
            cells, parsed = self._cells[name], self._parsed(name)
            values = cells.spread(parsed, np.nan)
            if strays := int(cells.counts[np.isnan(parsed)].sum()):
                self.notes.append(self._odd.add(name, NO_NUMBERS, strays, *self._words(name)))
        if infinite := int(np.count_nonzero(np.isinf(values))):
            self.notes.append(self._odd.add(name, INFINITE, infinite))
        if len(self._missing_values):
            return np.where(np.isin(values, self._missing_values), np.nan, values)
        return values

    def _parsed(self, name: str) -> Floats:
        texts = self._cells[name].texts
        if name in self._durations:
            bare = texts.filter(dates.matching(texts, numeric_dates.NUMBER))
            if len(bare) and name in self._trained:
                raise InputError(
                    f"column {quoted(name)} has {quoted(bare[0].as_py())}, but the model was "
                    "trained on durations. Give its unit, as in '3 days' or '90 seconds'."
                )
            self._values[name] = parse_durations(texts)
        elif self._is_lenient(name):
            is_word = np.isnan(self._values[name])
            self._values[name][is_word] = parse_truths(texts.filter(is_word))
        return self._values[name]

    def _words(self, name: str) -> tuple[list[str], str]:
        """The spellings that could not be read, and the place of the first."""
        cells, words = self._cells[name], np.flatnonzero(np.isnan(self._values[name]))
        place = self._table.place(int(np.argmax(cells.codes == words[0])))
        return cells.texts.take(words).to_pylist(), place


def with_encodings(features: Features, schema: InputSchema) -> Features:
    """Marks the columns that encoders may learn from the labels."""
    if not schema.conventions.encodes_by_label:
        return replace(features, term_owners=None, many_valued=None)
    sizes = np.array([len(c.categories) for c in schema.columns if c.type == "category"])
    many_valued = np.flatnonzero(sizes > MOST_PER_COLUMN)
    return replace(
        features,
        term_owners=np.array(schema.term_owners()) if schema.terms else None,
        many_valued=many_valued if len(many_valued) else None,
    )


def as_features(images: Images) -> Features:
    nothing = np.empty((len(images), 0))
    return Features(nothing, nothing.astype(np.int32), images=images)


def _of_type(types: Types, wanted: ColumnType) -> list[str]:
    return [name for name, kind in types.items() if kind == wanted]
