"""Gives back as booleans, numbers and dates what was read as text."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import TypeAdapter

from skewtune.data.cells import MISSING
from skewtune.data.schema import LabelType
from skewtune.data.table import Table
from skewtune.spec.dataset import file_name

_LABEL_TYPES = {"text": str, "bool": bool, "int": int, "float": float}
_WHOLE = r"-?(0|[1-9]\d*)"
"""With a leading zero or a plus it is a code, which would not survive as a number."""
_DAY = r"\d{4}-\d\d-\d\d"
_TIMESTAMPS = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
}


def is_untyped(table: Table, location: str | None) -> bool:
    """Whether the table's format has no types, or its reader gives all cells as text."""
    is_sheet = file_name(location or "").lower().endswith((".xlsx", ".xlsm"))
    return table.row_word == "line" or is_sheet


def typed_labels(classes: Sequence[str], kind: LabelType | Callable[[str], Any]) -> NDArray[Any]:
    """Raises ValueError if they are not of that type."""
    convert = _LABEL_TYPES[kind] if isinstance(kind, str) else kind
    if convert is str:
        return np.array(classes, object)
    if convert is bool:
        convert = TypeAdapter(bool).validate_python
    return np.array(list(map(convert, classes)), np.int64 if kind == "int" else None)


def typed_column(column: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """Of the type that all its cells have. If they have none, text, with null for an empty one."""
    texts = pc.utf8_trim_whitespace(pa.array(column.array, pa.large_string()))
    texts = pc.if_else(pc.is_in(texts, pa.array(MISSING, texts.type)), None, texts)
    forms = {
        "(?i:true|false)": (pa.bool_(),),
        _WHOLE: (pa.int64(), pa.uint64()),
        rf"({_WHOLE}|{_WHOLE}?[{decimal}]\d+)([eE][-+]?\d+)?": (pa.float64(),),
        _DAY: (pa.date32(),),
        rf"{_DAY}([ T]\d.*)?": _TIMESTAMPS,
    }
    fitting = (f for f in forms if pc.all(pc.match_substring_regex(texts, f"^({f})$")).as_py())
    for kind in forms.get(next(fitting, ""), ()):
        with suppress(pa.ArrowInvalid):
            values = pc.cast(pc.replace_substring(texts, decimal, "."), kind)
            return pd.Series(values.to_pandas(types_mapper=_NULLABLE.get).array, column.index)
    return column.where(column != "")
