"""Parquet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.data import limits
from skewtune.data.table import Table, from_frame
from skewtune.data.wording import printable
from skewtune.errors import InputError


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(path)
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_bytes(sum(group.total_byte_size for group in groups), "unpacked, the file")
        columns = [metadata.schema.column(index) for index in range(metadata.num_columns)]
        values = sum(g.column(at).num_values for g in groups for at in range(len(columns)))
        limits.check_cells(values)
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        with pq.ParquetFile(path, read_dictionary=texts) as file:
            _check_texts(file.read(texts, use_threads=False))
        with pq.ParquetFile(path) as file:
            content = file.read(use_threads=False)
        frame = content.to_pandas(use_threads=False, types_mapper=_nullable_integers)
        has_named_index = any(name and name not in frame for name in frame.index.names)
        return from_frame(frame.reset_index() if has_named_index else frame)
    except MemoryError:
        raise
    except (pa.ArrowException, ValueError, KeyError) as error:
        raise InputError(f"it is no readable Parquet file: {printable(str(error))}") from None


def _nullable_integers(kind: pa.DataType) -> pd.Int64Dtype | None:
    """Or else a column with gaps would become floats, and long ids would lose digits."""
    return pd.Int64Dtype() if pa.types.is_signed_integer(kind) else None


def _check_texts(texts: pa.Table) -> None:
    """The file holds a repeated text once, so its stated size says little."""
    size = 0
    for column in texts.columns:
        for chunk in column.chunks:
            if pa.types.is_dictionary(chunk.type):
                lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
                size += pc.sum(lengths).as_py() or 0
    limits.check_bytes(size, "unpacked, the file")
