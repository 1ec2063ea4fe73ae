"""From rows of text, as a CSV file or a sheet has them, to a table."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats.headers import find_start, is_second_header
from skewtune.data.numbers import is_number
from skewtune.data.table import Table, distinct_names, renamings
from skewtune.data.wording import counted, quoted

Record = tuple[int, str]
"""A row's place, from 1, and its cells as strict CSV. Arrow cuts the records of every format."""
Batch = tuple[list[int], pa.Table]
"""Rows' places and their cells."""

HEAD_ROWS = 300
HEAD_CELLS = 250_000
MOST_FOOTER_ROWS = 10
FEW_ROWS = 20
BATCH_CHARACTERS = 2**21
BATCH_CHARACTERS_PER_COLUMN = 2**12
"""Each column of each batch has a cost of its own, so a wide table needs larger ones."""
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого) ?:?")
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))

csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_LINE_CHARACTERS))


def as_record(cells: Iterable[str], separator: str = ",") -> str:
    return '"' + f'"{separator}"'.join([cell.replace('"', '""') for cell in cells]) + '"'


def cells_of(record: str, separator: str) -> list[str]:
    return next(csv.reader([record], delimiter=separator))


def read_grid(
    records: Iterator[Record],
    header: bool | int | None,
    expected: Collection[str],
    row_word: str,
    separator: str = ",",
) -> Table:
    return Grid(records, header, expected, row_word, separator).table()


