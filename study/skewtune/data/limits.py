"""How large a data set may be."""

from skewtune.errors import InputError

MOST_BYTES = 2**30
"""Of a file, packed or unpacked, and of all images together."""
MOST_LINE_CHARACTERS = 2**22
MOST_ROWS = 5_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 100_000_000
MOST_CLASSES = 1_000
MOST_CATEGORIES = 100_000
MOST_TERMS = 1_000_000
MOST_IMAGE_PIXELS = 50_000_000


def check_bytes(size: int, what: str = "its content") -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{what} takes more than the limit of {MOST_BYTES / 2**30:g} GiB. Use a sample of it."
        )


def check_shape(rows: int, columns: int) -> None:
    _check_count(columns, MOST_COLUMNS, "columns")
    _check_count(rows, MOST_ROWS, "rows")
    check_cells(rows * columns)


def check_cells(cells: int) -> None:
    _check_count(cells, MOST_CELLS, "cells")


def _check_count(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"it has more than the limit of {limit:,} {unit}. Use a part of it.")
