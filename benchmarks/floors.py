"""How often each floor holds on new rows, and what `confidence` costs.

Each run draws a new table, and has a search pick the best epoch of the best of its configs. The
winner then gets each operating point from the rows that picked it. With a confidence, only the runs
that claimed the floor count. The bound's divisor, `CAUTION`, was chosen on other seeds.

A share of 90 runs is good to about 5 points without a confidence, and to 3 with one.
"""

import argparse
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch
from scipy.special import expit
from threadpoolctl import threadpool_limits

from skewtune.planning.splitting import make_splits
from skewtune.spec.study import Evaluation
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.totals import Totals
from skewtune_trainables.round.records import Round, Trial
from skewtune_trainables.round.training import run_round
from skewtune_trainables.rows import Features, Rows

FLOORS = (
    "recall_at_precision=0.6",
    "recall_at_specificity=0.95",
    "precision_at_recall=0.8",
    "precision_at_top=0.05",
)
NEW_ROWS = 30_000


def network(random):
    shared = {"hidden": [16], "epochs": 8, "batch_size": 256}
    return {**shared, "lr": 10 ** random.uniform(-2, -1), "tau": random.uniform(0, 20)}


def trees(random):
    return {"leaves": int(random.integers(3, 12)), "min_leaf": 20, "shrinkage": 0.2}


SEARCHES = {
    "32 networks": ("cost_sensitive", network, 32, False),
    "4 LightGBMs": ("lightgbm", trees, 4, False),
    "8 networks, by time": ("cost_sensitive", network, 8, True),
}


def searched(text, search, rows, seed):
    """The objective, the validation rows, the winner's artifacts, and the new rows' chances."""
    (method, draw, configs, by_time), random = SEARCHES[search], np.random.default_rng(seed)
    numbers = random.normal(size=(rows + NEW_ROWS, 10))
    a, b, c = numbers.T[:3]
    chances = expit(2.2 * a - 1.2 * b + b * c - 4.2)
    labels = 1 * (random.random(len(chances)) < chances)
    features, own = Features(numbers, np.zeros((len(labels), 0), int)), np.arange(rows)
    dataset = SimpleNamespace(
        features=features[own],
        labels=labels[own],
        groups=own,
        given_test=None,
        times=1.0 * own if by_time else None,
        time_is_date=False,
        gap=0,
        schema=SimpleNamespace(classes="ab"),
    )
    folds = make_splits(dataset, "none", Evaluation(), seed).inner_folds("final")
    trials = tuple(Trial(k, draw(random), k) for k in range(configs))
    objective, new = Objective(text), np.arange(rows, len(labels))
    round_ = Round(method, trials, folds, new, 2, objective, True, seed, False)
    _, winner = run_round(round_, Rows(features, labels))
    validated = Rows(None, np.concatenate([labels[fold.validation] for fold in folds]))
    return objective, validated, winner, chances[new]


def outcome(objective, validated, winner, chances, confidence):
    """Whether it claimed the floor, whether that held, and the recall."""
    decision = replace(objective, confidence=confidence).decide(validated, winner.out_of_fold)
    flagged = decision.predict(winner.test_scores) > 0
    # Each new row counts as both classes, by its true probabilities.
    hits, count = (np.array([e[flagged].sum(), e.sum()]) for e in (chances, 1 + 0 * chances))
    totals, floor = Totals.by_threshold(hits, count), objective.floor
    held = totals.rate(floor.rate)[0, 1]
    holds = (1 - held if floor.rate == "flagged" else held) >= floor.least
    return not decision.point.shortfall, holds, totals.rate("recall")[0, 1]


def line(title, runs):
    plain, sure = runs[:, 0].mean(0), runs[runs[:, 1, 0] > 0, 1]
    cells = [f"{len(runs)}", f"{plain[1]:.0%}", f"{plain[2]:.2f}", f"{len(sure) / len(runs):.0%}"]
    cells += [f"{sure[:, 1].mean():.0%}", f"{sure[:, 2].mean():.2f}"] if len(sure) else ["", ""]
    return f"| {title} | {' | '.join(cells)} |".replace("%", " %")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="of each floor, search and size")
    parser.add_argument("--rows", type=int, nargs="+", default=[1500, 6000])
    parser.add_argument("--first-seed", type=int, default=10_000)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cases = [(f, s, n) for f in FLOORS for s in SEARCHES for n in options.rows] * options.runs
    with threadpool_limits(1):
        searches = (searched(*case, seed) for seed, case in enumerate(cases, options.first_seed))
        runs = np.array([[outcome(*each, c) for c in (None, 0.9)] for each in searches], float)
    print("| | runs | holds | recall | claimed | holds | recall |\n|---|" + "--:|" * 6)
    for part in (*FLOORS, *SEARCHES, *options.rows):
        title = f"{part:,} rows" if part in options.rows else part
        print(line(title, runs[[part in case for case in cases]]))
    print(line("all", runs))


if __name__ == "__main__":
    main()
