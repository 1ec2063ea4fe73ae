"""The objectives' arguments, from a study file's values or a flag's text, to one spelling."""

import json
import math
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats

CostTerms = tuple[float | str, float | str]
"""Of a miss and of a false alarm: each a number, or the name of a column."""

LARGEST = 1e12
MOST_CLASSES_LISTED = 15
_COST_FORMS = "{miss: 20, false_alarm: 1}, cost=20:1, cost=COLUMN:1, or {TRUTH: {PREDICTION: cost}}"


def share(given: Any) -> str:
    in_percent = isinstance(given, str) and given.endswith("%")
    number = _number(given[:-1]) / 100 if in_percent else _number(given)
    if not 0 < number <= 1:
        raise ValueError(f"takes a share above 0 and at most 1, not {reprlib.repr(given)}")
    return _written(number)


def beta(given: Any) -> str:
    if not 1 / LARGEST <= (number := _number(given)) <= LARGEST:
        raise ValueError(f"takes a number above 0, not {reprlib.repr(given)}")
    return _written(number)


def costs(given: Any) -> str:
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    if isinstance(given, str) and given.count(":") == 1:
        given = dict(zip(("miss", "false_alarm"), given.split(":"), strict=True))
    if isinstance(given, Mapping) and given and all(isinstance(r, Mapping) for r in given.values()):
        matrix = {
            str(truth): {str(guess): _cost(cost, -LARGEST) for guess, cost in row.items()}
            for truth, row in given.items()
        }
        return json.dumps(matrix, sort_keys=True, ensure_ascii=False)
    if not isinstance(given, Mapping) or given.keys() != {"miss", "false_alarm"}:
        raise ValueError(f"takes {_COST_FORMS}, not {reprlib.repr(given)}")
    return ":".join(_term(given[key]) for key in ("miss", "false_alarm"))


def cost_terms(argument: str) -> CostTerms | None:
    """Of what `costs` wrote. None for a matrix."""
    if argument.startswith("{"):
        return None
    miss, false_alarm = (t if _is_name(t) else float(t) for t in argument.split(":"))
    return miss, false_alarm


def row_cost_terms(objective: str) -> CostTerms | None:
    """Those of an objective that names a column."""
    name, _, argument = objective.partition("=")
    terms = cost_terms(argument) if name == "cost" else None
    return terms if any(isinstance(term, str) for term in terms or ()) else None


def cost_matrix(given: Mapping[str, Mapping[str, float]], classes: Sequence[str]) -> Floats:
    """A right prediction costs 0 unless it is listed. Every mistake must be."""
    matrix = np.where(np.eye(len(classes), dtype=bool), 0, np.nan)
    for truth, row in given.items():
        label = find_class("objective.cost", truth, classes)
        for guess, cost in row.items():
            matrix[label, find_class("objective.cost", guess, classes)] = cost
    if len(lacking := np.argwhere(np.isnan(matrix))):
        truth, guess = (classes[label] for label in lacking[0])
        more = f", nor for {len(lacking) - 1:,} more mistakes" if len(lacking) > 1 else ""
        raise ValueError(
            f"objective.cost: there is no cost for predicting {guess!r} when the true class is "
            f"{truth!r}{more}."
        )
    return matrix


def find_class(key: str, name: str, classes: Sequence[str]) -> int:
    """By its spelling, else in any letter case, else as the same number."""
    for same in (str, lambda text: text.strip().casefold(), _number):
        if len(found := [k for k, each in enumerate(classes) if same(each) == same(name)]) == 1:
            return found[0]
    known = ", ".join(map(reprlib.repr, classes[:MOST_CLASSES_LISTED]))
    more = ", ..." if len(classes) > MOST_CLASSES_LISTED else "."
    raise ValueError(f"{key}: there is no class {reprlib.repr(name)}. Choose from: {known}{more}")


def _term(given: Any) -> str:
    if not _is_name(given):
        return _written(_cost(given, 1 / LARGEST))
    if ":" in given or given.lstrip().startswith("{"):
        raise ValueError(
            f"cannot use the column {reprlib.repr(given)}: rename it without ':' or '{{'"
        )
    return str(given.strip())


def _is_name(given: Any) -> bool:
    is_text = isinstance(given, str) and any(map(str.isalpha, given))
    return is_text and math.isnan(_number(given)) and given.strip().lower() != "nan"


def _cost(given: Any, least: float) -> float:
    if not least <= (number := _number(given)) <= LARGEST:
        wanted = "above 0" if least > 0 else f"from {-LARGEST:g}"
        raise ValueError(f"takes costs {wanted} up to {LARGEST:g}, not {reprlib.repr(given)}")
    return number


def _number(given: Any) -> float:
    """NaN for what is none."""
    with suppress(TypeError, ValueError, OverflowError):
        return math.nan if isinstance(given, bool) else float(given)
    return math.nan


def _written(number: float) -> str:
    return f"{number:.12g}"
