"""Lengths of time, as people type and read them."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?) ?"


def _seconds(typed: Any) -> Any:
    if not isinstance(typed, str) or re.fullmatch(r"[\d.]+", typed):
        return typed
    text = typed.strip().lower()
    if not re.fullmatch(f"(?:{_PART}){{1,4}}", text):
        raise ValueError(f"'{typed}' is no length of time. Write such as 90s, 10m or 1h30m")
    return sum(float(count) * _UNIT_SECONDS[unit[0]] for count, unit in re.findall(_PART, text))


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
