"""Dates as people and spreadsheets write them."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data.schema import CALENDAR
from skewtune.data.wording import quoted
from skewtune.data.zones import ZONE
from skewtune_trainables.arrays import Bools, Floats

DAY = 86400

_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:1[6-9]|2\d)\d\d"
_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_CLOCK = (
    r"(?:(?:t|,? )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?)?"
)
_YEAR_LAST = rf"^(?P<a>{_DAY})[-/.] ?(?P<b>{_DAY})[-/.] ?(?P<year>{_YEAR}|\d\d)(?P<clock>{_CLOCK})$"
_NAMED = (
    rf"(?:{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?|{_NAME} {_DAY}(?:st|nd|rd|th)?,?[- /])"
)
_UNAMBIGUOUS = (
    rf"^(?:(?:{_YEAR}-(?:{_MONTH}|{_NAME})-{_DAY}|{_NAMED}{_YEAR}){_CLOCK}"
    rf"|{_YEAR}-(?:0[1-9]|1[0-2])|{_NAME}[- ]{_YEAR})$"
)
_AFTER_ISO_YEAR = (
    r"-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
    r"(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:\d\d)?)?$"
)
_VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d$"
_BEFORE_YEAR = rf"(?:{_NAMED}|{_DAY}[-/.] ?{_DAY}[-/.] ?)"
_RESPELLINGS = (
    (rf"^({_YEAR})[/.](\d\d?)[/.](\d)", r"\1-\2-\3"),
    (rf"^({_YEAR})(\d\d)(\d\d)$", r"\1-\2-\3"),
    (rf"^({_YEAR})[/m](\d\d)$", r"\1-\2"),
    (rf"^({_MONTH})[-/]({_YEAR})$", r"\2-\1-1"),
    *((rf"^({_YEAR})[- ]?q{n + 1}$", rf"\1-{3 * n + 1}-1") for n in range(4)),
    # The parser would choose the century by today's date. This is POSIX's rule.
    (rf"^({_BEFORE_YEAR})(69|[7-9]\d)({_CLOCK})$", r"\119\2\3"),
    (rf"^({_BEFORE_YEAR})(\d\d)({_CLOCK})$", r"\120\2\3"),
)
_MORE_RESPELLINGS = (
    # ctime, Twitter and `date` put the year after the time.
    (rf"^({_NAME} {_DAY}) (\d\d?:\S+(?: \S+){{0,2}}) (\d{{4}})$", r"\1 \3 \2"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월]$", r"\1-\2-1"),
    (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d\d/?[a-z]{3}/?\d{4}):", r"\1 "),
    (r"([-+]\d\d:?\d\d)(?: ?[(\[].*[)\]]| [a-z]{3,5})$", r"\1"),
)
_WITH_ZONE = rf"^(?P<clock>.*\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?P<zone>{ZONE})$"
_NO_YEAR = r"(?:000[01]|1000|[3-5]000|4712|8888|9\d{3}|10000)"
NO_DATE = (
    rf"^(?:(?:{_NO_YEAR}[-/.]\d\d?[-/.]\d\d?|(?:{_NAMED}|\d\d?[-/.]\d\d?[-/.]){_NO_YEAR}"
    rf"|0+[-/.]0+[-/.]0+|0?0[-/.]0?1[-/.]1900|0?1/0?0/1900){_CLOCK}|-?infinity|12/9999|9999-12|nat)$"
)
"""What stands for "no end" or "not known", in a year that no real date has."""
SHORT_YEAR = rf"^{_BEFORE_YEAR}\d\d{_CLOCK}$"


def matching(texts: pa.Array, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(texts, pattern).fill_null(False))


def replaced(texts: pa.Array, respellings: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in respellings:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def without_zones(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The local dates, in forms that `parse_dates` takes, and the zone of each or null."""
    texts = replaced(_plain(texts), _MORE_RESPELLINGS)
    has_zone = matching(texts, _WITH_ZONE)
    found = pc.extract_regex(pc.if_else(has_zone, texts, None), _WITH_ZONE)
    return pc.coalesce(pc.struct_field(found, "clock"), texts), pc.struct_field(found, "zone")


def parse_iso(texts: pa.Array) -> tuple[Floats, pa.Array] | None:
    """The local dates' seconds and their zones, in one step, if all are as programs write them."""
    if not _are_iso(texts, f"(?:{_YEAR}|{_NO_YEAR})"):
        return None
    zones = pa.nulls(len(texts), texts.type)
    with suppress(pa.ArrowInvalid):
        if len(first := texts[0].as_py()) > 16 and (first[-1] == "Z" or first[-6] in "+-"):
            pc.cast(texts, pa.timestamp("us", "UTC"))  # It fails unless each has a zone.
            cut = -1 if first[-1] == "Z" else -6
            if pc.any(pc.not_equal(pc.ends_with(texts, "Z"), cut == -1)).as_py():
                return None
            zones = pc.utf8_slice_codeunits(texts, cut)
            texts = pc.utf8_slice_codeunits(texts, 0, cut)
        return pc.cast(texts, pa.timestamp("us")).view(pa.int64()).to_numpy() / 1e6, zones
    return None


