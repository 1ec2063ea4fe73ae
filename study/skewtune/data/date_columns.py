"""Reads a column of dates. Training settles what one cell leaves open, and `Column` stores it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data import dates, numeric_dates, zones
from skewtune.data.cells import Cells, are_placeholders, with_ascii_digits
from skewtune.data.dates import DAY, matching
from skewtune.data.numbers import are_durations, decimal_marks, parse_durations, parse_numbers
from skewtune.data.schema import Column, Conventions
from skewtune.data.table import Table
from skewtune.data.wording import listed, quoted
from skewtune.spec.dataset import DatasetSpec
from skewtune_trainables.arrays import Bools, Floats, Ints

MOST_DATES = 0.8
SAMPLED_TEXTS = 1000
NEAR_YEARS = 10
REAL_YEARS = (1600, 2900)
_STAND_INS = np.array(
    [
        *("1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31"),
        *("1900-01-01", "1901-01-01", "1970-01-01", "2079-06-06", "2099-01-01", "2099-12-31"),
        *("2100-01-01", "2100-12-31", "2199-12-31", "2200-01-01", "2262-04-11", "2299-12-31"),
        *("2499-12-31", "2500-01-01", "2500-12-31"),
    ],
    "datetime64[D]",
).astype(np.int64)
"""Days that programs write for no date. They are real in a column that has others near them."""
_BIRTH_NAME = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|geb(urt|oren)|naiss|nacim|nasc")


@dataclass(frozen=True)
class Dates:
    local: Floats
    """`[spellings]` seconds since 1970 on the local clock. NaN for what is no date."""
    utc: Floats
    is_stand_in: Bools
    """`[spellings]` such as 9999-12-31. They are NaN too."""
    column: Column
    unknown_zones: tuple[str, ...] = ()
    """Those that keep its dates from being put in order."""


def holds_dates(cells: Cells, conventions: Conventions) -> bool:
    """By their form, and numbers aside."""
    step = len(cells.texts) // SAMPLED_TEXTS + 1
    texts, counts = cells.texts[::step], cells.counts[::step]
    is_gap = are_placeholders(texts)
    if conventions.reads_notations:
        texts = dates.without_zones(with_ascii_digits(texts))[0]
        is_gap |= matching(texts, dates.NO_DATE)
    return bool(counts[dates.look_like_dates(texts)].sum() > MOST_DATES * counts[~is_gap].sum())


def numbers_are_dates(name: str, cells: Cells, is_time: bool = False) -> bool:
    texts = cells.plain_texts
    is_number = matching(texts, numeric_dates.NUMBER)
    is_most = (
        cells.counts[is_number].sum() > MOST_DATES * cells.counts[~are_placeholders(texts)].sum()
    )
    return bool(is_most) and numeric_dates.are_dates(name, texts.filter(is_number), is_time)


def read_dates(
    column: "pd.Series[Any]",
    cells: Cells,
    day_first: bool | None,
    conventions: Conventions,
    trained: Column | None = None,
) -> Dates:
    """With `trained`, no cell's reading depends on another."""
    name, texts = str(column.name), cells.texts
    known = trained or Column(name=name, type="date")
    if not conventions.reads_notations:
        return _in_utc(texts, day_first, known, trained is not None)

    texts = cells.plain_texts
    is_counted = is_stand_in = is_short = np.zeros(len(texts), bool)
    order = known.day_first if day_first is None else day_first
    if iso := dates.parse_iso(texts):
        clocks, labels = iso
    else:
        is_number = matching(texts, numeric_dates.NUMBER)
        numbers = texts.filter(is_number)
        if not trained:
            known = known.model_copy(
                update={"notation": numeric_dates.find_notation(name, numbers)}
            )
        texts = pc.replace_with_mask(
            texts, pa.array(is_number), numeric_dates.respelled(numbers, known.notation)
        )
        is_counted = matching(texts, numeric_dates.NUMBER)
        spelled, labels = dates.without_zones(texts.filter(~is_counted))
        order = dates.is_day_first(name, spelled, day_first, known.day_first)
        places = pa.array(np.cumsum(~is_counted) - 1, mask=is_counted)
        clocks = np.full(len(texts), np.nan)
        clocks[~is_counted], labels = dates.parse_dates(spelled, order), labels.take(places)
        is_short = matching(spelled.take(places), dates.SHORT_YEAR)
        is_stand_in = matching(spelled.take(places), dates.NO_DATE)
        is_stand_in |= matching(texts, numeric_dates.NO_DATE)
    counted, zeros = numeric_dates.counted_seconds(texts.filter(is_counted), known)
    clocks[is_counted] = counted
    # 0 is 1970-01-01 in Unix time, which the column's years judge.
    is_stand_in = is_stand_in & (clocks != 0)
    clocks[is_stand_in] = np.nan

    span = known.years if trained else _span(name, clocks, is_short)
    clocks[is_short] = _near(clocks[is_short], span)
    is_stand_in |= _stand_ins(clocks, span)
    clocks[is_stand_in] = np.nan
    offsets, unknown = zones.written_offsets(labels, clocks)
    offsets[is_counted] = zeros
    zone = known.zone
    if not trained:
        zone = zones.stored_zone(column) or zones.common_zone(clocks - offsets, offsets)
    local, utc = zones.local_and_utc(clocks, offsets, zone)
    known = known.model_copy(update={"day_first": order, "years": span, "zone": zone})
    is_mixed = len(unknown) + np.isfinite(offsets).any() > 1
    return Dates(local, utc, is_stand_in, known, tuple(unknown) if is_mixed else ())


