"""Time zones. An offset is in seconds east of UTC, and NaN where a date has none."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from skewtune_trainables.arrays import Floats

HOUR = 3600
PROBED_CHANGES = 50

_OFFSET = r"(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?:?(\d\d)?"
ZONE = (
    r"z|utc?|msk|[a-z]{2,4}t|(?:utc|gmt)?[-+]\d\d?(?::?\d\d){0,2}"
    r"|(?:africa|america|asia|atlantic|australia|europe|indian|pacific|us|etc)/[-a-z_/]+"
)
# America's are those of RFC 2822. Others with several meanings, such as IST, are left out.
_HOURS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "hkt": 8,
    "sgt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "cst": -6,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}


def stored_zone(column: "pd.Series[Any]") -> str | None:
    """The zone's name, where pandas or Parquet keeps one with the column."""
    zone = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
    return None if zone is None else _names().get(str(zone).lower())


def written_offsets(labels: pa.Array, clocks: Floats) -> tuple[Floats, list[str]]:
    """`[dates]` from what follows each local time, and the labels whose offset is not known."""
    offsets, unknown = np.full(len(clocks), np.nan), []
    encoded = labels.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    for code, label in enumerate(encoded.dictionary.to_pylist()):
        rows = codes == code
        if zone := _zone(label):
            offsets[rows] = local_offsets(zone, clocks[rows])
        else:
            unknown.append(label.upper())
    return offsets, unknown


def common_zone(instants: Floats, offsets: Floats) -> str | None:
    """The one offset, or else a zone whose daylight saving gives them all."""
    known = np.isfinite(instants + offsets)
    instants, offsets = instants[known], offsets[known]
    if not len(offsets) or np.ptp(offsets) > HOUR:
        return None
    if not np.ptp(offsets):
        return str(timezone(timedelta(seconds=offsets[0])))
    order = instants.argsort()
    changes = np.flatnonzero(np.diff(offsets[order]))[-PROBED_CHANGES:]
    probes = [
        (datetime.fromtimestamp(instants[at], UTC), timedelta(seconds=offsets[at]))
        for at in order[np.r_[changes, changes + 1]]
    ]
    for name in sorted(_names().values()):
        zone = ZoneInfo(name)
        fits = all(moment.astimezone(zone).utcoffset() == offset for moment, offset in probes)
        if fits and np.array_equal(_offsets_at(zone, instants), offsets):
            return name
    return None


def local_and_utc(clocks: Floats, offsets: Floats, name: str | None) -> tuple[Floats, Floats]:
    """Dates with no offset are in the zone already. With no zone, each is local as it stands."""
    is_bare = np.isnan(offsets)
    if not (zone := _zone(name or "")):
        return clocks, clocks - np.where(is_bare, 0, offsets)
    instants = clocks - offsets
    instants[is_bare] = clocks[is_bare] - local_offsets(zone, clocks[is_bare])
    own = _offsets_at(zone, instants)
    # Training may have seen one season only.
    is_other_season = (
        isinstance(zone, timezone) & (own * offsets != 0) & (abs(own - offsets) == HOUR)
    )
    return np.where(is_bare | is_other_season, clocks, instants + own), instants


def local_offsets(zone: tzinfo, clocks: Floats) -> Floats:
    return _offsets_at(zone, clocks - _offsets_at(zone, clocks))


def _offsets_at(zone: tzinfo, instants: Floats) -> Floats:
    if isinstance(zone, timezone):
        return np.full(len(instants), zone.utcoffset(None).total_seconds())
    seconds = np.floor(np.nan_to_num(instants)).astype(np.int64)
    local = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    return np.asarray(local.as_unit("s").to_numpy(np.int64) - seconds, np.float64)


def _zone(label: str) -> tzinfo | None:
    label = label.lower()
    if label in _HOURS:
        return timezone(timedelta(hours=_HOURS[label]))
    if found := re.fullmatch(_OFFSET, label):
        sign, hours, minutes, seconds = found.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=int(seconds))
        return None if offset.days else timezone(-offset if sign == "-" else offset)
    return ZoneInfo(_names()[label]) if label and label in _names() else None


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() if "/" in name}
