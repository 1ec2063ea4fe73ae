"""Excel's xlsx."""

import csv
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import as_text, folded
from skewtune.data.formats.grid import as_record, read_grid
from skewtune.data.table import Table
from skewtune.data.wording import hint, listed, printable, quoted
from skewtune.spec.dataset import ReadOptions

MOST_SHARED_BYTES = 2**27
"""Of the parts that openpyxl holds in memory whole, which are all but the sheets."""
ROWS_SEARCHED = 50


def read_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    import openpyxl

    shared = (n for name, n in limits.check_archive(path).items() if "/worksheets/" not in name)
    if sum(shared) > MOST_SHARED_BYTES:
        raise InputError(
            f"its texts and styles take more than the limit of {MOST_SHARED_BYTES // 2**20} MiB. "
            "Save it as CSV."
        )
    try:
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            # Closing the book would leave the file open while a sheet is half read.
            path.open("rb") as file,
        ):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet = _sheet(book.worksheets, options.sheet, expected)
            floats: set[str] = set()
            values = _values(sheet)
            if _holds(path, "/worksheets/", rb"<(\w{1,9}:)?f[\s>/]"):
                formulas = openpyxl.load_workbook(file, read_only=True)[sheet.title]
                is_stale = _holds(path, "workbook.xml", rb'fullCalcOnLoad="(1|true)"')
                values = _results(sheet, formulas, is_stale)
            rows = _rows(values, options.decimal or ".", floats)
            records = ((number, as_record(cells)) for number, cells in rows)
            table = read_grid(records, options.header, expected, "row")
            return replace(table, floats=frozenset(floats))
    except (KeyError, IndexError, ValueError, TypeError, SyntaxError, csv.Error) as error:
        raise InputError(f"it is no readable workbook: {printable(str(error))}") from None


def _sheet(sheets: list[Any], wanted: str | int | None, expected: Collection[str]) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        by_position = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
        by_title = {folded(sheet.title): sheet for sheet in sheets}
        known = by_position | by_title
        if folded(str(wanted)) in known:
            return known[folded(str(wanted))]
        raise InputError(f"sheet: there is no sheet {quoted(wanted)}. {hint(str(wanted), titles)}")
    names = {folded(name) for name in expected}
    tops = [(sheet, _top_cells(sheet)) for sheet in sheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet, cells in tops if cells]
    fitting = [sheet for sheet, cells in tops if cells & names] or filled or sheets[:1]
    if len(fitting) > 1:
        titles = [sheet.title for sheet in fitting]
        raise InputError(f"it has several sheets: {listed(titles)}. Choose one with 'sheet'.")
    return fitting[0]


def _top_cells(sheet: Any) -> set[str]:
    top = islice(_rows(_values(sheet), ".", set()), ROWS_SEARCHED)
    return {folded(cell) for _, cells in top for cell in cells} - {""}


def _holds(path: Path, members: str, pattern: bytes) -> bool:
    """Far quicker than parsing."""
    with ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if members in name):
            with archive.open(name) as member:
                text = b""
                while block := member.read(2**20):
                    if re.search(pattern, text := text[-32:] + block):
                        return True
    return False


def _values(sheet: Any, values_only: bool = True) -> Iterator[Sequence[Any]]:
    # Some programs state a wrong extent, which would cut the sheet or pad it a millionfold.
    sheet.reset_dimensions()
    yield from sheet.iter_rows(values_only=values_only)


def _results(sheet: Any, formulas: Any, is_stale: bool) -> Iterator[Sequence[Any]]:
    """Libraries compute no formula: they store nothing for it, or 0 in a book marked as stale."""
    first, are_zero = None, is_stale
    for cells, sources in zip(_values(sheet, False), _values(formulas, False), strict=True):
        for cell, source in zip(cells, sources, strict=True):
            if source.data_type == "f":
                if cell.value is None and cell.data_type != "str":
                    raise _not_computed(cell)
                first, are_zero = first or cell, are_zero and cell.value == 0
        yield [cell.value for cell in cells]
    if first and are_zero:
        raise _not_computed(first)


def _not_computed(cell: Any) -> InputError:
    return InputError(
        f"cell {cell.coordinate} holds a formula with no stored result. Open the workbook in "
        "Excel or LibreOffice, recalculate it and save it, or write values in place of formulas."
    )


def _rows(
    sheet: Iterable[Sequence[Any]], mark: str, floats: set[str]
) -> Iterator[tuple[int, list[str]]]:
    """Adds to `floats` the stored numbers whose decimals could pass for thousands."""
    characters = count = 0
    for number, values in enumerate(sheet, 1):
        cells = [
            as_text(value).replace(".", mark) if isinstance(value, float) else as_text(value)
            for value in values
        ]
        floats.update(
            cell
            for cell, value in zip(cells, values, strict=True)
            if cell[-4:-3] == mark and isinstance(value, float) and abs(value) < 1000
        )
        characters, count = characters + sum(map(len, cells)), count + len(cells)
        limits.check_bytes(characters)
        limits.check_shape(rows=number, cells=count)
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells
