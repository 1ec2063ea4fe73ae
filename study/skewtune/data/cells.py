"""A column's distinct spellings, and the categories that they stand for."""

import datetime
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data.wording import quoted
from skewtune.spec.dataset import ReadOptions
from skewtune_trainables.arrays import Ints
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY

NO_LABEL = ("", "?")
MISSING = (*NO_LABEL, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "<null>")
PLACEHOLDERS = (
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "nil", "none", "missing", "unknown", "\\n"),
    *(".", "..", "-", "--", "\u2013", "\u2014"),
)
"""In any letter case. Among numbers they are gaps, but elsewhere they may be categories."""
IN_SINGLE_QUOTES = r"^'\s*([^']*?)\s*'$"


class Cells:
    """All work on text is done once per spelling."""

    def __init__(
        self,
        column: "pd.Series[Any]",
        options: ReadOptions,
        strips_quotes: bool,
        missing: Collection[str] = MISSING,
    ) -> None:
        texts = pc.utf8_trim_whitespace(_as_texts(column))
        gaps = pa.array([*missing, *options.missing], texts.type)
        if strips_quotes and pc.any(pc.starts_with(texts, "'")).as_py():
            texts, gaps = (
                pc.replace_substring_regex(part, IN_SINGLE_QUOTES, r"\1") for part in (texts, gaps)
            )
        absent = pc.is_in(texts, gaps)
        encoded = pc.if_else(absent, None, texts).dictionary_encode()
        self.texts: pa.Array = encoded.dictionary
        """`[spellings]` distinct and trimmed."""
        self.codes: Ints = encoded.indices.fill_null(-1).to_numpy()
        """`[rows]` positions in `texts`, -1 where the cell is missing."""
        self._name, self._key = column.name, str if options.case_sensitive else _meaning

    @cached_property
    def counts(self) -> Ints:
        """`[spellings]` rows that have each."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))

    def spread(self, per_spelling: Any, if_missing: Any) -> Any:
        """`[rows]` from `[spellings]`."""
        return np.append(per_spelling, if_missing)[self.codes]

    def categories(self, notes: list[str]) -> tuple[str, ...]:
        """Sorted. Each is the most frequent of its spellings."""
        usual: dict[object, str] = {}
        merged = []
        for _, text in sorted(zip((-self.counts).tolist(), self.texts.to_pylist(), strict=True)):
            if (name := usual.setdefault(self._key(text), text)) != text:
                merged.append(f"{quoted(text)} as {quoted(name)}")
        if merged:
            notes.append(
                f"Column {quoted(self._name)} spells one value in several ways: read "
                f"{', '.join(merged[:3])}{' and so on' * (len(merged) > 3)}. If they differ, set "
                "'case_sensitive: true'."
            )
        return tuple(sorted(usual.values()))

    def positions(self, categories: Sequence[str]) -> Ints:
        """`[rows]` position of each cell in `categories`, or the code for missing or for unseen."""
        exact = {name: position for position, name in enumerate(categories)}
        loose = {self._key(name): position for name, position in exact.items()}
        found = [
            exact[text] if text in exact else loose.get(self._key(text), UNSEEN_CATEGORY)
            for text in self.texts.to_pylist()
        ]
        return np.asarray(self.spread(found, MISSING_CATEGORY), np.int32)


def as_text(value: object) -> str:
    """The way a CSV file would hold the value."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def folded(text: str) -> str:
    """Equal for spellings that differ only in letter case, spaces or Unicode's form."""
    return "".join(unicodedata.normalize("NFKC", text).split()).casefold()


def in_natural_order(names: Sequence[str]) -> tuple[str, ...]:
    """By value where all are numbers, so that 10 follows 9."""
    values = [_meaning(name) for name in names]
    if all(isinstance(value, Decimal) for value in values):
        return tuple(name for _, name in sorted(zip(values, names, strict=True)))
    return tuple(names)


def _meaning(text: str) -> str | Decimal:
    """1, 1.0 and 1,00 are one value. 01 is a code, and 1.10 may be a version.

    A final full stop counts for nothing: test files from UCI end each label with one.
    """
    whole, _, zeros = text.replace(",", ".").partition(".")
    digits = whole[1:] if whole[:1] in "+-" else whole
    is_whole = digits.isascii() and digits.isdecimal() and (digits == "0" or digits[0] != "0")
    return (
        Decimal(whole) if is_whole and zeros in ("", "0", "00") else folded(text).removesuffix(".")
    )


def _as_texts(column: "pd.Series[Any]") -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.array(column, pa.large_string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        with suppress(pa.ArrowInvalid):
            return _timestamps_as_texts(pa.array(column).cast(pa.timestamp("us")))
    kinds = set(map(type, column.to_numpy())) if column.dtype == object else ()
    if not all(issubclass(kind, Hashable) for kind in kinds):
        raise InputError(f"column {quoted(column.name)} holds lists or the like. 'drop' it.")
    codes, values = pd.factorize(column)
    texts = pa.array([as_text(value) for value in values], pa.large_string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _timestamps_as_texts(times: pa.Array) -> pa.Array:
    """As `as_text` writes them, with no Python object for each."""
    texts = times.cast(pa.large_string())
    return pc.replace_substring(pc.replace_substring(texts, " 00:00:00.000000", ""), ".000000", "")
