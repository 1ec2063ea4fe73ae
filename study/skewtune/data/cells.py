"""A column's distinct spellings. All work on text is done once per spelling."""

import datetime
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.data.wording import quoted
from skewtune.errors import InputError
from skewtune_trainables.arrays import Ints

NO_LABEL = ("", "?")
MISSING = (*NO_LABEL, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "<null>")


@dataclass(frozen=True)
class Cells:
    texts: pa.Array
    """`[spellings]` distinct and trimmed."""
    codes: Ints
    """`[rows]` positions in `texts`, -1 where the cell is missing."""

    @classmethod
    def of(cls, column: "pd.Series[Any]", missing: Collection[str]) -> Self:
        texts = pc.utf8_trim_whitespace(_as_texts(column))
        absent = pc.is_in(texts, pa.array(missing, texts.type))
        encoded = pc.if_else(absent, None, texts).dictionary_encode()
        return cls(encoded.dictionary, encoded.indices.fill_null(-1).to_numpy())

    @property
    def counts(self) -> Ints:
        """`[spellings]` rows that have each."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))

    def spread(self, per_spelling: Any, if_missing: Any) -> Any:
        """`[rows]` from `[spellings]`."""
        return np.append(per_spelling, if_missing)[self.codes]

    def first_row(self, spelling: int) -> int:
        return int(np.argmax(self.codes == spelling))


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Whether the source stored it as numbers, so that there is nothing to parse."""
    return column.dtype.kind in "iuf"


def as_text(value: object) -> str:
    """The way a CSV file would hold the value."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _as_texts(column: "pd.Series[Any]") -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.array(column, pa.large_string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if column.dtype == object and not all(isinstance(cell, Hashable) for cell in column):
        raise InputError(f"column {quoted(column.name)} holds lists or the like. 'drop' it.")
    codes, values = pd.factorize(column)
    texts = pa.array([as_text(value) for value in values], pa.large_string())
    return texts.take(pa.array(codes, mask=codes < 0))
