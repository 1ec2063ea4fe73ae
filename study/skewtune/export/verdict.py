"""Whether scores on later rows keep to an export's promise.

Both scores are noisy, so their intervals are combined (Zou and Donner, 2008). Shares are compared
on the arcsine scale, where 0.99 against 0.98 counts for more than 0.51 against 0.50.
"""

from collections.abc import Iterator, Sequence
from math import hypot
from statistics import NormalDist
from typing import Literal

import numpy as np
from pydantic import BaseModel

from skewtune.export.drift import angle
from skewtune.export.promise import Promise
from skewtune.results.scores import HeldFloor, HeldOutScore, Interval
from skewtune.results.wording import ScoreFormat, listing
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.thresholds import RATE_TITLES
from skewtune_trainables.own_code import is_code

Outcome = Literal["holds", "broken", "unclear"]
Figure = tuple[float, Interval]

TRIFLE = 0.05
"""A smaller fall breaks nothing: 0.80 to 0.78, or 5 % more cost."""
TOLERANCE = 0.2
"""It holds only if the rows rule out a larger fall below the promised interval."""


class Check(BaseModel, frozen=True):
    name: str
    value: float
    interval: Interval
    promised: float
    promised_interval: Interval
    promise: Outcome
    cause: str = ""
    """Why it is unclear, where that is not for lack of rows."""


def checks_of(test: HeldOutScore, promise: Promise, goal: Objective) -> tuple[Check, ...]:
    """Of the objective and its floor. Where a class is absent, of the others' recall."""
    expected = promise.test
    if not all(test.rows.values()):
        return tuple(_of_recalls(test, expected)) if expected else ()
    found = []
    if expected:
        promised = promised_objective(expected, goal, promise)
        is_share = not (goal.definition.is_loss or is_code(goal.text))
        new = test.objective, test.objective_interval
        found.append(_check(goal.title, new, promised, goal.sign, is_share))
    if test.floor:
        found.append(_of_floor(test.floor, expected.floor if expected else None))
    return tuple(found)


def outcome_of(checks: Sequence[Check]) -> Outcome:
    outcomes = {check.promise for check in checks}
    return "broken" if "broken" in outcomes else "holds" if outcomes == {"holds"} else "unclear"


def verdict(checks: Sequence[Check], goal: Objective, absent: Sequence[str]) -> str:
    outcome = outcome_of(checks)
    deciding = [check for check in checks if check.promise == outcome]
    number = ScoreFormat.of(goal.text, [check.promised for check in checks])
    figures = " ".join(
        f"The {check.name} is {show(check.value)} ({show.span(check.interval)}), and "
        f"{show(check.promised)} was promised."
        for check in deciding
        for show in [number if check.name == goal.title else ScoreFormat()]
    )
    if outcome != "unclear":
        return f"The promise {'holds' if outcome == 'holds' else 'is broken'}. {figures}"
    if absent:
        names = listing([repr(name) for name in absent], "or")
        return f"It is unclear whether the promise holds: no row is of class {names}."
    if not checks:
        return "The export states no score, so there is no promise to check."
    causes = dict.fromkeys(
        check.cause or "More labelled rows are needed to tell." for check in deciding
    )
    return " ".join(["It is unclear whether the promise holds.", figures, *causes])


def ranking_warning(test: HeldOutScore, expected: HeldOutScore | None) -> list[str]:
    """A change in the classes' shares can hide from the objective that the model ranks worse."""
    if not (expected and all(test.rows.values())):
        return []
    check = _check("AUC", (test.auc, test.auc_interval), (expected.auc, expected.auc_interval))
    fall = (
        f"The AUC fell from {expected.auc:.3f} to {test.auc:.3f}. A new threshold will not fix "
        "that, so train the model again."
    )
    return [fall] if check.promise == "broken" else []


def promised_objective(expected: HeldOutScore, goal: Objective, promise: Promise) -> Figure:
    """The test score, corrected if the model was picked on those rows."""
    if goal.text != promise.objective:
        return expected.gmean, expected.gmean_interval
    luck = 0 if promise.corrected is None else expected.objective - promise.corrected
    low, high = expected.objective_interval
    return expected.objective - luck, (low - luck, high - luck)


def _of_floor(new: HeldFloor, tested: HeldFloor | None) -> Check:
    """A threshold is placed on noisy rows too, so one just short of its floor is as promised."""
    name, sign = RATE_TITLES[new.rate], -1 if new.rate == "flagged" else 1
    figure, limit = (new.value, new.interval), new.limit
    strict = _check(name, figure, (limit, (limit, limit)), sign)
    if tested is None:
        far = sign * (angle(np.array(limit)) - angle(np.array(new.interval))) > TOLERANCE
        unclear = {"promise": "unclear", "cause": "The export has no test score to compare with."}
        return strict if far.all() else strict.model_copy(update=unclear)
    worse = min if sign > 0 else max
    value, low, high = (worse(each, limit) for each in (tested.value, *tested.interval))
    check = _check(name, figure, (value, (low, high)), sign)
    if tested.broken:
        return check
    stated: dict[str, object] = {"promised": limit, "promised_interval": (low, high)}
    if strict.promise == "broken" and check.promise != "broken":
        cause = "That misses the limit, but is within the uncertainty of the export's own test."
        stated |= {"promise": "unclear", "cause": cause}
    return check.model_copy(update=stated)


def _of_recalls(test: HeldOutScore, expected: HeldOutScore) -> Iterator[Check]:
    present = [name for name, rows in test.rows.items() if rows and expected.rows[name]]
    for name in present:
        figures = ((each.recall[name], each.recall_interval[name]) for each in (test, expected))
        check = _check(f"recall of {name!r}", next(figures), next(figures), claims=len(present))
        yield (
            check if check.promise == "broken" else check.model_copy(update={"promise": "unclear"})
        )


def _check(
    name: str, new: Figure, promised: Figure, sign: int = 1, is_share: bool = True, claims: int = 1
) -> Check:
    figures = np.array([[value, *interval] for value, interval in (new, promised)])
    unit = max(abs(promised[0]), np.ptp(promised[1])) or 1
    scaled = sign * (angle(figures) if is_share else figures / unit)
    (worst, value, best), (least, expected, _) = np.sort(scaled)
    widening = NormalDist().inv_cdf(0.025 / claims) / NormalDist().inv_cdf(0.025)
    outcome: Outcome = "holds" if worst >= least - TOLERANCE else "unclear"
    if expected - value > max(TRIFLE, widening * hypot(best - value, expected - least)):
        outcome = "broken"
    return Check(
        name=name,
        value=new[0],
        interval=new[1],
        promised=promised[0],
        promised_interval=promised[1],
        promise=outcome,
    )