def read_time_cells(
    table: Table, name: str, spec: DatasetSpec, conventions: Conventions
) -> tuple[Cells, Floats, bool]:
    """The cells of `time`, `[spellings]` numbers or seconds in UTC, and whether they are dates."""
    cells = Cells(table.cells[name], spec, conventions.strips_quotes)
    stated = {table.find(column): kind for column, kind in spec.types.items()}.get(name)
    is_new, texts = conventions.reads_notations, cells.texts
    is_date = stated == "date"
    if is_new:
        texts = with_ascii_digits(texts)
        if not is_date and are_durations(texts, cells.counts):
            return cells, parse_durations(texts), False
        if not is_date and stated != "number":
            is_date = _numbers_are_times(name, cells, spec.gap)
    if not is_date:
        marks = decimal_marks({name: texts}, spec.decimal, table.separator, {}, [])
        values = parse_numbers(texts, marks.get(name, "."))
        words = texts.filter(np.isnan(values))
        step = len(words) // SAMPLED_TEXTS + 1 if is_new else 1
        words = dates.without_zones(words[::step])[0] if is_new else words
        if dates.look_like_dates(words).sum() * step <= np.isfinite(values).sum():
            return cells, values, False
    read = read_dates(table.cells[name], cells, spec.day_first, conventions)
    if read.unknown_zones:
        raise InputError(
            f"time: column {quoted(name)} has several zones, and the offset of "
            f"{listed(read.unknown_zones)} is not known. Write it as an offset, such as +05:30."
        )
    return cells, read.utc, True


def _numbers_are_times(name: str, cells: Cells, gap: float | str) -> bool:
    """A gap with a unit speaks for dates. One without keeps as numbers those that are in order."""
    if isinstance(gap, str) and matching(cells.texts, r"^\d{9,19}(?:\.\d+)?$").all():
        return True
    is_short = matching(cells.texts, r"^(?:0[1-9]|1[0-2])[.,]\d\d$")
    if is_short.all() and (padded := cells.texts.filter(matching(cells.texts, "^0"))):
        raise InputError(
            f"time: column {quoted(name)} has {quoted(padded[0].as_py())}, which may be a month "
            "or a number. Write years with four digits, or make it a 'number' under 'types'."
        )
    are_in_order = not matching(cells.texts, r"^\d{1,4}[.,]").any()
    if gap and not isinstance(gap, str) and are_in_order:
        return False
    return numbers_are_dates(name, cells, is_time=True)


def _in_utc(texts: pa.Array, day_first: bool | None, known: Column, is_trained: bool) -> Dates:
    order = dates.is_day_first(known.name, texts, day_first, known.day_first)
    seconds = np.array(dates.parse_dates(texts, order))
    if is_trained:
        is_epoch = matching(texts, r"^(?:-\d{8,13}|\d{9,13})(?:\.0)?$")
        seconds[is_epoch] = numeric_dates.counted_seconds(texts.filter(is_epoch), known)[0]
    column = known.model_copy(update={"day_first": order})
    return Dates(seconds, seconds, np.zeros(len(texts), bool), column)


def _years(clocks: Floats) -> Ints:
    moments = np.nan_to_num(clocks).astype(np.int64).astype("M8[s]")
    return np.asarray(moments.astype("M8[Y]").astype(np.int64) + 1970)


def _start(year: int) -> float:
    return float(np.datetime64(year - 1970, "Y").astype("M8[s]").astype(np.int64))


def _span(name: str, clocks: Floats, is_short: Bools) -> tuple[int, int] | None:
    """The first and the last year of the real dates."""
    is_real = (_start(REAL_YEARS[0]) <= clocks) & (clocks < _start(REAL_YEARS[1]))
    is_plain = is_real & (is_short | ~_may_stand_in(clocks))
    is_real = is_plain if is_plain.any() else is_real
    whole, short = clocks[is_real & ~is_short], _years(clocks[is_real & is_short]) % 100
    years = _years(np.array([whole.min(), whole.max()])).tolist() if len(whole) else []
    if len(short):
        years += _with_centuries(np.unique(short), bool(_BIRTH_NAME.search(name)))
    return (min(years), max(years)) if years else None


def _with_centuries(years: Ints, are_births: bool) -> list[int]:
    """From 1950 to 2049, or for births from 1930. A run of years is not torn apart at that end."""
    first = 1930 if are_births else 1950
    years = np.sort(first + (years - first) % 100)
    steps = np.diff(years, prepend=years[-1] - 100)
    if steps[0] < min(NEAR_YEARS, steps.max()):
        years[: steps.argmax()] += 100
        years -= 100 * (are_births or years.mean() > first + 95)
    return list(years.tolist())


def _near(clocks: Floats, span: tuple[int, int] | None) -> Floats:
    """Each in the century that is nearest to the middle of the span."""
    first, years = (sum(span) + 1) // 2 - 50 if span else 1950, _years(clocks)
    months = np.nan_to_num(clocks).astype(np.int64).astype("M8[s]").astype("M8[M]")
    moved = months + 12 * (first + (years - first) % 100 - years)
    return np.asarray(clocks + (moved.astype("M8[s]") - months.astype("M8[s]")).astype(np.int64))


def _may_stand_in(clocks: Floats) -> Bools:
    return np.isin(np.floor(np.nan_to_num(clocks, nan=DAY) / DAY).astype(np.int64), _STAND_INS)


def _stand_ins(clocks: Floats, span: tuple[int, int] | None) -> Bools:
    found = (clocks < _start(REAL_YEARS[0])) | (clocks >= _start(REAL_YEARS[1]))
    first, last = span or (2000, 2000)
    is_far = (clocks < _start(first - NEAR_YEARS)) | (clocks >= _start(last + NEAR_YEARS + 1))
    found[is_far] |= _may_stand_in(clocks[is_far])
    return found
