"""Paired differences, pooled over data sets, and what their intervals say of a claim."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

NEGLIGIBLE = 0.005
SAME_RARE_ROWS = {
    "doc3": "doc1",
    "doc4": "doc2",
    **{f"mnist{n}": "mnist" for n in (10, 30, 40, 50)},
}


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95 % interval."""

    mean: float
    low: float
    high: float
    rest: "tuple[str, Estimate] | None" = None
    """The data set that pulls the mean furthest from 0, and the estimate without it."""

    def __sub__(self, other: Self) -> "Estimate":
        """As if the two were independent, which is wider than need be where they share rows."""
        mean = self.mean - other.mean
        below = np.hypot(self.mean - self.low, other.high - other.mean)
        above = np.hypot(self.high - self.mean, other.mean - other.low)
        return Estimate(mean, mean - below, mean + above)

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ({self.low:+.3f} to {self.high:+.3f})".replace("-", "\u2212")

    def verdict(self, claimed: int = 1) -> str:
        """Of the claim that it is a gain (1), a loss (-1), or no gain (0)."""
        least, most = (-self.high, -self.low) if claimed < 0 else (self.low, self.high)
        if least <= 0 and most >= NEGLIGIBLE:
            return "no significant difference"
        return "holds" if (least > 0) == bool(claimed) else "does not hold"


def pooled(rows: pd.DataFrame) -> Estimate:
    """The mean of the rows' differences, with Zou and Donner's recovered variances (MOVER).

    Differences that rest on the same rare rows count as fully correlated, others as independent.
    """
    source = rows["dataset"].replace(SAME_RARE_ROWS)
    below, above = (
        np.linalg.norm(reach.groupby(source).sum()) / len(rows)
        for reach in (rows["mean"] - rows["low"], rows["high"] - rows["mean"])
    )
    mean = rows["mean"].mean()
    return Estimate(mean, mean - below, mean + above)


class Differences:
    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    def __call__(
        self, study: str, metric: str = "gmean", **wanted: str | Sequence[str]
    ) -> Estimate:
        rows = self._table
        for column, values in {"study": study, "metric": metric, **wanted}.items():
            rows = rows[rows[column].isin([values] if isinstance(values, str) else values)]
        if rows.empty:
            raise LookupError(f"{study} has no difference in {metric} with {wanted}")
        whole = pooled(rows)
        if rows["dataset"].replace(SAME_RARE_ROWS).nunique() == 1:
            return whole
        strongest = (np.sign(whole.mean) * rows.groupby("dataset")["mean"].mean()).idxmax()
        return replace(whole, rest=(strongest, pooled(rows[rows["dataset"] != strongest])))
