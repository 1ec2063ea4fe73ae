"""Classes and categories: one for all spellings of a thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from skewtune.data.cells import Cells
from skewtune.data.table import folded
from skewtune.data.wording import quoted
from skewtune_trainables.arrays import Ints
from skewtune_trainables.features import MISSING_CATEGORY, UNSEEN_CATEGORY


@dataclass(frozen=True)
class Vocabulary:
    names: tuple[str, ...]
    """Sorted. Each is the most frequent of its spellings."""
    note: str | None


def vocabulary(column: str, cells: Cells, case_sensitive: bool) -> Vocabulary:
    by_use = sorted(zip((-cells.counts).tolist(), cells.texts.to_pylist(), strict=True))
    usual: dict[object, str] = {}
    merged = []
    for _, text in by_use:
        name = usual.setdefault(text if case_sensitive else _meaning(text), text)
        if name != text:
            merged.append(f"{quoted(text)} as {quoted(name)}")
    note = (
        f"Column {quoted(column)} spells one value in several ways: read {', '.join(merged[:3])}"
        f"{' and so on' * (len(merged) > 3)}. If they differ, set 'case_sensitive: true'."
    )
    return Vocabulary(tuple(sorted(usual.values())), note if merged else None)


def positions(cells: Cells, names: Sequence[str], case_sensitive: bool) -> Ints:
    """`[rows]` position of each cell in `names`, or the code for missing or for unseen."""
    exact = {name: position for position, name in enumerate(names)}
    loose = {} if case_sensitive else {_meaning(name): at for name, at in exact.items()}
    found = [
        exact[text] if text in exact else loose.get(_meaning(text), UNSEEN_CATEGORY)
        for text in cells.texts.to_pylist()
    ]
    return np.asarray(cells.spread(found, MISSING_CATEGORY), np.int32)


def in_natural_order(names: Sequence[str]) -> tuple[str, ...]:
    """By value where all are numbers, so that 10 follows 9."""
    values = [_meaning(name) for name in names]
    if all(isinstance(value, Decimal) for value in values):
        return tuple(name for _, name in sorted(zip(values, names, strict=True)))
    return tuple(names)


def _meaning(text: str) -> str | Decimal:
    """1, 1.0 and 1,00 are one value. 01 is a code, and 1.10 may be a version.

    A final full stop counts for nothing: test files from UCI end each label with one.
    """
    whole, _, zeros = text.replace(",", ".").partition(".")
    digits = whole[1:] if whole[:1] in "+-" else whole
    is_whole = digits.isascii() and digits.isdecimal() and (digits == "0" or digits[0] != "0")
    return (
        Decimal(whole) if is_whole and zeros in ("", "0", "00") else folded(text).removesuffix(".")
    )
