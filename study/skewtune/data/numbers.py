"""Numbers as people write them."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data.cells import TRUTHS, are_placeholders, ascii_digits
from skewtune.data.schema import Column, Mark
from skewtune.data.wording import quoted
from skewtune_trainables.arrays import Bools, Floats, Ints

SAMPLED_VALUES = 500
PROBED_TEXTS = 100
"""A cast is first tried on so many, since it is slow to fail: it words an error for each."""
_SPACES = " \u00a0\u202f"
_MINUS = "\u2212"
_UNITS = f"[{_SPACES}]?[$€£¥%]|[$€£¥][{_SPACES}]?"
_GROUPING = f"{_SPACES}'\u2019"
_TIME = r"\d+:[0-5]\d:[0-5]\d(?:\.\d{1,9})?"
_DURATION = (
    rf"^-?(?:\d+ days?,? \+?{_TIME}|{_TIME}"
    r"|\d+(?:\.\d+)? (?:days?|hours?|minutes?|min|(?:milli|micro|nano)?seconds?|sec)"
    r"|P(?:-?\d+D(?:T(?:\d+(?:\.\d+)?[HMS])+)?|T(?:\d+(?:\.\d+)?[HMS])+))$"
).replace(" ", f"[{_SPACES}]+")
MOST_DURATIONS = 0.8


def _pattern(mark: str, other: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+"
    digits = f"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    sign, unit = f"[-+{_MINUS}]", f"(?:{_UNITS})?"
    signed = f"(?:{sign}?{unit}|{unit}{sign}){digits}{unit}"
    as_in_accounts = f"[(]{unit}{digits}{unit}[)]|{digits}-"
    return f"^(?:{signed}|{as_in_accounts})$"


_PATTERNS: dict[Mark, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in _PATTERNS.items()}


def is_number(text: str) -> bool:
    return any(matches(ascii_digits(text)) for matches in _MATCHERS.values())


def fitting_marks(text: str) -> list[Mark]:
    """The decimal marks with which it is a number."""
    return [mark for mark, matches in _MATCHERS.items() if matches(text)]


def marks_that_fit(texts: pa.Array) -> list[Bools]:
    """For the point and for the comma, `[texts]` whether each is a number with that mark."""
    return [np.array(pc.match_substring_regex(texts, each), bool) for each in _PATTERNS.values()]


def parse_numbers(texts: pa.Array, mark: Mark) -> Floats:
    """`[texts]` float64, NaN for what is no number."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            pc.cast(texts[:PROBED_TEXTS], pa.float64())
            return np.array(pc.cast(texts, pa.float64()))
    values = np.full(len(texts), np.nan)
    is_bare = np.array(pc.match_substring_regex(texts, f"^-?[0-9]+(?:[{mark}][0-9]+)?$"), bool)
    values[is_bare] = pc.cast(pc.replace_substring(texts.filter(is_bare), ",", "."), pa.float64())
    is_other = np.array(pc.match_substring_regex(texts, _PATTERNS[mark]), bool) & ~is_bare
    if is_other.any():
        values[is_other] = _parse_formatted(texts.filter(is_other), mark)
    return values


def parse_truths(texts: pa.Array) -> Floats:
    """`[texts]` 1 for true, 0 for false, and NaN for anything else."""
    found = pc.index_in(pc.utf8_lower(texts), pa.array(list(TRUTHS), texts.type))
    return np.array(found.cast(pa.float64()))


def are_durations(texts: pa.Array, counts: Ints) -> bool:
    step = len(texts) // SAMPLED_VALUES + 1
    texts, counts = texts[::step], counts[::step]
    is_gap = are_placeholders(texts) | np.array(pc.equal(texts, "NaT"))
    fitting = counts[np.array(pc.match_substring_regex(texts, _DURATION))]
    return bool(fitting.sum() > MOST_DURATIONS * counts[~is_gap].sum())


