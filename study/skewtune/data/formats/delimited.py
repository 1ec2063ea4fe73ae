"""CSV, TSV and their like."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats.blocks import Block, cut_block
from skewtune.data.formats.grid import Row, read_grid
from skewtune.data.formats.lines import Lines
from skewtune.data.numbers import is_number
from skewtune.data.table import Table
from skewtune.data.wording import counted
from skewtune.spec.dataset import ReadOptions

SEPARATORS = ("\t", ";", "|", ",")
ROWS_COMPARED = 200
SHARE_LIKE_ROWS = 0.8
BLOCK_CHARACTERS = 2**21
BLOCK_CHARACTERS_PER_COLUMN = 2**12
"""Each column of each block has a cost of its own, so a wide table needs larger ones."""


def read_delimited(lines: Lines, options: ReadOptions, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_LINE_CHARACTERS))
    separator = options.separator or _separator(lines.head, expected)
    rows = _Rows(lines, separator)
    table = read_grid(rows, options.header, expected, "line", rows.in_blocks)
    strays = rows.strays
    notes = [
        f"Read quotation marks that enclose no cell as text, in {counted(len(strays), 'line')} "
        f"(first in line {first})."
        for first in strays[:1]
    ]
    return replace(table, separator=separator, notes=(*table.notes, *notes))


class _Rows:
    """Many programs write texts unquoted, though they may start with a quotation mark.

    Such a line is cut at its separators alone, and is added to `strays`. Once a cell has needed its
    quotes, the writer is known to quote, and no well-formed cell is doubted.
    """

    def __init__(self, lines: Iterable[str], separator: str) -> None:
        if separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        self.strays: list[int] = []
        self._separator, self._source, self._again = separator, iter(lines), deque[str]()
        self._recent: deque[list[str]] = deque(maxlen=ROWS_COMPARED)
        self._start, self._needs_quotes = 1, False

    def in_blocks(self, width: int, header: list[str]) -> Iterator[Row | Block]:
        """The rest of the rows. Those of a block with any irregular line come one by one."""
        passed: deque[str] = deque(maxlen=ROWS_COMPARED)
        while lines := self._take(max(BLOCK_CHARACTERS, BLOCK_CHARACTERS_PER_COLUMN * width)):
            end = self._start + len(lines)
            if block := cut_block(lines, self._start, self._separator, width, header):
                self._start = end
                self._needs_quotes |= block.has_quoted_separator
                passed.extend(
                    reversed([*islice(filter("\n".__ne__, reversed(lines)), ROWS_COMPARED)])
                )
                yield block
                continue
            self._recent.extend(self._reader(passed))
            passed.clear()
            self._again.extendleft(reversed(lines))
            for row in self:
                yield row
                if self._start >= end:
                    break

    def __iter__(self) -> Iterator[Row]:
        """From the first line that has not been given yet."""
        separator, recent, again = self._separator, self._recent, self._again
        edge = re.escape(separator)
        padded_quote = re.compile(rf'((?:^|{edge}) *""|(?<!")") +(?={edge}|$)')
        taken: list[str] = []

        def feed() -> Iterator[str]:
            while line := again.popleft() if again else next(self._source, ""):
                taken.append(line)
                yield padded_quote.sub(r"\1", line) if '" ' in line and separator != " " else line
            taken.append("")

        while True:
            try:
                for cells in self._reader(feed()):
                    if not self._needs_quotes and '"' in taken[0]:
                        if len(taken) > 1 and _are_rows(taken, separator, recent):
                            break
                        self._needs_quotes = len(taken) > 1 or any(separator in c for c in cells)
                    if cells:
                        recent.append(cells)
                    start, self._start = self._start, self._start + len(taken)
                    taken.clear()
                    yield start, cells
                else:
                    return
            except csv.Error:
                # Outside TSV, a quote that is open at the end more likely means a file cut short.
                is_cut_short = not taken[-1] and separator != "\t"
                if is_cut_short or (recent and len(_cut(taken[0], separator)) != len(recent[-1])):
                    raise InputError(
                        f"line {self._start} has a quotation mark that does not close its cell. "
                        "Put the whole cell in quotes and double those inside it, or set "
                        "'separator'."
                    ) from None
            self.strays.append(self._start)
            self._start += 1
            again.extendleft(filter(None, reversed(taken[1:])))
            yield self.strays[-1], _cut(taken[0], separator)
            taken.clear()

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)

    def _take(self, characters: int) -> list[str]:
        lines = []
        while self._again and characters > 0:
            lines.append(self._again.popleft())
            characters -= len(lines[-1])
        for line in () if self._again else self._source:
            lines.append(line)
            if (characters := characters - len(line)) <= 0:
                break
        return lines


def _cut(line: str, separator: str) -> list[str]:
    return [re.sub(r'^ *"(.*)" *$', r"\1", cell) for cell in line.rstrip("\n").split(separator)]


def _are_rows(lines: list[str], separator: str, recent: Sequence[list[str]]) -> bool:
    """Whether the lines that one pair of quotes spans are rows in their own right."""
    width = len(recent[-1]) if recent else lines[0].count(separator) + 1
    filled = [line for line in lines if line.strip()]
    whole = [line for line in filled if line.count(separator) + 1 == width]
    if width == 1 or whole[:1] != lines[:1] or len(whole) <= SHARE_LIKE_ROWS * len(filled):
        return False
    if separator == "\t":
        return True
    # Prose has commas too, so some column must hold the like of its other cells.
    rows = [_cut(line, separator) for line in whole]
    for column in zip(*rows, *(row for row in recent if len(row) == width), strict=True):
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
                raise InputError(f"both {best!r} and {rival!r} cut it evenly. Set 'separator'.")
    return best


def _sample(head: list[str], separator: str) -> list[list[str]]:
    """Without the lines with stray quotes, which a wrong separator makes of quoted cells."""
    rows, parsed = [], _Rows(head, separator)
    with suppress(InputError):
        for line, cells in parsed:
            if "".join(cells).strip() and parsed.strays[-1:] != [line]:
                rows.append(cells)
    return rows


def _agreeing(rows: list[list[str]]) -> int:
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
