"""Writes a table in the format that its file name asks for."""

import gzip
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.cells import as_text
from skewtune.data.numbers import is_number
from skewtune.data.table import distinct_names

PARQUET = (".parquet", ".pq")
MOST_SHEET_ROWS = 1_048_575
MOST_SHEET_COLUMNS = 16_384
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(
    table: pd.DataFrame,
    path: Path,
    added: Collection[str] = (),
    separator: str = ",",
    decimal: str = ".",
) -> None:
    """CSV or TSV (also gzipped), xlsx or Parquet. The file appears whole or not at all.

    In a text file, a name or cell of the `added` columns that a spreadsheet would run as a
    formula gets an apostrophe in front. The user's own columns stay as they are.
    """
    name = path.name.lower()
    if name.endswith((".arff", ".npz", ".npy", ".json", ".xls", ".ods")):
        raise InputError(
            f"{path.suffix} files are not written. Choose .csv, .tsv, .xlsx or .parquet."
        )
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if name.endswith(PARQUET):
                names = distinct_names(map(str, table.columns))
                table.set_axis(names, axis=1).to_parquet(partial, index=False)
            elif name.endswith(".xlsx"):
                _write_workbook(table, partial, added)
            else:
                separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else separator
                opened = gzip.open if name.endswith(".gz") else open
                with opened(partial, "wt", encoding="utf-8", newline="") as file:
                    _defused(table, added).to_csv(file, sep=separator, decimal=decimal, index=False)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None


def _defused(table: pd.DataFrame, added: Collection[str]) -> pd.DataFrame:
    safe = table.copy(deep=False)
    for position, name in enumerate(table.columns):
        if name in added and table.dtypes.iloc[position].kind not in "iufb":
            safe.isetitem(position, table.iloc[:, position].map(_inert).array)
    return safe.set_axis([_inert(name) if name in added else name for name in table], axis=1)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula and not is_number(cell) else cell


def _write_workbook(table: pd.DataFrame, path: Path, added: Collection[str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > MOST_SHEET_ROWS or table.shape[1] > MOST_SHEET_COLUMNS:
        raise InputError("The table is larger than a sheet can be. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any, stays_text: bool) -> Any:
        if pd.isna(value) is True or value == "":
            return None
        if isinstance(value, int | float):
            return value
        text = as_text(value)
        if not stays_text and len(text) < 16 and is_number(text):
            number = pd.to_numeric(text, errors="coerce")
            if as_text(number) == text:
                return number
        written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        written.data_type = "s"
        return written

    sheet.append([cell(str(name), True) for name in table.columns])
    is_added = [name in added for name in table.columns]
    for row in table.itertuples(index=False, name=None):
        sheet.append([cell(*pair) for pair in zip(row, is_added, strict=True)])
    book.save(path)
