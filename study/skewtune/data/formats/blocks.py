"""Many regular lines of a delimited file at once. Arrow cuts them ten times as fast as `csv`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from skewtune_trainables.arrays import Ints


class Block(NamedTuple):
    """Rows that fill every column, and are neither blank nor the header."""

    places: Ints
    columns: list[pa.Array]
    has_quoted_separator: bool


def cut_block(
    lines: list[str], start: int, separator: str, width: int, header: list[str]
) -> Block | None:
    """None unless each line is one row, whose cells are those that `csv` would find."""
    text = "".join(lines).encode()
    is_quoted = b'"' in text
    if separator == " " or not separator.isascii() or lines[0].startswith("\ufeff"):
        return None
    if is_quoted and not _is_well_quoted(text, separator):
        return None
    names = list(map(str, range(width)))
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    (batch,) = table.combine_chunks().to_batches()
    columns = batch.columns
    if not is_quoted and b" " in text:
        columns = [pc.ascii_ltrim(column, " ") for column in columns]
    if len(header) == width and len(_rows_where(columns, lambda at, c: pc.equal(c, header[at]))):
        return None
    rows = np.arange(len(lines))
    if len(blank := _rows_where(columns, lambda _, c: pc.equal(pc.utf8_trim_whitespace(c), ""))):
        rows = np.delete(rows, blank)
        columns = batch.from_arrays(columns, names).take(rows).columns
    between_cells = is_quoted and (len(lines) - lines.count("\n")) * (width - 1)
    return Block(start + rows, columns, is_quoted and text.count(ord(separator)) > between_cells)


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Quotes enclose whole cells, on one line, and no space stands where it might be padding."""
    edge = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\n]|"")*"|[^ "\n{edge}][^"\n{edge}]*|)'
    whole = pa.array([text], pa.large_binary())
    is_even = pc.match_substring_regex(whole, rf"^{cell}(?:[\n{edge}]{cell})*$")
    is_padded = pc.match_substring_regex(whole, rf'" +{edge}')
    return bool(is_even[0].as_py() and not is_padded[0].as_py())


def _rows_where(columns: list[pa.Array], holds: Callable[[int, pa.Array], pa.Array]) -> Ints:
    """Those of which it holds in every column. The first column seldom leaves any."""
    rows = np.arange(len(columns[0]))
    for position, column in enumerate(columns):
        if not len(rows := rows[np.array(holds(position, column.take(rows)))]):
            break
    return rows
