"""Finds a column's type from its cells."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from skewtune.data import limits, terms
from skewtune.data.cells import Cells, are_placeholders, as_text, ascii_digits
from skewtune.data.date_columns import SAMPLED_TEXTS, holds_dates, numbers_are_dates
from skewtune.data.dates import matching
from skewtune.data.numbers import parse_truths
from skewtune.data.numeric_dates import MAY_BE_DATE, NO_DATE
from skewtune.data.schema import Conventions
from skewtune.spec.dataset import ColumnType, ReadOptions
from skewtune_trainables.arrays import Floats

PROBED_CELLS = 20
FEW_STRAYS = 0.05
FEW_VALUES = 10
FEW_WORDS = 3
WORDS_OF_A_TEXT = 4
LONG_ID = re.compile(r"-?\d{16,}(?:\.0+)?")

_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9][0-9]*")
_WITH_UNIT = r"^[<>~]? ?-?[0-9][0-9.,]* ?(?P<unit>[^-_0-9 ][^0-9 ]{0,7})$"


def found_type(cells: Cells, values: Floats, conventions: Conventions) -> tuple[ColumnType, str]:
    """From the spellings and their `values` as numbers. A doubt has `{}` for the column's words."""
    is_number = ~np.isnan(values)
    numbers, is_word = int(is_number.sum()), ~is_number
    if conventions.skips_placeholders and numbers > 1:
        is_word &= ~are_placeholders(cells.texts)
    words, strays = int(is_word.sum()), cells.counts[is_word].sum()
    stray_share = strays / max(strays + cells.counts[is_number].sum(), 1)
    is_measure = numbers > FEW_VALUES and (words <= FEW_WORDS or stray_share <= 4 * FEW_STRAYS)
    if stray_share <= FEW_STRAYS or is_measure:
        return "number", ""
    if conventions.finds_dates and holds_dates(cells, conventions):
        return "date", ""
    if words <= FEW_VALUES and np.isfinite(parse_truths(cells.texts.filter(is_word))).all():
        return "category", ""
    if _reads_like_text(cells, conventions.splits_by_script):
        return "text", ""
    if stray_share <= 0.5:
        return "category", (
            "mixes numbers with {}, and is read as categories. If the words are missing values, "
            "make it a 'number' under 'types'."
        )
    doubt = "is read as categories, but may be numbers with a unit: {}. If so, remove the unit."
    return "category", doubt if words > 2 * FEW_VALUES and _has_units(cells) else ""


def disguised_type(
    column: "pd.Series[Any]", options: ReadOptions, strips_quotes: bool
) -> ColumnType | None:
    """For numbers that are dates, or ids too long for a float. A few cells clear most columns."""
    if column.dtype.kind == "M":
        return None
    first = as_text(column.array[0]) if len(column) else ""
    if _FRACTION.fullmatch(first) and not (
        MAY_BE_DATE.fullmatch(first) or re.match(NO_DATE, first)
    ):
        return None
    some = column.array[:: len(column) // PROBED_CELLS + 1]
    probes = np.asarray(some, None if column.dtype.kind == "f" else object)
    texts = [ascii_digits(as_text(cell)[:40].strip()) for cell in probes]
    texts = [text for text in texts if text[-1:].isdigit() and not re.match(NO_DATE, text)]
    may_be_dates = 2 * len(list(filter(MAY_BE_DATE.fullmatch, texts))) > len(texts)
    if not may_be_dates and not (any(map(LONG_ID.fullmatch, texts)) and _may_be_ids(column)):
        return None
    cells = Cells(column, options, strips_quotes)
    if may_be_dates and numbers_are_dates(str(column.name), cells):
        return "date"
    return "category" if _are_long_ids(cells) else None


def _may_be_ids(column: "pd.Series[Any]") -> bool:
    head = column.iloc[: 2 * limits.MOST_CATEGORIES]
    return column.dtype.kind != "f" and head.nunique() <= limits.MOST_CATEGORIES


def _are_long_ids(cells: Cells) -> bool:
    """Whole numbers past 2**53 that floats would merge, or that recur and are no round times."""
    if len(cells.texts) > limits.MOST_CATEGORIES:
        return False
    texts = cells.texts.filter(~are_placeholders(cells.texts))
    if not matching(texts, r"^-?\d{1,40}(?:\.0+)?$").all():
        return False
    ids = {int(text.partition(".")[0]) for text in texts.to_pylist()}
    recur = 2 * len(ids) <= cells.counts.sum()
    is_long = any(abs(each) > 2**53 and each % 1000 for each in ids)
    return bool(is_long and (recur or len(set(map(float, ids))) < len(ids)))


def _has_units(cells: Cells) -> bool:
    """Units are few, and the letters of ids many."""
    found = pc.extract_regex(cells.texts, _WITH_UNIT)
    return not found.null_count and len(found.field("unit").unique()) <= FEW_WORDS


def _reads_like_text(cells: Cells, by_script: bool) -> bool:
    words = [terms.count_words(text, by_script) for text in cells.texts[:SAMPLED_TEXTS].to_pylist()]
    is_varied = len(cells.texts) > min(cells.counts.sum() / 4, 200)
    return bool(is_varied and np.mean(words) >= WORDS_OF_A_TEXT)
