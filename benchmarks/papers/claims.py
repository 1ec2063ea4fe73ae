"""The papers' claims, each judged by paired differences that are pooled over data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

NEGLIGIBLE = 0.005
STEEP_LOSSES = ("l2", "hinge", "hinge2", "hinge3")
OVERSAMPLERS = ("oversample", "smote", "borderline_smote", "adasyn")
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

    def __sub__(self, other: Self) -> "Estimate":
        """As if the two were independent, which is wider than need be where they share rows."""
        mean = self.mean - other.mean
        below = np.hypot(self.mean - self.low, other.high - other.mean)
        above = np.hypot(self.high - self.mean, other.mean - other.low)
        return Estimate(mean, mean - below, mean + above)

    def __str__(self) -> str:
        if np.isnan(self.mean):
            return ""
        return f"{self.mean:+.3f} ({self.low:+.3f} to {self.high:+.3f})".replace("-", "\u2212")

    def verdict(self, claimed: int = 1) -> str:
        """Of the claim that it is a gain (1), a loss (-1), or no gain (0)."""
        if np.isnan(self.mean):
            return "not run yet"
        least, most = (-self.high, -self.low) if claimed < 0 else (self.low, self.high)
        if least <= 0 and most >= NEGLIGIBLE:
            return "cannot be told"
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


@dataclass(frozen=True)
class Finding:
    claim: str
    where: str
    estimate: Estimate
    verdict: str


class Differences:
    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    def without(self, dataset: str) -> "Differences":
        return Differences(self._table[self._table["dataset"] != dataset])

    def __call__(
        self, study: str, metric: str = "gmean", **wanted: str | Sequence[str]
    ) -> Estimate:
        rows = self._table
        for column, values in {"study": study, "metric": metric, **wanted}.items():
            rows = rows[rows[column].isin([values] if isinstance(values, str) else values)]
        return Estimate(np.nan, np.nan, np.nan) if rows.empty else pooled(rows)


def findings(gain: Differences) -> dict[str, list[Finding]]:
    """By whose claims they are."""
    return {
        "Sadouk et al.: losses": _on_losses(gain),
        "Sadouk et al.: methods": _on_methods(gain),
        "Wang et al.": _on_false_errors(gain),
        "Our own": _our_own(gain),
    }


def _judged(claim: str, estimates: dict[str, Estimate], claimed: int = 1) -> list[Finding]:
    return [Finding(claim, where, e, e.verdict(claimed)) for where, e in estimates.items()]


def _on_losses(gain: Differences) -> list[Finding]:
    def of_costs(losses: str | Sequence[str]) -> dict[str, Estimate]:
        studies = {"tables": "sadouk_losses", "tables, lr tuned": "losses_tuned"}
        studies["MNIST"] = "sadouk_mnist"
        return {where: gain(name, against="plain", loss=losses) for where, name in studies.items()}

    sooner = gain("sadouk_losses", "epochs_saved", loss=STEEP_LOSSES)
    return [
        *_judged("Costs help `l2` and the hinges", of_costs(STEEP_LOSSES)),
        *_judged("They do not help `cross_entropy`", of_costs("cross_entropy"), claimed=0),
        *_judged("They do not help `l2_sigmoid`", of_costs("l2_sigmoid"), claimed=0),
        *_judged("`l2` and the hinges converge sooner", {"tables, share of epochs": sooner}),
    ]


def _on_methods(gain: Differences) -> list[Finding]:
    def on_tables(rivals: str | Sequence[str]) -> dict[str, Estimate]:
        studies = {"tables": "sadouk_methods", "tables, all tuned": "methods_tuned"}
        return {where: gain(name, against=rivals) for where, name in studies.items()}

    def on_mnist(rivals: str | Sequence[str], **wanted: Sequence[str]) -> Estimate:
        return gain("sadouk_mnist", against=rivals, loss="l2", **wanted)

    found = []
    for rival in ("plain", "undersample", "st1"):
        found += _judged(f"Costs beat `{rival}`", {**on_tables(rival), "MNIST": on_mnist(rival)})
    rarest = on_mnist("gamo", dataset=("mnist40", "mnist50"))
    trend = rarest - on_mnist("gamo", dataset="mnist10")
    return [
        *found,
        *_judged("They trail the oversamplers", on_tables(OVERSAMPLERS), claimed=-1),
        *_judged("They lead the oversamplers", {"MNIST": on_mnist(OVERSAMPLERS)}),
        *_judged("They beat GAMO", {**on_tables("gamo"), "`mnist40`, `mnist50`": rarest}),
        *_judged("More so as classes get rarer", {"those two less `mnist10`": trend}),
    ]


def _on_false_errors(gain: Differences) -> list[Finding]:
    def over_mse(metric: str, **wanted: str) -> dict[str, Estimate]:
        return {
            f"{kind}, {metric.upper()}": gain(f"wang_{kind}", metric, against="plain", **wanted)
            for kind in ("images", "documents")
        }

    found = []
    for method in ("mfe", "msfe"):
        estimates = over_mse("f1", method=method) | over_mse("auc", method=method)
        found += _judged(f"{method.upper()} beats MSE", estimates)
    for metric in ("f1", "auc"):
        rarest, commonest = (over_mse(metric, rare_share=share) for share in ("0.05", "0.2"))
        trends = {where: rarest[where] - commonest[where] for where in rarest}
        found += _judged("Both more so at 5 % than at 20 %", trends)
    return found


def _our_own(gain: Differences) -> list[Finding]:
    searching = {
        "tables, against the paper's lr and `l2`": gain("tau_searched", against="fixed"),
        "tables, against lr and loss searched": gain("tau_searched", against="fixed_tau"),
    }
    gamo = {"Fashion-MNIST": gain("gamo_benchmark", against="plain")}
    return [
        *_judged("Searching tau, lr and loss beats a tau of 2", searching),
        *_judged("Our GAMO beats `plain`", gamo),
    ]
