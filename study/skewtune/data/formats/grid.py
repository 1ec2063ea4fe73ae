"""From rows of text, as a CSV file or a sheet has them, to a table."""

from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import MISSING, PLACEHOLDERS
from skewtune.data.formats.blocks import Block
from skewtune.data.numbers import is_number
from skewtune.data.table import Table, distinct_names, loose_name, renamings
from skewtune.data.wording import counted, quoted

Row = tuple[int, list[str]]
"""Where it stands, from 1, and its cells."""

HEAD_ROWS = 300
CELLS_AT_ONCE = 250_000
MOST_TITLE_ROWS = 50
MOST_FOOTER_ROWS = 10


def read_grid(
    rows: Iterable[Row],
    header: bool | int | None,
    expected: Collection[str],
    row_word: str,
    in_blocks: Callable[[int, list[str]], Iterable[Row | Block]] | None = None,
) -> Table:
    """`in_blocks` is a quicker way to the rest of `rows`, given the table's width and header."""
    first_line = 1 if header is None or isinstance(header, bool) else header
    filled = (row for row in rows if row[0] >= first_line and _is_filled(row))
    head = _head(filled)
    if not head:
        raise InputError("it is empty." if first_line == 1 else "header: nothing stands there.")
    start, has_header = _find_start([cells for _, cells in head], expected)
    if header is not None:
        start, has_header = start if isinstance(header, bool) else 0, bool(header)

    notes = []
    if start:
        notes.append(f"Skipped the title above {row_word} {head[start][0]}.")
    if header is None and not has_header:
        notes.append(
            f"Read {row_word} {head[start][0]} as data. If it names columns, set 'header: true'."
        )
    spelled = head[start][1] if has_header else []
    body = head[start + has_header :]
    second_header = has_header and _is_second_header([cells for _, cells in body])
    if second_header:
        notes.append(
            f"Read {row_word} {body[0][0]} as data, but it looks like a second header row. "
            f"If it names the columns, set 'header: {body[0][0]}'."
        )
    usual = Counter(len(cells) for _, cells in body or head).most_common(1)[0][0]
    named = max((at for at, name in enumerate(spelled, 1) if name.strip()), default=0)
    is_unnamed = usual == len(spelled) + 1 and all(cells[-1].strip() for _, cells in body)
    if has_header and is_unnamed and row_word == "line":
        raise InputError(
            f"{row_word} {head[start][0]} names {len(spelled)} columns, but the rows below have "
            f"{usual} cells. Add the missing name, or set 'separator' or 'header'."
        )
    width = max(named, min(usual, len(spelled))) if has_header else usual
    if row_word == "row":
        width = max(len(cells) for _, cells in head)
    rest = filter(_is_filled, in_blocks(width, spelled)) if in_blocks else filled
    checked = _even_rows(chain(body, rest), width, spelled, row_word, notes)
    cells = columns_of(checked, width)

    spelled = (spelled + [""] * width)[:width]
    used = [at for at in range(width) if spelled[at].strip() or _has_content(cells[at])]
    spelled = [spelled[at] for at in used]
    cells = cells[used] if len(used) < width else cells
    cells.columns = pd.Index(distinct_names(spelled))
    return Table(
        cells,
        tuple(spelled) if has_header else None,
        second_header=second_header,
        row_word=row_word,
        notes=(*notes, *renamings(spelled)),
    )


def columns_of(rows: Iterable[Row | Block], width: int) -> pd.DataFrame:
    """Moves cells to Arrow a block at a time: as Python strings they take ten times the memory."""
    places = array("q")
    block: list[str] = []
    columns: list[list[pa.Array]] = [[] for _ in range(width)]

    def flush() -> None:
        limits.check_shape(len(places), width)
        if not (count := len(block) // width):
            return
        by_column = np.arange(len(block)).reshape(count, width).T.ravel()
        flat = pa.array(block, pa.large_string()).take(by_column)
        for position, chunks in enumerate(columns):
            chunks.append(flat.slice(position * count, count))
        block.clear()

    limits.check_shape(columns=width)
    at_once = max(CELLS_AT_ONCE, 100 * width)
    for row in rows:
        if isinstance(row, Block):
            places.frombytes(row.places.astype(np.int64).tobytes())
            flush()
            for chunks, column in zip(columns, row.columns, strict=True):
                chunks.append(column)
            continue
        places.append(row[0])
        block += row[1]
        if len(block) >= at_once:
            flush()
    flush()
    as_texts = partial(pd.arrays.ArrowStringArray, dtype=pd.StringDtype(na_value=np.nan))  # type: ignore[call-arg]
    arrays = dict(enumerate(as_texts(pa.chunked_array(c, pa.large_string())) for c in columns))
    return pd.DataFrame(arrays, index=np.array(places), copy=False)


def _is_filled(row: Row | Block) -> bool:
    return len(row.places) > 0 if isinstance(row, Block) else any(map(str.strip, row[1]))


def _head(rows: Iterator[Row]) -> list[Row]:
    head, cells = [], 0
    for row in rows:
        limits.check_shape(columns=len(row[1]))
        head.append(row)
        cells += len(row[1])
        if len(head) >= HEAD_ROWS or cells > CELLS_AT_ONCE:
            break
    return head


def _even_rows(
    rows: Iterable[Row | Block], width: int, header: list[str], row_word: str, notes: list[str]
) -> Iterator[Row | Block]:
    """A sheet leaves out a row's last empty cells. In a text file, that is a row cut short."""
    footer: list[Row] = []
    repeated_headers = 0

    def uneven(row: Row) -> InputError:
        return InputError(
            f"{row_word} {row[0]} has {counted(len(row[1]), 'cell')}, and the table "
            f"{counted(width, 'column')}. It starts with {quoted(row[1][0])}. Mend it, or set "
            "'separator' or 'header'."
        )

    for row in rows:
        if isinstance(row, Block):
            if footer:
                raise uneven(footer[0])
            yield row
            continue
        place, cells = row
        if cells == header:
            repeated_headers += 1
            continue
        if len(cells) != width:
            if row_word == "row" or len(cells) > width:
                if not any(map(str.strip, cells[width:])):
                    cells = (cells + [""] * width)[:width]
            elif len(cells) <= width / 2 and len(footer) < MOST_FOOTER_ROWS:
                footer.append(row)
                continue
        if footer or len(cells) != width:
            raise uneven(footer[0] if footer else row)
        yield place, cells
    if footer:
        notes.append(f"Skipped the end, from {row_word} {footer[0][0]}: {quoted(footer[0][1][0])}.")
    if repeated_headers:
        notes.append(f"Skipped {counted(repeated_headers, 'repetition')} of the header.")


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
        return len(words_over_numbers) >= len(numbers)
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
