"""CSV, TSV and their like."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from skewtune.data import limits
from skewtune.data.formats.grid import Row, read_grid
from skewtune.data.formats.lines import Lines
from skewtune.data.numbers import is_number
from skewtune.data.table import Table
from skewtune.errors import InputError
from skewtune.spec.dataset import ReadOptions

SEPARATORS = ("\t", ";", "|", ",")


def read_delimited(lines: Lines, options: ReadOptions, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_LINE_CHARACTERS))
    separator = options.separator or _separator(lines.head, expected)
    table = read_grid(_rows(lines, separator), options.header, expected, row_word="line")
    return replace(table, separator=separator)


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    edge = re.escape(separator)
    padded_quote = re.compile(rf'((?:^|{edge}) *""|(?<!")") +(?={edge}|$)')
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    else:
        lines = (padded_quote.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"line {start} has a quotation mark that does not close its cell. Put the whole cell "
            "in quotes and double those inside it, or set 'separator'."
        ) from None


def _separator(head: list[str], expected: Collection[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    samples = {separator: _sample(head, separator) for separator in (*SEPARATORS, " ")}
    agreeing = {separator: _agreeing(rows) for separator, rows in samples.items()}
    best = max(SEPARATORS, key=agreeing.__getitem__)
    if agreeing[best] <= len(samples[best]) / 2:
        is_one_column = bool(head) and head[0].strip() in expected
        if agreeing[" "] > 0.9 * len(samples[" "]) and not is_one_column:
            return " "
        return best if agreeing[best] else ","
    for rival in SEPARATORS:
        if rival != best and agreeing[rival] == agreeing[best]:
            cut = [cell.strip() for cells in samples[best] for cell in cells if rival in cell]
            if sum(map(is_number, cut)) <= len(cut) / 2:
                raise InputError(f"both {best!r} and {rival!r} cut it evenly. Set 'separator'.")
    return best


def _sample(head: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(InputError):
        for _, cells in _rows(head, separator):
            if "".join(cells).strip():
                rows.append(cells)
    return rows


def _agreeing(rows: list[list[str]]) -> int:
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