class Grid:
    """Finds the header, and skips titles, footers, empty rows and empty columns.

    Its rows can be read once: by `table`, `parts` or `used_columns`.
    """

    def __init__(
        self,
        records: Iterator[Record],
        header: bool | int | None,
        expected: Collection[str],
        row_word: str,
        separator: str = ",",
    ) -> None:
        first_line = 1 if header is None or isinstance(header, bool) else header
        empty_rows: list[int] = []
        wanted = (record for record in records if record[0] >= first_line)
        head, rows = _head(wanted, separator, empty_rows)
        if not head:
            raise InputError(
                "it is empty." if first_line == 1 else "header: the file ends before that line."
            )
        start, has_header = find_start(rows, expected)
        if header is not None:
            start, has_header = start if isinstance(header, bool) else 0, bool(header)

        notes, top = [], f"{row_word} {head[start][0]}"
        if start:
            notes.append(f"Skipped the title above {top}.")
        if header is None and not has_header:
            notes.append(f"Read {top} as data. If it names columns, set 'header: true'.")
        spelled, body = rows[start] if has_header else [], rows[start + has_header :]
        self._second_header = has_header and is_second_header(body)
        if self._second_header:
            notes.append(
                f"Read {row_word} {head[start + 1][0]} as data, but it looks like a second header "
                f"row. If it names the columns, set 'header: {head[start + 1][0]}'."
            )
        usual = Counter(map(len, body or rows)).most_common(1)[0][0]
        named = max((at for at, name in enumerate(spelled, 1) if name.strip()), default=0)
        width = max(named, min(usual, len(spelled))) if has_header else usual
        if row_word == "row":
            width = max(map(len, rows))
        elif has_header and usual == len(spelled) + 1:
            ends = [cells[named].strip() for cells in body if len(cells) == usual]
            firsts = pd.Series([cells[0] for cells in body])
            # In a few rows, the like of 21,90 could be a number that was cut at its comma.
            is_sure = len(body) > FEW_ROWS or head[-1][1].startswith('"') or body[0][0] == "1"
            if 2 * sum(map(bool, ends)) > len(ends) and is_sure and _are_row_names(firsts):
                spelled, width = ["", *spelled], usual
                notes.append(
                    f"Read the first column as row names, since {top} has one name too few."
                )
            elif all(cells[-1].strip() for cells in body):
                raise InputError(
                    f"{top} names {len(spelled)} columns, but the rows below have {usual} cells. "
                    "Add the missing name, or set 'separator' or 'header'."
                )
        self._notes, self._empty_rows, self._repetitions = notes, empty_rows, list[int]()
        self._spelled = (spelled + [""] * width)[:width]
        self._has_header, self._row_word = has_header, row_word
        self._top = head[start][0] if has_header or start else 0
        below = chain(head[start + has_header :], records)
        names = head[start][1] if has_header else ""
        self._batches = _cut_batches(
            below, width, notes, names, separator, row_word, empty_rows, self._repetitions
        )

    def table(self) -> Table:
        cells = _joined(self._batches, len(self._spelled))
        end = max(cells.index[-1:], default=0) if self._row_word == "row" else np.inf
        empty_rows = self._empty_rows_before(end)  # A sheet has no end.
        skipped = np.searchsorted(sorted(empty_rows + self._repetitions), cells.index)
        positions = np.arange(len(cells)) + skipped
        table = self._named(cells, self._used([cells]), empty_rows, is_last=True)
        return replace(table, origins=np.column_stack([0 * positions, positions]).astype(np.int32))

    def parts(self, used: list[int], size: int) -> Iterator[Table]:
        """At least one, each of about `size` bytes. The last has all of the notes."""
        width, held = len(self._spelled), list[Batch]()
        for batch in self._batches:
            if len(batch[0]) and sum(cells.nbytes for _, cells in held) >= size:
                empty_rows = self._empty_rows_before(batch[0][0])
                yield self._named(_joined(held, width), used, empty_rows, is_last=False)
                held = []
            held.append(batch)
        yield self._named(_joined(held, width), used, self._empty_rows_before(np.inf), is_last=True)

    def used_columns(self) -> list[int]:
        """The positions of those that have a name, or something in a cell."""
        return self._used(_joined([batch], len(self._spelled)) for batch in self._batches)

    def _used(self, parts: Iterable[pd.DataFrame]) -> list[int]:
        unused = {at for at, name in enumerate(self._spelled) if not name.strip()}
        for cells in parts if unused else ():
            if not (unused := {at for at in unused if not _has_content(cells.iloc[:, at])}):
                break
        return [at for at in range(len(self._spelled)) if at not in unused]

    def _empty_rows_before(self, end: float) -> list[int]:
        """Each is given once."""
        taken = [place for place in self._empty_rows if self._top < place < end]
        self._empty_rows[:] = [place for place in self._empty_rows if place >= end]
        return taken

    def _named(
        self, cells: pd.DataFrame, used: list[int], empty_rows: list[int], is_last: bool
    ) -> Table:
        spelled = [self._spelled[at] for at in used]
        cells = cells.iloc[:, used] if len(used) < len(self._spelled) else cells
        cells.columns = pd.Index(distinct_names(spelled))
        is_nameless = self._has_header and len(used) > 2 and not spelled[0].strip()
        has_row_names = is_nameless and _are_row_names(cells.iloc[:, 0])
        return Table(
            cells,
            tuple(spelled) if self._has_header else None,
            second_header=self._second_header,
            totals_row=cells.index[-1] if is_last and _ends_in_totals(cells) else None,
            row_word=self._row_word,
            row_names=cells.columns[0] if has_row_names else None,
            notes=(*self._notes, *renamings(spelled)),
            empty_rows=tuple(empty_rows),
        )


def read_cells(records: Iterator[Record], width: int, notes: list[str]) -> pd.DataFrame:
    """Texts, indexed by line, of records with no header."""
    return _joined(_cut_batches(records, width, notes, "", ",", "line", [], []), width)


