"""Counts the terms of text columns. Stored models depend on these rules, so they are our own."""

from __future__ import annotations

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import Cells
from skewtune.data.wording import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CHARACTERS_OF_A_WORD = 2
"""Roughly, in a script with no spaces."""

_WORD = re.compile(r"\b\w\w+\b")
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf"  # Tai, Balinese, Javanese
    "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana, Bopomofo
    "\u3400-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff"  # Han, Yi
)
_JOINERS = re.compile("[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def split_terms(text: str, by_script: bool) -> list[str]:
    """Words in lower case. Of a script with no spaces, characters and pairs of neighbours."""
    if not by_script or text.isascii():
        return _WORD.findall(text.lower())
    word, character, run = _patterns()
    text = unicodedata.normalize("NFC", _JOINERS.sub("", text).lower())
    terms = word.findall(text)
    for characters in map(character.findall, run.findall(text)):
        terms += [*characters, *map("".join, pairwise(characters))]
    return terms


def count_words(text: str, by_script: bool) -> float:
    """At its start. It tells a text from a name or a code."""
    spaced, characters = text, 0
    if by_script and not text.isascii():
        spaced, characters = _patterns()[1].subn("", text[:200])
    words = sum(any(map(str.isalpha, word)) for word in spaced.split(None, 20)[:20])
    return words + min(characters / CHARACTERS_OF_A_WORD, 20)


@cache
def _patterns() -> tuple[re.Pattern[str], ...]:
    """A word, a character of a script with no spaces, and a run of those. `\\w` lacks marks."""
    points = map(chr, range(0x20000))
    marks = "".join(point for point in points if unicodedata.category(point) in ("Mn", "Mc"))
    letter, mark = rf"[^\W{_UNSPACED}]", rf"(?:(?=[^\x00-\xff])[{marks}])"
    character = rf"(?=\w)[{_UNSPACED}]{mark}*"
    return tuple(map(re.compile, (f"{letter}(?:{letter}|{mark})+", character, f"(?:{character})+")))


def learn_terms(columns: Mapping[str, Cells], by_script: bool) -> tuple[tuple[str, ...], csr_array]:
    """Leaves out the words of a single row, which no set of training rows would keep."""
    known: dict[str, int] = {}
    counts = _count(columns, known, by_script, grow=True)
    rows_with = np.bincount(counts.indices, minlength=len(known))
    terms = sorted(term for term, position in known.items() if rows_with[position] > 1)
    if not terms:
        raise InputError(
            f"no word of {listed(columns)} appears in more than one row, so there is nothing to "
            "learn from it as text. List it under 'drop', or give it another type under 'types'."
        )
    return tuple(terms), counts[:, [known[term] for term in terms]].sorted_indices()


def count_terms(columns: Mapping[str, Cells], terms: Sequence[str], by_script: bool) -> csr_array:
    """`[rows, terms]` float32."""
    known = {term: position for position, term in enumerate(terms)}
    return _count(columns, known, by_script, grow=False).sorted_indices()


def _count(
    columns: Mapping[str, Cells], known: dict[str, int], by_script: bool, grow: bool
) -> csr_array:
    from scipy.sparse import csr_array

    positions, counts, starts = array("i"), array("f"), array("i", [0])
    prefixes = [f"{name}:" if len(columns) > 1 else "" for name in columns]
    texts = [(cells.texts.to_pylist(), cells.codes) for cells in columns.values()]
    for row in range(len(texts[0][1])):
        for prefix, (spelled, codes) in zip(prefixes, texts, strict=True):
            words = split_terms(spelled[codes[row]], by_script) if codes[row] >= 0 else ()
            for word, count in Counter(words).items():
                term = prefix + word
                position = known.setdefault(term, len(known)) if grow else known.get(term)
                if position is not None:
                    positions.append(position)
                    counts.append(count)
        starts.append(len(positions))
        if len(known) > limits.MOST_TERMS:
            raise InputError(
                f"{listed(columns)} has more than the limit of {limits.MOST_TERMS:,} distinct "
                "words. Use a sample of the rows."
            )
    arrays = np.array(counts), np.array(positions), np.array(starts)
    return csr_array(arrays, shape=(len(starts) - 1, len(known)))
