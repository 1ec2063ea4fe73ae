"""From rows of text, as a CSV file or a sheet has them, to a table."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import MISSING, PLACEHOLDERS
from skewtune.data.numbers import is_number
from skewtune.data.table import Table, distinct_names, loose_name, renamings
from skewtune.data.wording import counted, quoted

Record = tuple[int, str]
"""A row's place, from 1, and its cells as strict CSV. Arrow cuts the records of every format."""

HEAD_ROWS = 300
HEAD_CELLS = 250_000
MOST_TITLE_ROWS = 50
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
    """Finds the header, and skips titles, footers, empty rows and empty columns."""
    first_line = 1 if header is None or isinstance(header, bool) else header
    empty_rows: list[int] = []
    wanted = (record for record in records if record[0] >= first_line)
    head, rows = _head(wanted, separator, empty_rows)
    if not head:
        raise InputError("it is empty." if first_line == 1 else "header: nothing stands there.")
    start, has_header = _find_start(rows, expected)
    if header is not None:
        start, has_header = start if isinstance(header, bool) else 0, bool(header)

    notes, top = [], f"{row_word} {head[start][0]}"
    if start:
        notes.append(f"Skipped the title above {top}.")
    if header is None and not has_header:
        notes.append(f"Read {top} as data. If it names columns, set 'header: true'.")
    spelled, body = rows[start] if has_header else [], rows[start + has_header :]
    if second_header := has_header and _is_second_header(body):
        notes.append(
            f"Read {row_word} {head[start + 1][0]} as data, but it looks like a second header row. "
            f"If it names the columns, set 'header: {head[start + 1][0]}'."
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
            notes.append(f"Read the first cell of each row as its name, since {top} is one short.")
        elif all(cells[-1].strip() for cells in body):
            raise InputError(
                f"{top} names {len(spelled)} columns, but the rows below have {usual} cells. "
                "Add the missing name, or set 'separator' or 'header'."
            )
    below = chain(head[start + has_header :], records)
    names = head[start][1] if has_header else ""
    repetitions: list[int] = []
    cells = read_cells(below, width, notes, names, separator, row_word, empty_rows, repetitions)
    first = head[start][0] if has_header or start else 0
    last = max(cells.index[-1:], default=0) if row_word == "row" else np.inf  # A sheet has no end.
    empty_rows = [place for place in empty_rows if first < place < last]
    skipped = np.searchsorted(sorted(empty_rows + repetitions), cells.index)
    positions = np.arange(len(cells)) + skipped

    spelled = (spelled + [""] * width)[:width]
    used = [at for at in range(width) if spelled[at].strip() or _has_content(cells.iloc[:, at])]
    spelled = [spelled[at] for at in used]
    cells = cells.iloc[:, used] if len(used) < width else cells
    cells.columns = pd.Index(distinct_names(spelled))
    is_nameless = has_header and len(used) > 2 and not spelled[0].strip()
    return Table(
        cells,
        tuple(spelled) if has_header else None,
        second_header=second_header,
        totals_row=cells.index[-1] if _ends_in_totals(cells) else None,
        row_word=row_word,
        row_names=cells.columns[0] if is_nameless and _are_row_names(cells.iloc[:, 0]) else None,
        notes=(*notes, *renamings(spelled)),
        empty_rows=tuple(empty_rows),
        origins=np.column_stack([0 * positions, positions]).astype(np.int32),
    )


def read_cells(
    records: Iterator[Record],
    width: int,
    notes: list[str],
    header: str = "",
    separator: str = ",",
    row_word: str = "line",
    empty_rows: list[int] | None = None,
    repetitions: list[int] | None = None,
) -> pd.DataFrame:
    """Texts, indexed by place. Skips a footer, and adds the other places it skips to the lists."""
    empty_rows, repetitions = ([] if each is None else each for each in (empty_rows, repetitions))
    names = cells_of(header, separator)
    headers = {header, as_record(names, separator), separator.join(names)}
    blanks = repeat(f'{_SPACES}{separator}"')
    footer: list[tuple[int, list[str]]] = []

    def uneven(place: int, cells: list[str]) -> InputError:
        return InputError(
            f"{row_word} {place} has {counted(len(cells), 'cell')}, and the table "
            f"{counted(width, 'column')}. It starts with {quoted(cells[0])}. Mend it, or set "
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

    places, tables, empty = array("q"), [], [""] * width
    for batch in _batches(records, max(BATCH_CHARACTERS, BATCH_CHARACTERS_PER_COLUMN * width)):
        table, texts = None, batch.values()
        may_skip = any(row in texts for row in headers) or not all(map(str.lstrip, texts, blanks))
        if not (may_skip or footer):
            with suppress(pa.ArrowInvalid):
                table = _cut(texts, width, separator)
        if table is None:
            batch = dict(evened(batch))
            table = _cut(batch.values(), width, separator)
        tables.append(table)
        places.fromlist(list(batch))
        limits.check_shape(len(places), width)
    for place, cells in footer[:1]:
        notes.append(f"Skipped the end, from {row_word} {place}: {quoted(cells[0])}.")
    if repetitions:
        notes.append(f"Skipped {counted(len(repetitions), 'repetition')} of the header.")
    whole = pa.concat_tables(tables or [_cut([], width, separator)])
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


def _find_start(rows: Sequence[list[str]], expected: Collection[str]) -> tuple[int, bool]:
    """The position of the table's first row among `rows`, and whether that is a header."""
    filled = [sum(map(bool, map(str.strip, cells))) for cells in rows]
    usual = median_low(filled[len(filled) // 2 :])
    full = [at for at, count in enumerate(filled[:MOST_TITLE_ROWS]) if count > usual / 2]
    start = full[0] if full else 0
    names = {loose_name(name) for name in expected if not is_number(name)}
    for at in full:
        has_a_name = not names.isdisjoint(map(loose_name, rows[at]))
        if (has_a_name and not _is_data(rows, at)) or _holds_names(rows, at, expected):
            return at, True
    # A title of two cells, such as "Exported, 3 May", can pass for a narrow table's row.
    while start + 1 < len(rows) and len(rows[start]) < len(rows[start + 1]) == len(rows[-1]):
        if not _is_header(rows[start + 1], rows[start + 2 :]):
            break
        start += 1
    return start, _is_header(rows[start], rows[start + 1 :])


def _holds_names(rows: Sequence[list[str]], at: int, expected: Collection[str]) -> bool:
    """Any one name that is a number could be a value, but hardly most of them at once."""
    names = set(map(loose_name, expected))
    found = [cell for cell in map(loose_name, rows[at]) if cell in names]
    is_enough = len(found) > 2 or (len(found) == len(names) and rows[at] not in rows[at + 1 :])
    is_on_top = all(len(above) < len(rows[at]) or not above[-1].strip() for above in rows[:at])
    return is_enough and is_on_top and len(found) == len(set(found)) > len(names) / 2


def _is_data(rows: Sequence[list[str]], at: int) -> bool:
    """Whether a column's name stands in this row as a mere value."""
    above = rows[:at]
    is_under_a_row = any(sum(map(bool, cells)) >= sum(map(bool, rows[at])) for cells in above)
    return is_under_a_row and not _is_header(rows[at], rows[at + 1 :])


def _is_header(first: list[str], below: Sequence[list[str]]) -> bool:
    if not below:
        return not any(is_number(cell.strip()) for cell in first)
    words_over_numbers, numbers, recurring = _contrast(first, below)
    counts_up = any(numbers == [str(n + i) for i in range(len(numbers))] for n in (0, 1))
    if len(numbers) > 2 and counts_up and not recurring:
        return True
    if words_over_numbers or numbers:
        is_like_a_row = recurring and bool(numbers) and first not in below
        return len(words_over_numbers) >= len(numbers) + is_like_a_row
    return not recurring


def _is_second_header(body: Sequence[list[str]]) -> bool:
    words, numbers, recurring = _contrast(body[0] if body else [], body[1:])
    return any(word.lower() not in PLACEHOLDERS for word in words) and not (numbers or recurring)


def _contrast(first: list[str], below: Sequence[list[str]]) -> tuple[list[str], list[str], bool]:
    """A row's words that stand over numbers, its numbers, and whether another word recurs."""
    words_over_numbers, numbers, recurring = [], [], False
    for position, spelled in enumerate(first[:200]):
        cell = spelled.strip()
        column = [cells[position].strip() for cells in below if position < len(cells)]
        column = [value for value in column if value not in MISSING]
        if cell in MISSING or not column:
            continue
        if is_number(cell):
            numbers.append(cell)
        elif sum(map(is_number, column[:50])) > 0.8 * len(column[:50]):
            words_over_numbers.append(cell)
        else:
            recurring |= cell in column
    return words_over_numbers, numbers, recurring
