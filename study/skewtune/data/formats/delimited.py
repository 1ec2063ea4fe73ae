"""CSV, TSV and their like: finds the separator, and mends careless quoting and padding."""

import csv
import re
from array import array
from collections import Counter, deque
from collections.abc import Collection, Iterator, MutableSequence, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data.formats.grid import Grid, Record, as_record, cells_of
from skewtune.data.formats.lines import lines_of
from skewtune.data.numbers import is_number
from skewtune.data.table import Table
from skewtune.data.wording import counted
from skewtune.spec.dataset import ReadOptions

SEPARATORS = ("\t", ";", "|", ",")
ROWS_COMPARED = 200
SHARE_LIKE_ROWS = 0.8


def read_delimited(
    head: list[str], blocks: Iterator[str], options: ReadOptions, expected: Collection[str]
) -> Table:
    text = Delimited(head, blocks, options, expected)
    return text.annotated(text.grid.table())


class Delimited:
    """An open file. What is read from its `grid` is then `annotated`."""

    def __init__(
        self,
        head: list[str],
        blocks: Iterator[str],
        options: ReadOptions,
        expected: Collection[str],
    ) -> None:
        self._separator = delimiter = options.separator or _separator(head, expected)
        self._strays = array("q")
        records = _records(blocks, delimiter, self._strays)
        if not delimiter.isascii():  # Arrow takes no other.
            records = ((n, as_record(cells_of(r, self._separator))) for n, r in records)
            delimiter = ","
        self.grid = Grid(records, options.header, expected, "line", delimiter)

    def annotated(self, table: Table) -> Table:
        lines = counted(len(self._strays), "line")
        notes = [
            f"Read stray quotation marks as ordinary text, in {lines} (first in line {at})."
            for at in self._strays[:1]
        ]
        return replace(table, separator=self._separator, notes=(*table.notes, *notes))


def has_c45_comments(head: list[str], path: Path) -> bool:
    """Whether rows end like `well.|900`: any in a file named as C4.5's are, or else all of them."""
    rows = [line for line in head if line.strip() and not line.startswith("|")]
    cut = [line.partition("|") for line in rows]
    commented = [(row, comment) for row, bar, comment in cut if bar]
    commas = Counter(row.count(",") for row, _, _ in cut if "," in row)
    if not commented or max(commas.values(), default=0) <= SHARE_LIKE_ROWS * len(rows):
        return False
    if not all(row.rstrip().endswith(".") and row.count('"') % 2 == 0 for row, _ in commented):
        return False
    is_numbered = len(commented) == len(rows) and all(c.strip().isdecimal() for _, c in commented)
    return is_numbered or not {".data", ".test"}.isdisjoint(map(str.lower, path.suffixes))


def without_c45_comments(text: str) -> str:
    """And without the full stop that ends a row."""
    rows = (line.partition("|")[0].rstrip().removesuffix(".") for line in text.split("\n"))
    return "\n".join(rows)


