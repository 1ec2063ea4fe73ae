"""The lines of a text file, which may be gzipped."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data import limits

HEAD_LINES = 1000
HEAD_CHARACTERS = 2**20


class Lines:
    """To be gone through once. `head` shows the first lines beforehand."""

    def __init__(self, stream: IO[str]) -> None:
        self._rest = _checked(stream)
        self.head: list[str] = []
        size = 0
        for line in self._rest:
            self.head.append(line if self.head else line.removeprefix("\ufeff"))
            size += len(line)
            if len(self.head) >= HEAD_LINES or size > HEAD_CHARACTERS:
                break

    def __iter__(self) -> Iterator[str]:
        return chain(self.head, self._rest)


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[Lines]:
    is_packed = path.suffix.lower() == ".gz"
    _check_size(path, is_packed)
    try:
        with (
            gzip.open(path, "rt", encoding=encoding) if is_packed else path.open(encoding=encoding)
        ) as stream:
            yield Lines(stream)
    except UnicodeError:
        raise InputError(
            f"it is not {encoding} text. Set 'encoding' to the one that it was saved in, such as "
            "cp1252 or utf-16, or save it as UTF-8."
        ) from None


def _check_size(path: Path, is_packed: bool) -> None:
    """In constant memory, and far sooner than parsing would tell. One line may be the header."""
    size, lines, separators, is_open, was_end = 0, 0, np.zeros(3, np.int64), False, True
    with gzip.open(path) if is_packed else path.open("rb") as stream:
        while block := stream.read(2**17):
            size += len(block)
            limits.check_bytes(size)
            codes = np.frombuffer(block.replace(b"\0", b""), np.uint8)
            if is_open or b'"' in block:
                is_quoted = np.logical_xor.accumulate(codes == ord('"')) ^ is_open
                is_open ^= block.count(b'"') % 2 == 1
                codes = codes * ~is_quoted
            is_end = (codes == ord("\n")) | (codes == ord("\r"))
            is_end = np.append(was_end, is_end)
            lines, was_end = lines + int(np.count_nonzero(is_end[1:] > is_end[:-1])), is_end[-1]
            separators += [int(b in block and np.count_nonzero(codes == b)) for b in b",;\t"]
            rows, cells = max(lines - 1, 0), int(separators.max()) + lines
            limits.check_shape(rows, cells=cells - cells // max(lines, 2))


def _checked(stream: IO[str]) -> Iterator[str]:
    while line := stream.readline(limits.MOST_LINE_CHARACTERS + 1):
        if len(line) > limits.MOST_LINE_CHARACTERS:
            raise InputError(
                f"a line is longer than the limit of {limits.MOST_LINE_CHARACTERS:,} characters."
            )
        if "\0" in line:
            raise InputError("it holds NUL bytes. If it is UTF-16 text, set 'encoding: utf-16-le'.")
        yield line
