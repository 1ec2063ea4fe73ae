"""Dates that are written as numbers: 04.2021, 20210403, 44289.5 and 1617408000000."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data.dates import DAY, matching, replaced
from skewtune.data.schema import Column, Notation
from skewtune.data.wording import quoted
from skewtune_trainables.arrays import Floats

FEWEST_MONTHS = 4
"""Real decimals do not share the fraction .20xx over so many whole numbers."""
SHEET_DAYS = (3000, 73416)
"""A spreadsheet's day numbers from 1908 to 2100. Smaller numbers may be years."""
SHEET_DAY_OF_1970 = 25569

NUMBER = r"^-?\d{1,20}(?:[.,]\d+)?$"
NO_DATE = (
    r"^(?:0+|0*10101|99991231(?:235959)?|9{6,8}|2958465"
    r"|999912|(?:12|99)[.,]9999|9999[.,]12)(?:[.,]0+)?$"
)
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_HOUR, _SIXTY = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
# As a number, 10.2020 has lost its last zero, and 2021.10 too.
_MONTH_FIRST = r"(0?[1-9]|1[0-2])[.,](19\d\d?|20\d\d?|2)"
_YEAR_FIRST = rf"({_YEAR})[.,]({_MONTH}|1)"
_UNPADDED = rf"({_YEAR})[.,]([1-9]|1[0-2])"
_WHOLE_DAY = rf"(?:1[89]|2\d)\d\d{_MONTH}{_DAY}"
_WITH_HOUR = rf"({_YEAR})({_MONTH})({_DAY})({_HOUR})"
MAY_BE_DATE = re.compile(rf"{_MONTH_FIRST}|{_YEAR_FIRST}|{_UNPADDED}|{_WHOLE_DAY}(?:[.,]0)?")

_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?:date|datum|day|dt|dob|born|month|monat|mois|mes|period|fecha)(?![a-z]))"
    r"|[a-z](?:Date|Day|Month)|(?i:(?:birth|start|end|order)date|datum$|yyyymm)"
)
_RESPELLINGS = (
    (r"^(\d{6,})[.,]0+$", r"\1"),
    (r"^(\d\d?)[.,]2$", r"\1.2000"),
    (r"^(\d\d?)[.,](19\d|20\d)$", r"\1.\20"),
    (rf"^{_MONTH_FIRST}$", r"\2-\1-1"),
    (rf"^({_YEAR})[.,]1$", r"\1.10"),
    (rf"^({_YEAR})[.,]?({_MONTH})$", r"\1-\2-1"),
    (rf"^{_WITH_HOUR}({_SIXTY})({_SIXTY})$", r"\1-\2-\3 \4:\5:\6"),
    (rf"^((?:1[6-9]|2\d)\d\d)({_MONTH})({_DAY})$", r"\1-\2-\3"),
)
_BY_NOTATION: dict[Notation | None, tuple[tuple[str, str], ...]] = {
    "unpadded_months": ((rf"^{_UNPADDED}$", r"\1-\2-1"),),
    "digits_with_hours": (
        (rf"^{_WITH_HOUR}(?:\.0)?$", r"\1-\2-\3 \4:00"),
        (rf"^{_WITH_HOUR}({_SIXTY})(?:\.0)?$", r"\1-\2-\3 \4:\5"),
    ),
}


