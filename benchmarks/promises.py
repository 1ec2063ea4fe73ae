"""Each study's promise beside what its export does on fresh rows from the same source.

A run draws a table, a family of models and an objective, and keeps all other defaults but a small
number of trials. scikit-learn scores the export's predictions. `tests/running/test_promises.py` is
a quick part of it.
"""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics

import skewtune
from skewtune.engine.inline import InlineEngine
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory

ROWS, BIG_ROWS, FRESH_ROWS = 8000, 60_000, 100_000
KINDS = ("plain", "correlated", "groups", "categories", "text", "only text", "time", "big", "drift")
FAMILIES = {
    **{name: [name] for name in ("cost_sensitive", "smote", "gamo", "linear", "lightgbm")},
    **{name: [name] for name in ("balanced_forest", "extra_trees", "boosted_trees", "rusboost")},
    "own estimator": [{"estimator": "sklearn.linear_model:LogisticRegression"}],
    "blend": ["linear", "lightgbm", "blend"],
}
FEWER_STEPS = {"epochs": 15, "trees": 50}


def recall(truth, flagged, _):
    return metrics.recall_score(truth, flagged)


def precision(truth, flagged, _):
    return metrics.precision_score(truth, flagged, zero_division=0)


def recalls(truth, flagged):
    return metrics.recall_score(truth, flagged, average=None)


OBJECTIVES = {
    "gmean": lambda y, flagged, _: recalls(y, flagged).prod() ** 0.5,
    "balanced_accuracy": lambda y, flagged, _: recalls(y, flagged).mean(),
    "min_recall": lambda y, flagged, _: recalls(y, flagged).min(),
    "f1": lambda y, flagged, _: metrics.f1_score(y, flagged),
    "fbeta=2": lambda y, flagged, _: metrics.fbeta_score(y, flagged, beta=2),
    "mcc": lambda y, flagged, _: metrics.matthews_corrcoef(y, flagged),
    "auc": lambda y, _, chances: metrics.roc_auc_score(y, chances),
    "average_precision": lambda y, _, chances: metrics.average_precision_score(y, chances),
    "log_loss": lambda y, _, chances: metrics.log_loss(y, chances),
    "cost=20:1": lambda y, flagged, _: np.mean(20 * (y > flagged) + (y < flagged)),
    "recall_at_precision=0.5": recall,
    "recall_at_specificity=0.95": recall,
    "precision_at_recall=0.7": precision,
    "precision_at_top=0.02": precision,
}


def table(kind, count, seed, is_fresh):
    """About 7 % of its rows are positive. Only `drift` differs between the two sides."""
    world, random = np.random.default_rng(seed), np.random.default_rng([seed, 1 + is_fresh])
    x = random.normal(size=(count, 6))
    rows, odds = pd.DataFrame(x.round(4), columns=list("abcdef")), -4.2 + 0 * x[:, 0]
    if kind == "only text":
        rows = rows[[]]
    else:
        odds += 1.6 * x[:, 0] + x[:, 1] + 0.8 * x[:, 1] * x[:, 2]
    if kind == "correlated":  # Like a balance before and after: only the difference counts.
        rows["a"], rows["b"] = rows["a"] + 10 * rows["d"], (np.exp(x[:, 1] + x[:, 4])).round(4)
    if kind == "groups":
        patient = np.arange(count) // 4
        trait = random.normal(size=(2, count))[:, patient]
        rows, odds = rows.assign(patient=patient, trait=trait[0].round(4)), odds + trait.sum(0) / 2
    if kind == "categories":
        shop = random.integers(600, size=count)
        rows["shop"], odds = [f"s{each}" for each in shop], odds + world.normal(size=600)[shop]
    if "text" in kind:
        words, effects = random.integers(200, size=(count, 6)), world.normal(size=200)
        rows["note"] = [" ".join(f"w{word}" for word in row) for row in words]
        odds += (effects - effects.mean())[words].sum(1) * (0.9 if kind == "only text" else 0.4)
    if kind in ("time", "drift"):
        rows["t"] = np.arange(count) / count + is_fresh
        odds += (kind == "drift") * rows["t"].to_numpy() * (x[:, 3] - 0.5)
    return rows.assign(y=1 * (random.random(count) < expit(odds)))


def one_run(kind, family, objective, seed, trials=3, rows=None, fresh_rows=FRESH_ROWS):
    given = table(kind, rows or (BIG_ROWS if kind == "big" else ROWS), seed, False)
    roles = {"groups": {"group": "patient"}, "time": {"time": "t"}, "drift": {"time": "t"}}
    study = {
        "datasets": [{"data": given, "target": "y", **roles.get(kind, {})}],
        "methods": FAMILIES[family],
        "params": FEWER_STEPS,
        "objective": objective,
        "trials": trials,
        "seed": seed,
    }
    with TemporaryDirectory() as folder:
        run_study(plan_study(read_study(study)), StudyDirectory(Path(folder)), InlineEngine)
        results = skewtune.load_results(folder)
        promised = results.datasets[0].method(family) if family == "blend" else None
        promised = promised or results.datasets[0].methods[0]
        model = results.model(method=promised.name, trust_code=True)
    fresh = table(kind, fresh_rows, seed, True)
    answers, truth = model.answers(model.read(fresh)), fresh["y"].to_numpy()
    flagged, chances = answers["prediction"].astype(int).to_numpy(), answers["probability_1"]
    confusion, (low, high) = np.array(promised.test.confusion), promised.test.objective_interval
    score = OBJECTIVES[objective](truth, flagged, chances)
    tested = confusion[:, 1].sum() / confusion.sum()
    said = tested if promised.flagged_share is None else promised.flagged_share
    return {
        "kind": kind,
        "family": family,
        "objective": objective,
        "seed": seed,
        "promised": promised.test.objective,
        "low": low,
        "high": high,
        "fresh": score,
        "tested": tested,
        "said": said,
        "flagged": flagged.mean(),
        "held": low <= score <= high,
        "within a quarter": abs(flagged.mean() - said) <= said / 4,
        "probability over share": chances.mean() / truth.mean(),
    }


def cases(runs, seed=0):
    """Every kind, family and objective comes equally often, in random company."""
    random = np.random.default_rng(seed)
    columns = (random.permutation(np.resize(list(a), runs)) for a in (KINDS, FAMILIES, OBJECTIVES))
    return [(*map(str, case), 1000 * seed + n) for n, case in enumerate(zip(*columns, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=126)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", type=Path, help="gets each run's line, as it ends")
    options = parser.parse_args()
    logging.getLogger("skewtune").setLevel(logging.ERROR)
    lines = []
    for case in cases(options.runs, options.seed):
        lines.append(one_run(*case))
        if options.csv:
            pd.DataFrame(lines).to_csv(options.csv, index=False)
    runs, shown = pd.DataFrame(lines), ["held", "within a quarter", "probability over share"]
    steady = runs[runs["kind"] != "drift"].assign(all="no drift")
    for key, part in (("kind", runs), ("family", steady), ("objective", steady), ("all", steady)):
        means = part.groupby(key)[shown].mean().assign(runs=part.groupby(key).size())
        print(means.round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
