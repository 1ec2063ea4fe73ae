"""Frames of any library, as pandas ones."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.table import loose_name
from skewtune.data.wording import printable

_NO_FRAMES = np.ndarray, list, tuple, pd.Series
"""Only other libraries' objects need narwhals, which a light install lacks."""


def as_pandas(source: Any) -> pd.DataFrame | None:
    """None for what is no frame, such as an array or a Series. A lazy frame is collected."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, _NO_FRAMES):
        return None
    try:
        if (content := _as_arrow(source)) is None:
            return None
        limits.check_shape(*content.shape)
        return from_arrow(content)
    except (InputError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:  # Each library has its own kinds.
        raise InputError(f"the frame cannot be read: {printable(str(error))}") from error


def from_series(source: Any) -> Any:
    """A frame of a Series with a name, and an array of one without. Anything else as it is."""
    if isinstance(source, pd.Series):
        return source.to_frame() if source.name is not None else source.to_numpy()
    if isinstance(source, (*_NO_FRAMES, pd.DataFrame, pa.Table, pa.RecordBatch)):
        return source
    import narwhals as nw

    if not nw.dependencies.is_into_series(source):
        return source
    series = nw.from_native(source, series_only=True)
    return series.to_frame().to_native() if series.name else series.to_numpy()


def _as_arrow(source: Any) -> pa.Table | None:
    if isinstance(source, pa.Table | pa.RecordBatch):
        return pa.table(source)
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.head(limits.MOST_ROWS + 1).collect()
    return frame.to_arrow() if isinstance(frame, nw.DataFrame) else None


def from_records(source: Any) -> Any:
    """A frame of one row's dict, a list of such, or a dict of columns. Anything else as it is.

    The cells keep their types: beside a gap, pandas would round a long id to a float.
    """
    if isinstance(source, Mapping):
        is_row = not any(map(pd.api.types.is_list_like, source.values()))
        source = [dict(source)] if is_row else dict(source)
    elif not (isinstance(source, list) and source and all(isinstance(r, Mapping) for r in source)):
        return source
    try:
        return pd.DataFrame(source, dtype=object)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"new rows: they cannot be read as a table: {printable(str(error))}."
        ) from None


def from_arrow(content: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = content.to_pandas(
        use_threads=False, split_blocks=True, types_mapper=_nullable_integers
    )
    return frame


def _nullable_integers(kind: pa.DataType) -> Any:
    """Or else a column with gaps would become floats, and long ids would lose digits."""
    if pa.types.is_unsigned_integer(kind):
        return pd.api.types.pandas_dtype(f"UInt{kind.bit_width}")
    return pd.Int64Dtype() if pa.types.is_signed_integer(kind) else None


def index_columns(frame: pd.DataFrame, wanted: Collection[str]) -> dict[str, Any]:
    """The levels of the index that are `wanted`, and that no column has the name of."""
    lacking = set(map(loose_name, wanted)) - {loose_name(str(name)) for name in frame.columns}
    return {
        str(name): frame.index.get_level_values(level).array
        for level, name in enumerate(frame.index.names)
        if name is not None and loose_name(str(name)) in lacking
    }