def are_dates(name: str, numbers: pa.Array, is_time: bool = False) -> bool:
    """Whether a column's distinct numbers are dates, though `types` does not say so."""
    numbers = numbers.filter(~matching(numbers, NO_DATE))
    is_named = bool(_DATE_NAME.search(name))
    fewest = 2 if is_named or is_time else FEWEST_MONTHS
    if _all(numbers, _MONTH_FIRST):
        months = pc.unique(replaced(numbers, [(r"^0|[.,].*", "")]))
        has_years = matching(numbers, r"[.,]\d{3}").mean() >= 0.5
        return bool(has_years and (len(months) >= fewest or matching(numbers, "^0").any()))
    if _all(numbers, _YEAR_FIRST) and matching(numbers, r"[.,]\d\d").any():
        return len(pc.unique(replaced(numbers, [(r".*[.,]", "")]))) >= fewest
    if _are_unpadded(numbers):
        return is_time or not _doubtful_months(numbers)
    if is_time and _all(numbers, rf"{_YEAR}{_MONTH}(?:[.,]0)?|[345]\d{{4}}(?:[.,]\d+)?"):
        return True
    return (is_named or is_time) and _all(numbers, rf"{_WHOLE_DAY}(?:[.,]0)?")


def find_notation(name: str, numbers: pa.Array) -> Notation | None:
    """What a column's distinct numbers show, and one of them alone would not."""
    numbers = numbers.filter(~matching(numbers, NO_DATE))
    if _all(numbers, rf"{_WITH_HOUR}(?:{_SIXTY})?(?:\.0)?"):
        return "digits_with_hours"
    if _all(numbers, _UNPADDED) and matching(numbers, "[.,][2-9]$").any():
        if doubtful := _doubtful_months(numbers):
            raise InputError(
                f"column {quoted(name)} has {quoted(doubtful[0])}, which may be January or "
                "October. Write months as 2021-01, or make it a 'number' under 'types'."
            )
        return "unpadded_months"
    if len(numbers) and 1e8 <= np.median(abs(_values(numbers))) < 1e10:
        return "epoch_seconds"
    return None


def respelled(numbers: pa.Array, notation: Notation | None) -> pa.Array:
    """Those whose digits are a year, a month and so on become `2021-4-1`. The others stay."""
    if notation == "epoch_seconds":
        return numbers
    return replaced(numbers, (*_BY_NOTATION.get(notation, ()), *_RESPELLINGS))


def counted_seconds(numbers: pa.Array, column: Column) -> tuple[Floats, Floats]:
    """Seconds since 1970 and offsets: none for a spreadsheet's days, and 0 for Unix time."""
    values = _values(numbers)
    size, is_seconds = abs(values), column.notation == "epoch_seconds"
    # Up to 1e11, milliseconds are the years around 1970, and seconds any year.
    may_be_1970 = not is_seconds and (column.years is None or column.years[0] <= 1980)
    is_day = (SHEET_DAYS[0] <= values) & (values < SHEET_DAYS[1]) & (not is_seconds)
    is_milliseconds = (size >= 1e11) | (may_be_1970 & ((size >= 1e8) | (size % 60_000 == 0)))
    seconds = np.select(
        [is_day, size >= 1e17, size >= 3e14, is_milliseconds, (size >= 1e8) | is_seconds],
        [np.round((values - SHEET_DAY_OF_1970) * DAY), *(values / n for n in (1e9, 1e6, 1e3, 1))],
        np.nan,
    )
    return np.where(abs(seconds) < 3e11, seconds, np.nan), np.where(is_day, np.nan, 0)


def _are_unpadded(numbers: pa.Array) -> bool:
    """Years with tenths have no .11, and months with two digits no .2."""
    ends = ("[.,][2-9]$", "[.,]1[12]$")
    return _all(numbers, _UNPADDED) and all(matching(numbers, end).any() for end in ends)


def _doubtful_months(numbers: pa.Array) -> list[str]:
    """Where a spreadsheet has cut 2021.10 to 2021.1."""
    is_cut = _are_unpadded(numbers) and not matching(numbers, "[.,]10$").any()
    return list(numbers.filter(matching(numbers, "[.,]1$") & is_cut).to_pylist())


def _all(numbers: pa.Array, pattern: str) -> bool:
    return all(
        len(part) and matching(part, f"^(?:{pattern})$").all() for part in (numbers[:1], numbers)
    )


def _values(numbers: pa.Array) -> Floats:
    return np.array(pc.cast(pc.replace_substring(numbers, ",", "."), pa.float64()))