def _records(
    blocks: Iterator[str], separator: str, strays: MutableSequence[int]
) -> Iterator[Record]:
    """Many programs write texts unquoted, though they may start with a quotation mark.

    Such a line is cut at its separators alone, and is added to `strays`. Once a cell has needed its
    quotes, the writer is known to quote, and no well-formed cell is doubted.
    """
    if separator == " ":
        blocks = (
            "\n".join(line.strip(" ") for line in block.replace("\t", " ").split("\n"))
            for block in blocks
        )
    edge = re.escape(separator)
    padded_quote = re.compile(rf'((?:^|{edge}) *""|(?<!")") +(?={edge}|$)')
    pending, recent = deque[str](), deque[str](maxlen=ROWS_COMPARED)
    number, needs_quotes = 0, False

    def spanned(taken: list[str]) -> Iterator[str]:
        """The line in `taken`, and as many more as `csv` asks for, which are added to it."""
        while True:
            is_padded = '" ' in taken[-1] and separator != " "
            yield (padded_quote.sub(r"\1", taken[-1]) if is_padded else taken[-1]) + "\n"
            if not pending and (block := next(blocks, None)):
                pending.extend(lines_of(block))
            if not pending:
                if separator == "\t":
                    return
                raise _unclosed(number)  # Outside TSV, this more likely is a file cut short.
            taken.append(pending.popleft())

    def next_row() -> list[str] | None:
        """None for a stray line."""
        nonlocal number, needs_quotes
        taken = [pending.popleft()]
        reader = csv.reader(spanned(taken), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            if needs_quotes or len(taken) == 1 or not _are_rows(taken, separator, recent):
                needs_quotes = needs_quotes or len(taken) > 1 or separator in "".join(cells)
                number += len(taken) - 1
                return cells
        except csv.Error:
            if recent and len(_cut(taken[0], separator)) != len(cells_of(recent[-1], separator)):
                raise _unclosed(number) from None
        pending.extendleft(reversed(taken[1:]))
        return None

    for block in blocks:
        if '"' not in block or _strict([block], separator, needs_quotes):
            lines = lines_of(block if '"' in block else _unpadded(block, separator))
            yield from filter(itemgetter(1), enumerate(lines, number + 1))
            recent.extend(filter(None, lines[-ROWS_COMPARED:]))
            number += len(lines)
            continue
        pending.extend(lines_of(block))
        strict = _strict(pending, separator, needs_quotes)
        while pending:
            place = number = number + 1
            if (line := pending[0]) in strict:
                record = pending.popleft()
            elif '"' not in line:
                record = _unpadded(pending.popleft(), separator)
            elif cells := next_row():
                record = as_record(cells, separator)
            else:
                strays.append(place)
                yield place, as_record(_cut(line, separator), separator)
                continue
            if record:
                recent.append(record)
                yield place, record


def _strict(texts: Collection[str], separator: str, may_quote_separators: bool) -> set[str]:
    """Those whose quotes enclose whole cells, each on one line, and whose cells have no padding."""
    edge = rf"\x{{{ord(separator):x}}}"
    in_quotes = r'[^"\n]' if may_quote_separators else rf'[^"\n{edge}]'
    cell = rf'(?:"(?:{in_quotes}|"")*"|[^ "\n{edge}][^"\n{edge}]*|)'
    fits = pc.match_substring_regex(pa.array(texts, pa.string()), rf"^{cell}(?:[\n{edge}]{cell})*$")
    found = compress(texts, fits.to_pylist())
    return {text for text in found if separator != " " or "  " not in text}


def _unpadded(text: str, separator: str) -> str:
    """Without the spaces that cells start with. The common case spares the regular expression."""
    if " " not in text:
        return text
    text = text.replace(f"{separator} ", separator).lstrip(" ")
    is_padded = " " in text and (f"{separator} " in text or "\n " in text)
    return re.sub(rf"(?<=[\n{re.escape(separator)}]) +", "", text) if is_padded else text


def _unclosed(line: int) -> InputError:
    return InputError(
        f"line {line} has a quotation mark that does not close its cell. Put the whole cell in "
        "quotes and double those inside it, or set 'separator'."
    )


def _cut(line: str, separator: str) -> list[str]:
    return [re.sub(r'^ *"(.*)" *$', r"\1", cell) for cell in line.split(separator)]


def _are_rows(lines: list[str], separator: str, recent: Sequence[str]) -> bool:
    """Whether the lines that one pair of quotes spans are rows in their own right."""
    width = len(cells_of(recent[-1], separator)) if recent else lines[0].count(separator) + 1
    filled = [line for line in lines if line.strip()]
    whole = [line for line in filled if line.count(separator) + 1 == width]
    if width == 1 or whole[:1] != lines[:1] or len(whole) <= SHARE_LIKE_ROWS * len(filled):
        return False
    if separator == "\t":
        return True
    # Prose has commas too, so some column must hold the like of its other cells.
    rows = [_cut(line, separator) for line in whole]
    above = (cells_of(record, separator) for record in recent)
    for column in zip(*rows, *(row for row in above if len(row) == width), strict=True):
        shapes = [re.sub(r"\d+", "0", cell.strip()) for cell in column]
        counts = Counter(filter(None, shapes))
        if sum(counts[shape] > 1 for shape in shapes[: len(rows)]) > SHARE_LIKE_ROWS * len(rows):
            return True
    return False


def _separator(head: list[str], expected: Collection[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    samples = {separator: _sample(head, separator) for separator in (*SEPARATORS, " ")}
    agreeing = {separator: _agreeing(rows) for separator, rows in samples.items()}
    is_even = {mark: agreeing[mark] > len(samples[mark]) / 2 for mark in SEPARATORS}
    best = max(SEPARATORS, key=lambda mark: (is_even[mark], agreeing[mark]))
    if not is_even[best]:
        is_one_column = bool(head) and head[0].strip() in expected
        if agreeing[" "] > 0.9 * len(samples[" "]) and not is_one_column:
            return " "
        return best if agreeing[best] else ","
    for rival in SEPARATORS:
        if rival != best and is_even[rival] and agreeing[rival] == agreeing[best]:
            cut = [cell.strip() for cells in samples[best] for cell in cells if rival in cell]
            if sum(map(is_number, cut)) <= len(cut) / 2:
                raise InputError(
                    f"both {best!r} and {rival!r} could be its separator. Set 'separator'."
                )
    return best


def _sample(head: list[str], separator: str) -> list[list[str]]:
    """Without the lines with stray quotes, which a wrong separator makes of quoted cells."""
    rows, strays = [], list[int]()
    with suppress(InputError):
        for line, record in _records(iter(["\n".join(head)]), separator, strays):
            if "".join(cells := cells_of(record, separator)).strip() and strays[-1:] != [line]:
                rows.append(cells)
    return rows


def _agreeing(rows: list[list[str]]) -> int:
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
