"""A file's content, whatever its format, before any cell is interpreted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.cells import IN_SINGLE_QUOTES, folded
from skewtune.data.schema import PixelRanges
from skewtune.data.wording import counted, hint, listed, quoted
from skewtune.spec.dataset import ColumnType
from skewtune_trainables.arrays import Bools, Ints
from skewtune_trainables.loading import Images, cut, joined

LABEL_COLUMN = "label"
"""The target of a format that has no column names."""
MOST_COLUMNS_NAMED = 20


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Columns have distinct, trimmed names. The index says where each row stood, from 1."""
    header: tuple[str, ...] | None = None
    """The columns' names as they were spelled. None where the source names none."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A DataFrame's column with the label 0 goes by both `0` and `column_1`."""
    second_header: bool = False
    """Whether the first row looks like more names, or like units."""
    totals_row: int | None = None
    """The place of a last row that looks like the sums of the others."""
    row_word: str = "row"
    separator: str | None = None
    floats: frozenset[str] = frozenset()
    """Cells such as `8.125` that a sheet stored as numbers, so that their mark is in no doubt."""
    target: str | None = None
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """With `target` and `is_test`: what the format itself declares."""
    is_test: Bools | None = None
    images: "Images | None" = None
    """`[rows, channels, height, width]`. With images, no column of `cells` is a feature."""
    pixel_type: str | None = None
    """That of an array, as it was given."""
    pixel_ranges: PixelRanges = field(default_factory=dict)
    """Those by which image files were read."""
    row_names: str | None = None
    """A first column with no name, and a value of its own in each row."""
    extras: tuple[str, ...] = ()
    """Columns that only say which row is which."""
    notes: tuple[str, ...] = ()
    empty_rows: tuple[int, ...] = ()
    """The places of those that were skipped. A blank line is no row, but `,,,` is."""
    origins: Ints | None = None
    """`[rows, 2]`, as `Dataset.origins`. None if each row is where it stood."""

    def row_origins(self) -> Ints:
        if self.origins is not None:
            return self.origins
        return np.arange(len(self.cells), dtype=np.int32)[:, None] * np.array([0, 1], np.int32)

    def with_empty_rows(self) -> Self:
        if not self.empty_rows:
            return self
        places = np.union1d(self.cells.index, self.empty_rows)
        cells = self.cells.reindex(places, fill_value="")
        return replace(self, cells=cells, empty_rows=(), origins=None)

    @property
    def names(self) -> list[str]:
        return self.cells.columns.tolist()

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.cells.index[row]}"

    def take(self, rows: Ints) -> Self:
        if np.array_equal(rows, np.arange(len(self.cells))):
            return self
        return replace(
            self,
            cells=self.cells.iloc[rows],
            origins=self.row_origins()[rows],
            is_test=None if self.is_test is None else self.is_test[rows],
            images=None if self.images is None else cut(self.images, rows),
        )

    def with_column(self, name: str, values: Any) -> Self:
        """As the last one, under a name that no other has."""
        name = distinct_names([*self.names, name])[-1]
        cells = self.cells.copy(deep=False)
        cells[name] = values
        header = None if self.header is None else (*self.header, name)
        return replace(self, cells=cells, header=header)

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs in case, spaces or quotes."""
        if name in self.cells.columns:
            return name
        alike = self._by_loose_name.get(loose_name(name), [])
        return alike[0] if len(alike) == 1 else self.aliases.get(name)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(loose_name(name), []).append(name)
        return names

    def column(self, key: str, wanted: str | int) -> str:
        """The column that a key of the study file means, by its name or else its position."""
        names = self.names
        if (name := self.find(str(wanted))) is not None:
            return name
        if str(wanted).isdecimal() and len(str(wanted)) < 10 and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        if self.header is None and not self.aliases:
            advice = f"No column names were found: give a position from 1 to {len(names)}."
        elif str(wanted).lstrip("-").isdecimal():
            advice = f"Positions go from 1 to {len(names)}."
        else:
            advice = hint(str(wanted), names)
        raise InputError(f"{key}: there is no column {quoted(wanted)}. {advice}")

    def select(self, names: Sequence[str]) -> Self:
        """The columns that another table had: by name or, where it has no names, by position."""
        inputs = [name for name in self.names if name != self.target or name in names]
        if self.header is None and len(inputs) == len(names) and set(names) - set(self.aliases):
            found: Sequence[str | None] = inputs
        else:
            found = [self.find(name) for name in names]
        absent = [name for name, match in zip(names, found, strict=True) if match is None]
        if not absent:
            return replace(self, cells=self.cells[found].set_axis(list(names), axis=1))
        if self.header is None:
            raise InputError(
                f"it has {counted(len(inputs), 'column')} and no header, but the model takes "
                f"{len(names)}: {listed(names)}."
            )
        spare = sorted(set(self.names) - set(found))
        problems = [
            f"column {quoted(name)} is missing. {hint(name, spare, or_list=False)}".strip()
            for name in absent[:MOST_COLUMNS_NAMED]
        ]
        if more := len(absent) - len(problems):
            problems.append(f"{more:,} more columns are missing.")
        raise InputError(*problems)


def loose_name(name: str) -> str:
    """Equal for `blood_pressure` and `Blood Pressure`."""
    return folded(unquoted(name)).replace("_", "")


def unquoted(name: str) -> str:
    return re.sub(IN_SINGLE_QUOTES, r"\1", name.strip())


def distinct_names(header: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, spelled in enumerate(header, 1):
        name = " ".join(spelled.split()) or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def from_frame(frame: pd.DataFrame, named: bool = True) -> Table:
    header = [str(name) if named else "" for name in frame.columns]
    names = distinct_names(header)
    types: dict[str, ColumnType] = {
        name: "category"
        for name, dtype in zip(names, frame.dtypes, strict=True)
        if isinstance(dtype, pd.CategoricalDtype)
    }
    cells = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table(cells, tuple(header) if named else None, types=types, notes=renamings(header))


def renamings(header: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        f"A second column is named {quoted(spelled.strip())}, so it is renamed {quoted(name)}."
        for spelled, name in zip(header, distinct_names(header), strict=True)
        if spelled.strip() and name != " ".join(spelled.split())
    )[:5]


def with_test_rows(train: Table, test: Table) -> Table:
    """Both in one table. `test` has the columns of `train`, under the same names."""
    images = None
    if train.images is not None or test.images is not None:
        if train.images is None or test.images is None:
            raise InputError("test_path: one of the two files holds images, and the other a table.")
        if train.images.shape[1:] != test.images.shape[1:]:
            raise InputError(
                f"test_path: its images have the shape {test.images.shape[1:]}, "
                f"and the training images {train.images.shape[1:]}."
            )
        images = joined(train.images, test.images)
    test_cells = test.cells.set_axis([f"{place} of the test file" for place in test.cells.index])
    return replace(
        train,
        cells=pd.concat([train.cells, test_cells]),
        images=images,
        origins=np.vstack([train.row_origins(), test.row_origins() + np.array([1, 0], np.int32)]),
        is_test=np.repeat([False, True], [len(train.cells), len(test.cells)]),
        notes=(*train.notes, *(f"Test file: {note}" for note in test.notes)),
    )