def _cut_batches(
    records: Iterator[Record],
    width: int,
    notes: list[str],
    header: str,
    separator: str,
    row_word: str,
    empty_rows: list[int],
    repetitions: list[int],
) -> Iterator[Batch]:
    """Skips a footer, and adds the other places that it skips to the lists."""
    names = cells_of(header, separator)
    headers = {header, as_record(names, separator), separator.join(names)}
    blanks = repeat(f'{_SPACES}{separator}"')
    footer: list[tuple[int, list[str]]] = []

    def uneven(place: int, cells: list[str]) -> InputError:
        return InputError(
            f"{row_word} {place} has {counted(len(cells), 'cell')}, but the table has "
            f"{counted(width, 'column')}. It starts with {quoted(cells[0])}. Correct it, or set "
            "'separator' or 'header'."
        )

    def evened(batch: dict[int, str]) -> Iterator[Record]:
        """A sheet leaves out a row's last empty cells. In a text file, that is a row cut short."""
        for place, record in batch.items():
            cells = cells_of(record, separator)
            if not _is_filled(cells):
                empty_rows.extend([place] if record.strip(" ") and not footer else [])
            elif cells == names:
                repetitions.append(place)
            elif (row_word == "row" or len(cells) >= width) and not _is_filled(cells[width:]):
                if footer:
                    raise uneven(*footer[0])
                is_even = len(cells) == width
                yield place, record if is_even else as_record((cells + empty)[:width], separator)
            else:
                footer.append((place, cells))
                if len(cells) > width / 2 or len(footer) > MOST_FOOTER_ROWS:
                    raise uneven(*footer[0])

    empty = [""] * width
    for batch in _batches(records, max(BATCH_CHARACTERS, BATCH_CHARACTERS_PER_COLUMN * width)):
        table, texts = None, batch.values()
        may_skip = any(row in texts for row in headers) or not all(map(str.lstrip, texts, blanks))
        if not (may_skip or footer):
            with suppress(pa.ArrowInvalid):
                table = _cut(texts, width, separator)
        if table is None:
            batch = dict(evened(batch))
            table = _cut(batch.values(), width, separator)
        yield list(batch), table
    for place, cells in footer[:1]:
        notes.append(f"Skipped a footer, from {row_word} {place}: {quoted(cells[0])}.")
    if repetitions:
        notes.append(f"Skipped {counted(len(repetitions), 'repetition')} of the header.")


def _joined(batches: Iterable[Batch], width: int) -> pd.DataFrame:
    places, tables = array("q"), []
    for own, table in batches:
        tables.append(table)
        places.fromlist(own)
        limits.check_shape(len(places), width)
    whole = pa.concat_tables(tables or [_cut([], width, ",")])
    as_text = pd.StringDtype("pyarrow")  # By itself, pandas 2 makes an object of each cell.
    frame: pd.DataFrame = whole.to_pandas(use_threads=False, types_mapper=lambda _: as_text)
    return frame.set_axis(np.array(places))


def _batches(records: Iterator[Record], characters: int) -> Iterator[dict[int, str]]:
    """Of about so many characters. As Python's strings, a file takes several times its size."""
    count = HEAD_ROWS
    while batch := dict(islice(records, count)):
        yield batch
        count = 1 + characters * len(batch) // (sum(map(len, batch.values())) + 50 * len(batch))


def _cut(records: Iterable[str], width: int, separator: str) -> pa.Table:
    """Raises ArrowInvalid if a record has another width."""
    names = list(map(str, range(width)))
    return read_csv(
        pa.py_buffer("\n".join([as_record(names, separator), *records, ""]).encode()),
        ReadOptions(use_threads=False, block_size=2**30),
        ParseOptions(delimiter=separator, newlines_in_values=True),
        ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _head(
    records: Iterator[Record], separator: str, empty_rows: list[int]
) -> tuple[list[Record], list[list[str]]]:
    """The first records that are not blank, and their cells."""
    head, rows = [], []
    for record in records:
        if _is_filled(cells := cells_of(record[1], separator)):
            limits.check_shape(columns=len(cells))
            head.append(record)
            rows.append(cells)
            if len(head) >= HEAD_ROWS or sum(map(len, rows)) > HEAD_CELLS:
                break
        elif record[1].strip(" "):
            empty_rows.append(record[0])
    return head, rows


def _are_row_names(column: "pd.Series[str]") -> bool:
    """Measurements may all differ too, but have decimals."""
    names = column.str.strip()
    are_measurements = names.str.fullmatch(r"[-+]?\d*[.,]0*[1-9]\d*([eE].*)?").mean() > 0.5
    return names.is_unique and bool((names != "").all()) and not are_measurements


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row has numbers, and one word such as `Total` that is new to its column."""
    last = [cell.strip() for cell in cells.iloc[-1]] if len(cells) > 1 else []
    words = [at for at, cell in enumerate(last) if any(map(str.isalpha, cell))]
    if len(words) != 1 or not _TOTAL.fullmatch(last[words[0]]):
        return False
    return any(map(is_number, last)) and not cells.iloc[:, words[0]].duplicated().iloc[-1]


def _has_content(column: "pd.Series[str]") -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(pa.array(column)), "")).as_py())
