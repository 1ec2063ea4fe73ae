"""Learns the configs that a search tries first, and writes `skewtune_spaces/portfolios.json`.

Each member of `best` tries the same random configs on the training rows of the suite's tables.
Configs are then picked one by one, each time the one that most lowers the mean regret in
calibrated log loss, with a small charge for its time.
"""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.proposals import Proposer
from skewtune_spaces import PORTFOLIOS, Choices, Range
from skewtune_trainables.methods import find_method
from skewtune_trainables.round.records import Round, Trial
from skewtune_trainables.round.training import run_round

CANDIDATES = {"linear": 12, "lightgbm": 14, "balanced_forest": 5, "cost_sensitive": 12}
PICKED = 4
MOST_ROWS = 4000
MOST_COLUMNS = 150
MOST_SECONDS = 3
CHARGE_PER_DOUBLING = 0.002


def tried_on(path):
    """By member: each config's searched params, its log loss and its seconds."""
    table = pd.read_parquet(path).iloc[:, ::-1]
    common = table.label.map(table.label.value_counts()) > 100
    keep = np.random.default_rng(0).random(len(table)) < MOST_ROWS / len(table)
    table = table.loc[keep | ~common, list({*table.columns[:MOST_COLUMNS], "label"})]
    study = {
        "datasets": [{"data": table.sort_index(axis=1), "target": "label"}],
        "methods": "best",
        "evaluation": {"test": "none", "inner_folds": 3},
    }
    plan = plan_study(read_study(study))
    dataset, data, splits = plan.manifest.datasets[0], plan.datasets["data"], plan.splits["data"]
    outcomes = {}
    for method in (method for method in dataset.methods if not method.is_blend):
        settings, domains = find_method(method.method).settings, method.space.domains()
        proposer = Proposer(method.space, settings, splits.class_counts("final"), "random")
        configs = proposer.propose([], CANDIDATES[method.method], seed=0)
        trials = [Trial(number, params, seed=0) for number, params in enumerate(configs)]
        objective, folds = plan.manifest.objective(dataset), splits.inner_folds("final")
        classes = len(objective.classes)
        round_ = Round(method.method, (), folds, np.arange(0), classes, objective, False, 0, False)
        searched = [key for key in domains if isinstance(domains[key], Choices | Range)]
        outcomes[method.name] = []
        # Networks train as one pack, and cost the same.
        for group in [trials] if method.has_network else [[trial] for trial in trials]:
            timed = replace(round_, trials=tuple(group), seconds=MOST_SECONDS * len(group))
            record, _ = run_round(timed, data.rows)
            outcomes[method.name] += [
                ({key: t.params[key] for key in searched}, -(t.standing or -9), record.seconds)
                for t in record.trials
            ]
    return outcomes


def portfolio(by_table):
    losses, seconds = (np.array([[t[k] for t in tried] for tried in by_table]) for k in (1, 2))
    regret = np.log(losses / losses.min(1, keepdims=True)).clip(max=0.1)
    charge = CHARGE_PER_DOUBLING * np.log2(seconds).mean(0)
    picked, so_far = [], np.full((len(regret), 1), np.inf)
    for _ in range(PICKED):
        means = np.minimum(regret, so_far).mean(0)
        picked.append(min(set(range(len(means))) - set(picked), key=lambda k: means[k] + charge[k]))
        so_far = np.minimum(so_far, regret[:, picked[-1:]])
        print(f"  regret {so_far.mean():.4f} with {by_table[0][picked[-1]][0]}")
    print(f"  a random config has {regret.mean():.4f}")
    return [by_table[0][number][0] for number in picked]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder that keeps each table's outcomes")
    cache = parser.parse_args().cache
    cache.mkdir(exist_ok=True)
    torch.set_num_threads(1)
    tables = []
    for path in sorted(Path(os.environ["SKEWTUNE_DATA"], "suite").glob("*.train.parquet")):
        if not (kept := cache / f"{path.stem}.json").exists():
            kept.write_text(json.dumps(tried_on(path)))
        tables.append(json.loads(kept.read_text()))
    learnt = {}
    for name in tables[0]:
        print(name)
        learnt[name] = portfolio([table[name] for table in tables])
    PORTFOLIOS.write_text(json.dumps(learnt, indent=1) + "\n")


if __name__ == "__main__":
    main()