def look_like_dates(texts: pa.Array) -> Bools:
    """`[texts]`, by their form alone."""
    if _are_iso(texts):
        return np.ones(len(texts), bool)
    either = (_respelled(texts, day_first) for day_first in (True, False))
    fit: Bools = np.array(
        pc.or_(*(pc.match_substring_regex(part, _UNAMBIGUOUS) for part in either))
    )
    fit &= ~np.array(pc.match_substring_regex(texts, _VERSION))
    return fit


def parse_dates(texts: pa.Array, day_first: bool | None) -> Floats:
    """`[texts]` seconds since 1970, in UTC where a zone is given. NaN for what is no date."""
    for zone in (None, "UTC") if _are_iso(texts) else ():
        with suppress(pa.ArrowInvalid):
            pc.cast(texts[:1], kind := pa.timestamp("us", zone))
            return np.asarray(pc.cast(texts, kind).view(pa.int64()).to_numpy() / 1e6)
    texts = _respelled(texts, bool(day_first))
    # The parser makes a date of almost anything, so it only sees the forms that leave no doubt.
    texts = pc.if_else(pc.match_substring_regex(texts, _UNAMBIGUOUS), pc.utf8_upper(texts), None)
    dates = pd.to_datetime(texts.to_pylist(), format="mixed", utc=True, errors="coerce")
    return np.where(dates.isna(), np.nan, dates.as_unit("us").to_numpy(np.int64) / 1e6)


def calendar(seconds: Floats) -> Floats:
    """`[rows, CALENDAR]` from `[rows]`, NaN where the date is missing."""
    known = ~np.isnan(seconds)
    dates = pd.DatetimeIndex(np.floor(seconds[known]).astype(np.int64).astype("datetime64[s]"))
    angle = 2 * np.pi * (dates.day_of_year.to_numpy() - 1) / (365 + dates.is_leap_year)
    parts = (dates.month, dates.day, dates.day_of_week, seconds[known] % DAY / 3600)
    # Rounded, since a sine's last digit differs by machine and these go into a study's id.
    season = (np.sin(angle).round(6), np.cos(angle).round(6))
    numbers = np.full((len(seconds), len(CALENDAR)), np.nan)
    numbers[known] = np.column_stack([seconds[known] / DAY, *parts, *season]) + 0.0
    return numbers


def is_day_first(
    name: str, texts: pa.Array, stated: bool | None, trained: bool | None = None
) -> bool | None:
    """The order of dates such as 3/4/2021. None if the column has none for which it matters."""
    known = trained if stated is None else stated
    if _are_iso(texts):
        return known
    found = pc.extract_regex(_plain(texts), _YEAR_LAST)
    texts, found = texts.filter(found.is_valid()), found.drop_null()
    first, second, year = (np.array(pc.cast(found.field(at), pa.int16())) for at in range(3))
    has_month = np.minimum(first, second) <= 12
    shown = {
        order: quoted(texts[int(proof.argmax())].as_py())
        for order, proof in ((True, has_month & (first > 12)), (False, has_month & (second > 12)))
        if proof.any()
    }
    if len(shown) == 2:
        raise InputError(
            f"column {quoted(name)} has the day first in {shown[True]}, and the month first in "
            f"{shown[False]}. Write its dates in one way."
        )
    if known is not None and (not known) in shown:
        source = "the model was trained with" if stated is None else "'day_first' asks for"
        raise InputError(
            f"column {quoted(name)} has {shown[not known]}, but {source} the "
            f"{'day' if known else 'month'} first. Set 'day_first: {str(not known).lower()}'."
        )
    if known is None and not shown and (first != second).any():
        raise InputError(
            f"column {quoted(name)} has {quoted(texts[int((first != second).argmax())].as_py())}, "
            "which may have the day or the month first. Set 'day_first' to true or false."
        )
    # A column has more days than years, unless what looks like the day is the year.
    could_be_days = True in shown and np.isin(year, range(1, 32)).all()
    if known is None and could_be_days and len(np.unique(year)) > len(np.unique(first)):
        raise InputError(
            f"column {quoted(name)} has {shown[True]}, which may have the day or the year first. "
            "Set 'day_first: true', or write years with four digits."
        )
    return next(iter(shown), known)


def _are_iso(texts: pa.Array, year: str = _YEAR) -> bool:
    """Whether all are as programs write them, and so need no respelling."""
    return bool(pc.all(pc.match_substring_regex(texts, f"^{year}{_AFTER_ISO_YEAR}")).as_py())


def _plain(texts: pa.Array) -> pa.Array:
    spaced = pc.replace_substring_regex(pc.utf8_lower(texts), "[ \u00a0\u202f]+", " ")
    return pc.replace_substring_regex(spaced, _WEEKDAY, "")


def _respelled(texts: pa.Array, day_first: bool) -> pa.Array:
    """With a year of four digits, which stands first where the month is a number."""
    texts = replaced(_plain(texts), _RESPELLINGS)
    order = r"\3-\2-\1\4" if day_first else r"\3-\1-\2\4"
    return pc.replace_substring_regex(texts, _YEAR_LAST, order)
