"""Lengths of time, as people type and read them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_DAY = 86400
# The longest month and year, so that a gap is never shorter than the calendar's.
_SECONDS_BY_NAMES = {
    "s sec second": 1,
    "min minute": 60,
    "h hour": 3600,
    "d day": _DAY,
    "w week": 7 * _DAY,
    "mo month": 31 * _DAY,
    "y year": 366 * _DAY,
}
UNITS = {
    name + plural: seconds
    for names, seconds in _SECONDS_BY_NAMES.items()
    for name in names.split()
    for plural in ("", "s")
}
"""Without `m`, which among dates may be minutes or months."""
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+) ?"


def parse_seconds(text: str, units: Mapping[str, int] = UNITS) -> float | None:
    """From such as `7d` or `1h 30min`. None for what is no length of time."""
    text = text.strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART}){{1,4}}", text) else []
    if not parts or any(unit not in units for _, unit in parts):
        return None
    return sum(float(count) * units[unit] for count, unit in parts)


def _seconds(typed: Any) -> Any:
    if not isinstance(typed, str) or re.fullmatch(r"[\d.]+", typed):
        return typed
    if (seconds := parse_seconds(typed, UNITS | {"m": 60})) is None:
        raise ValueError(f"'{typed}' is not a length of time. Examples are 90s, 10m and 1h30m")
    return seconds


Duration = Annotated[
    float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=float | str)
]


def spoken(seconds: float) -> str:
    """Rounded to what a reader cares about."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
