"""A column's distinct spellings, and the categories that they stand for."""

import datetime
import re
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
from skewtune_trainables.arrays import Bools, Ints
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY

NO_LABEL = ("", "?")
MISSING = (*NO_LABEL, "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "<null>")
PLACEHOLDERS = (
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "nil", "none", "missing", "unknown", "\\n"),
    *(".", "..", "-", "--", "\u2013", "\u2014"),
)
"""In any letter case. Among numbers they are gaps, but elsewhere they may be categories."""
IN_SINGLE_QUOTES = r"^'\s*([^']*?)\s*'$"
TRUTHS = {"false": 0, "true": 1}

_SIGNS = {
    **{point: unicodedata.normalize("NFKC", chr(point)) for point in range(0xFF01, 0xFF5F)},
    **str.maketrans("\u066a\u066b\u066c\u3000\uffe5", "%.' ¥", "\u061c\u200e\u200f"),
}
_DASHES = "\u2010-\u2015\u2212\ufe63"
_FOREIGN = f"[^\\P{{Nd}}0-9]|[{_DASHES}{''.join(map(chr, _SIGNS))}]"
_LONGEST_DATE = 48
_ROUNDED_ID = r"^-?\d[.,]\d+[eE]\+(?:1[1-9]|[23]\d)$"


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
        self._name, self._is_exact = column.name, options.case_sensitive
        self._is_float32 = str(column.dtype).lower() in ("float32", "float[pyarrow]")

    @cached_property
    def counts(self) -> Ints:
        """`[spellings]` rows that have each."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))

    @cached_property
    def plain_texts(self) -> pa.Array:
        """`texts` in ASCII digits, and with none that a float32 did not have."""
        if self._is_float32:
            return self.texts.cast(pa.float32()).cast(self.texts.type)
        return with_ascii_digits(self.texts)

    def spread(self, per_spelling: Any, if_missing: Any) -> Any:
        """`[rows]` from `[spellings]`."""
        return np.append(per_spelling, if_missing)[self.codes]

    def categories(self, notes: list[str], reads_notations: bool = True) -> tuple[str, ...]:
        """Sorted. Each is the most frequent of its spellings."""
        texts = self.texts.to_pylist()
        keys = self._keys(texts, texts if reads_notations else None)
        usual: dict[object, str] = {}
        merged = []
        for _, text, key in sorted(zip((-self.counts).tolist(), texts, keys, strict=True)):
            if (name := usual.setdefault(key, text)) != text:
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
        texts = self.texts.to_pylist()
        if others := [text for text in texts if text not in exact]:
            loose = dict(zip(self._keys(categories, categories), exact.values(), strict=True))
            for text, key in zip(others, self._keys(others, categories), strict=True):
                exact[text] = loose.get(key, UNSEEN_CATEGORY)
        return np.asarray(self.spread([exact[text] for text in texts], MISSING_CATEGORY), np.int32)

    def refuse_rounded_ids(self) -> None:
        """A float or a spreadsheet keeps the first digits only, and so makes many ids one."""
        rounded = self.texts.filter(pc.match_substring_regex(self.texts, _ROUNDED_ID))
        if len(rounded):
            raise InputError(
                f"column {quoted(self._name)} has {quoted(rounded[0].as_py())}, an id that lost "
                "its last digits when it was stored as a float. Store it as text or as a "
                "nullable integer, or train with it as a 'number' under 'types'."
            )

    def _keys(self, texts: Sequence[str], among: Sequence[str] | None) -> Sequence[object]:
        """Equal for the spellings of one value. True is 1 `among` no numbers but 0 and 1."""
        if self._is_exact:
            return texts
        if among is None:
            return list(map(_meaning, texts))
        keys = [_meaning(ascii_digits(text)) for text in texts]
        known = keys if among is texts else map(_meaning, among)
        if any(isinstance(key, Decimal) and key not in (0, 1) for key in known):
            return keys
        return [TRUTHS.get(key, key) if isinstance(key, str) else key for key in keys]


def are_placeholders(texts: pa.Array) -> Bools:
    return np.array(pc.is_in(pc.utf8_lower(texts), pa.array(PLACEHOLDERS, texts.type)))


def ascii_digits(text: str) -> str:
    """With ASCII for the digits and signs of any script. NFKC would make 102 of 10²."""
    if text.isascii():
        return text
    text = re.sub(f"[{_DASHES}](?=.)", "-", text.translate(_SIGNS))
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)


def with_ascii_digits(texts: pa.Array) -> pa.Array:
    """For those that are short enough to be numbers or dates."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    short = pc.if_else(pc.less_equal(pc.utf8_length(texts), _LONGEST_DATE), texts, "")
    # Words with full-width commas are many, and have no digit.
    is_foreign = pc.and_(*(pc.match_substring_regex(short, sign) for sign in (_FOREIGN, r"\p{Nd}")))
    plain = [ascii_digits(text) for text in texts.filter(is_foreign).to_pylist()]
    return pc.replace_with_mask(texts, is_foreign, pa.array(plain, texts.type))


def as_text(value: object) -> str:
    """The way a CSV file would hold the value."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        if value.year < datetime.MINYEAR or value.year > datetime.MAXYEAR:
            # A zone has moved it past the calendar's end.
            return str(datetime.date.max if value.year > 0 else datetime.date.min)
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
    # Three zeros may be thousands, but not after more than three digits.
    is_round = not zeros.strip("0") and (zeros != "000" or len(digits) > 3)
    return Decimal(whole) if is_whole and is_round else folded(text).removesuffix(".")


def _as_texts(column: "pd.Series[Any]") -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.array(column, pa.large_string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        with suppress(pa.ArrowInvalid):
            return _timestamps_as_texts(pa.array(column).cast(pa.timestamp("us")))
    kinds = set(map(type, column.to_numpy())) if column.dtype == object else ()
    if not all(issubclass(kind, Hashable) for kind in kinds):
        raise InputError(
            f"column {quoted(column.name)} holds lists or similar values. List it under 'drop'."
        )
    codes, values = pd.factorize(column)
    spelled = _zoned(values) if isinstance(values, pd.DatetimeIndex) and values.tz else values
    texts = pa.array([as_text(value) for value in spelled], pa.large_string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _zoned(times: pd.DatetimeIndex) -> Any:
    """Those before 1678 are put in UTC: pandas 2 crashes on them in any other zone."""
    is_early = times.year < 1678
    cells = times.where(~is_early).to_numpy(object, copy=True)
    cells[is_early] = times[is_early].tz_convert("UTC").to_numpy(object)
    return cells


def _timestamps_as_texts(times: pa.Array) -> pa.Array:
    """As `as_text` writes them, with no Python object for each."""
    texts = times.cast(pa.large_string())
    return pc.replace_substring(pc.replace_substring(texts, " 00:00:00.000000", ""), ".000000", "")
