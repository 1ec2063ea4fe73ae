"""Numbers as people write them."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.data.wording import quoted
from skewtune.errors import InputError
from skewtune_trainables.arrays import Floats

Mark = Literal[".", ","]

SAMPLED_VALUES = 500
_SPACES = " \u00a0\u202f"
_MINUS = "\u2212"
_UNITS = f"[{_SPACES}]?[$€£¥%]|[$€£¥][{_SPACES}]?"
_GROUPING = f"{_SPACES}'\u2019"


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
    return any(matches(text) for matches in _MATCHERS.values())


def parse_numbers(texts: pa.Array, mark: Mark) -> Floats:
    """`[texts]` float64, NaN for what is no number."""
    if mark == ".":
        try:
            return np.array(pc.cast(texts, pa.float64()))
        except pa.ArrowInvalid:
            pass
    texts = pc.if_else(pc.match_substring_regex(texts, _PATTERNS[mark]), texts, "nan")
    plain = pc.replace_substring_regex(texts, f"[({_MINUS}]", "-")
    plain = pc.replace_substring_regex(plain, f"[^-+0-9eEna{mark}]", "")
    plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), "^(.+)-$", r"-\1")
    # As an exponent, so that 7% is the very float that 0.07 is.
    percent = pc.match_substring_regex(texts, "^[^eE]*%[^eE]*$")
    plain = pc.if_else(percent, pc.replace_substring_regex(plain, "^(.+)$", r"\1e-2"), plain)
    return np.array(pc.cast(plain, pa.float64()))


def decimal_marks(
    columns: Mapping[str, pa.Array], stated: Mark | None, separator: str | None
) -> dict[str, Mark]:
    """Each column's mark. One that fits both, as 1,234 does, follows the file's other columns."""
    shown: dict[str, tuple[Mark, str]] = {}
    doubtful: dict[str, str] = {}
    for name, texts in columns.items():
        marked = texts.filter(pc.match_substring_regex(texts, "[.,]"))
        fitting: dict[tuple[Mark, ...], list[str]] = {}
        for text in marked[:: len(marked) // SAMPLED_VALUES + 1].to_pylist():
            fits = tuple(mark for mark, matches in _MATCHERS.items() if matches(text))
            fitting.setdefault(fits, []).append(text)
        if len(fitting.pop((), ())) > sum(map(len, fitting.values())):
            continue
        either = fitting.pop((".", ","), None)
        if fitting:
            (mark,), examples = max(fitting.items(), key=lambda item: len(item[1]))
            shown[name] = mark, examples[0]
        elif either:
            doubtful[name] = either[0]

    if stated:
        if problems := [
            f"decimal: it is '{stated}', but column {quoted(name)} has {quoted(example)}."
            for name, (mark, example) in shown.items()
            if mark != stated
        ]:
            raise InputError(*problems[:5])
        return dict.fromkeys(columns, stated)
    marks: dict[str, Mark] = dict.fromkeys(columns, ".")
    marks |= {name: mark for name, (mark, _) in shown.items()}
    seen = {mark for mark, _ in shown.values()}
    for name, example in doubtful.items():
        if "." in example and (separator is None or (separator != ";" and not seen)):
            continue
        if len(seen) != 1:
            raise InputError(
                f"column {quoted(name)} has {quoted(example)}, whose mark may be a decimal mark "
                "or group thousands. Set 'decimal' to '.' or ','."
            )
        (marks[name],) = seen
    return marks