def parse_durations(texts: pa.Array) -> Floats:
    """`[texts]` seconds, NaN for what is no duration. pandas would take a bare number too."""
    spaced = pc.replace_substring_regex(texts, f"[{_SPACES}]+", " ")
    fitting = pc.if_else(pc.match_substring_regex(texts, _DURATION), spaced, None)
    return np.array(pd.to_timedelta(fitting.to_pylist(), errors="coerce").total_seconds())


def _parse_formatted(texts: pa.Array, mark: Mark) -> Floats:
    plain = pc.replace_substring_regex(texts, f"[({_MINUS}]", "-")
    plain = pc.replace_substring_regex(plain, f"[^-+0-9eE{mark}]", "")
    plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), "^(.+)-$", r"-\1")
    # As an exponent, so that 7% is the very float that 0.07 is.
    percent = pc.match_substring_regex(texts, "^[^eE]*%[^eE]*$")
    plain = pc.if_else(percent, pc.replace_substring_regex(plain, "^(.+)$", r"\1e-2"), plain)
    return np.array(pc.cast(plain, pa.float64()))


def decimal_marks(
    columns: Mapping[str, pa.Array],
    stated: Mark | None,
    separator: str | None,
    trained: Mapping[str, Column],
    notes: list[str],
) -> dict[str, Mark]:
    """The mark of each column that has one.

    Where 1,234 fits both, its mark means what it meant in the `trained` column. If it did not
    stand there, the column's other cells decide, then the other columns, then the training file.
    """
    votes = {name: _votes(texts) for name, texts in columns.items()}
    shown = {
        name: max(sure, key=lambda mark: len(votes[name][mark]))
        for name in columns
        if (sure := [mark for mark in votes[name] if mark])
    }
    examples = {n: f"column {quoted(n)} has {quoted(votes[n][m][0])}" for n, m in shown.items()}
    if stated:
        if wrong := [examples[name] for name, mark in shown.items() if mark != stated]:
            raise InputError(
                *(
                    f"decimal: it is set to '{stated}', but {cell}. Correct or remove it."
                    for cell in wrong[:5]
                )
            )
        return dict.fromkeys(columns, stated)

    marks, seen = dict(shown), set(shown.values())
    changed = [n for n, mark in shown.items() if n in trained and trained[n].decimal != mark]
    for name in columns:
        if not (doubtful := votes[name].get(None)):
            continue
        column = trained.get(name) or Column(name=name, type="number")
        settled = [text for text in doubtful if any(mark in text for mark in column.marks)]
        if settled and column.decimal:
            marks[name] = column.decimal
            if others := [other for other in changed if shown[other] != column.decimal]:
                doubt = (
                    f"The model reads {quoted(settled[0])} in column {quoted(name)} with the "
                    f"decimal mark '{column.decimal}', but {examples[others[0]]}. Set 'decimal' "
                    "to the mark that this file has."
                )
                if name in others and len(votes[name][shown[name]]) > len(settled):
                    raise InputError(doubt[0].lower() + doubt[1:])
                notes.append(doubt)
        elif name in shown:
            continue
        elif column.decimal and not seen:
            marks[name] = column.decimal
        elif "." in doubtful[0] and (separator is None or (separator != ";" and not seen)):
            marks[name] = "."
        elif len(seen) == 1:
            (marks[name],) = seen
        else:
            raise InputError(
                f"column {quoted(name)} has {quoted(doubtful[0])}, in which the mark may be a "
                "decimal mark or a thousands separator. Set 'decimal' to '.' or ','."
            )
    return marks


def _votes(texts: pa.Array) -> dict[Mark | None, list[str]]:
    """A sample of the numbers with a mark, by the decimal mark that fits: None where both do."""
    if len(texts) >= SAMPLED_VALUES:
        marked = texts.filter(pc.match_substring_regex(texts, "[.,]"))
        texts = marked[:: len(marked) // SAMPLED_VALUES + 1]
    sample = [text for text in texts.to_pylist() if "." in text or "," in text]
    votes: dict[Mark | None, list[str]] = {}
    for text in sample:
        if fits := fitting_marks(text):
            votes.setdefault(fits[0] if len(fits) == 1 else None, []).append(text)
    return votes if 2 * sum(map(len, votes.values())) >= len(sample) else {}
