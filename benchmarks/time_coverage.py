"""Do the 95 % intervals of a split by time hold the long-run score, when neighbours are alike?

    python benchmarks/time_coverage.py [--runs 100] [--only WORD]

Each of two equal methods sees one noisy signal, whose strength wanders over time, as the share of
the rare class does. Its threshold is fitted on the rows before each test period. The true G-mean
is that of all runs' test rows together, and the true difference is 0. A trend is not simulated.

Intervals that hold and runs that tie should both be 95 %. With 100 runs, they are good to about 3
points. All cases take 5 minutes on one core.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from skewtune.planning.time_splitting import SCORED_SHARE, period_starts
from skewtune.results.leaderboard import compare
from skewtune.results.scores import Comparison, FoldPredictions
from skewtune.results.training_noise import Validation
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows

ROWS = 6000
WANDER = 0.6
"""The standard deviation of the signal's strength, around 1.5, and of the rare class's log odds."""


@dataclass(frozen=True)
class Case:
    name: str
    memory: float
    """The share of all time after which a correlation has fallen to 1 / e."""
    holdout: bool = False
    log_odds: float = -2.3
    times: int = ROWS
    """Distinct ones."""


CASES = (
    Case("independent rows", 0),
    Case("memory 0.5 %", 0.005),
    Case("memory 2 %", 0.02),
    Case("memory 10 %", 0.1),
    Case("memory 0.5 %, 1 % rare", 0.005, log_odds=-4.8),
    Case("12 independent months", 0, times=12),
    Case("independent rows, holdout", 0, holdout=True),
    Case("memory 0.5 %, holdout", 0.005, holdout=True),
    Case("memory 2 %, holdout", 0.02, holdout=True),
)


def wandering(case: Case, random: np.random.Generator) -> Floats:
    """`[times]` of a stationary AR(1) process."""
    kept = np.exp(-1 / (case.memory * case.times)) if case.memory else 0
    steps = random.normal(size=case.times)
    steps[1:] *= np.sqrt(1 - kept**2)
    return WANDER * lfilter([1], [1, -kept], steps)


def run_once(case: Case, seed: int) -> tuple[Comparison, Comparison]:
    """With rows as the units of resampling, and with blocks of time."""
    random, rows = np.random.default_rng([seed, *case.name.encode()]), np.arange(ROWS)
    time = rows * case.times // ROWS
    labels = 1 * (random.random(ROWS) < expit(case.log_odds + wandering(case, random)[time]))
    starts = period_starts(time, *((1, 1 / 3) if case.holdout else (3, SCORED_SHARE)))
    period = np.searchsorted(starts, time, side="right") - 1
    predictions: dict[str, list[FoldPredictions]] = {"a": [], "b": []}
    objective, searches = Objective("gmean", ("common", "rare")), {}
    for name, folds in predictions.items():
        signal = random.normal(size=ROWS) + labels * (1.5 + wandering(case, random)[time])
        for index in range(len(starts)):
            cut = np.mean([signal[(period < index) & (labels == k)].mean() for k in (0, 1)])
            test = rows[period == index]
            folds.append(FoldPredictions(0, test, np.outer(signal[test] - cut, [0, 1])))
        if case.holdout:
            inner = np.array_split(rows[period < 0][(period < 0).sum() // 2 :], 3)
            scores = np.outer(signal[np.concatenate(inner)] - cut, [0, 1])
            searches[name] = Validation.of(objective, Rows(None, labels), inner, scores, [0], True)
    return (
        compare(Rows(None, labels), predictions, objective, seed),
        compare(Rows(None, labels, times=time), predictions, objective, seed, validations=searches),
    )


def figures(runs: list[Comparison]) -> list[str]:
    """The % of G-mean intervals that hold the truth, the % of ties, and the mean width."""
    scores = [score for run in runs for score in run.scores.values()]
    confusion = np.sum([score.confusion for score in scores], axis=0)
    truth = np.sqrt((confusion.diagonal() / confusion.sum(1)).prod())
    low, high = np.transpose([score.gmean_interval for score in scores])
    ties = [difference.tie for run in runs for difference in run.differences.values()]
    covered = np.mean((low <= truth) & (truth <= high))
    return [f"{100 * covered:.0f}", f"{100 * np.mean(ties):.0f}", f"{np.mean(high - low):.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", default="", help="run the cases whose name holds this word")
    arguments = parser.parse_args()
    heads = (f"{unit}: {what}" for unit in ("rows", "blocks") for what in ("held", "ties", "width"))
    print("case", *heads, sep=" | ")
    for case in (case for case in CASES if arguments.only in case.name):
        runs = (run_once(case, seed) for seed in range(arguments.runs))
        by_rows, by_blocks = zip(*runs, strict=True)
        print(case.name, *figures(list(by_rows)), *figures(list(by_blocks)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
