"""How often each floor holds on new rows, and what `confidence` costs.

Each run draws a new table, and has a search pick the best epoch of the best of its networks. The
winner, a mean of three folds, then gets each operating point from the rows that picked it.
"""

import argparse
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit

from skewtune.planning.stratifying import stratified_parts
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.totals import Totals
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.round.training import run_round
from skewtune_trainables.rows import Features, Rows

FLOORS = (
    "recall_at_precision=0.6",
    "recall_at_specificity=0.95",
    "precision_at_recall=0.8",
    "precision_at_top=0.05",
)
NEW_ROWS = 30_000
CONFIGS = 8


def one_run(text, rows, seed):
    """Without and with confidence: whether it claimed the floor, whether that held, the value."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows + NEW_ROWS, 10))
    a, b, c = numbers.T[:3]
    chances = expit(2.2 * a - 1.2 * b + b * c - 4.2)
    labels = 1 * (random.random(len(chances)) < chances)
    parts = stratified_parts(labels[:rows], np.arange(rows), 3, random)
    folds = tuple(Fold(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(3))
    shared = {"hidden": [16], "epochs": 10, "batch_size": 128}
    trials = tuple(
        Trial(k, {**shared, "lr": 10 ** random.uniform(-2.3, -1), "tau": random.uniform(0, 20)}, k)
        for k in range(CONFIGS)
    )
    objective, new = Objective(text, configs=CONFIGS), np.arange(rows, len(labels))
    round_ = Round("cost_sensitive", trials, folds, new, 2, objective, True, seed, False)
    _, winner = run_round(round_, Rows(Features(numbers, np.zeros((len(labels), 0), int)), labels))
    validated = np.concatenate([labels[fold.validation] for fold in folds])
    for confidence in (None, 0.9):
        decision = replace(objective, confidence=confidence).decide(
            Rows(None, validated), winner.out_of_fold
        )
        flagged, truth = decision.predict(winner.test_scores), chances[new]
        # Each new row counts as both classes, by its true probabilities.
        hits, count = (
            np.array([each[flagged > 0].sum(), each.sum()]) for each in (truth, 1 + 0 * truth)
        )
        totals = Totals.by_threshold(hits, count)
        raised, held = (totals.rate(rate)[0, 1] for rate in objective.definition.rates)
        holds = (1 - held if objective.floor.rate == "flagged" else held) >= objective.floor.least
        yield not decision.point.shortfall, holds, raised, totals.rate("recall")[0, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, nargs="+", default=[600, 3000])
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| floor | rows | holds | recall | claimed | holds | recall |\n|---|" + "--:|" * 6)
    for text in FLOORS:
        for rows in options.rows:
            runs = np.array([list(one_run(text, rows, seed)) for seed in range(options.runs)])
            plain, sure = runs[:, 0].mean(0), runs[runs[:, 1, 0] > 0, 1]
            cells = [f"{plain[1]:.0%}", f"{plain[3]:.2f}", f"{len(sure) / len(runs):.0%}"]
            cells += (
                [f"{sure[:, 1].mean():.0%}", f"{sure[:, 3].mean():.2f}"] if len(sure) else ["", ""]
            )
            print(f"| `{text}` | {rows:,} | {' | '.join(cells)} |".replace("%", " %"), flush=True)


if __name__ == "__main__":
    main()
