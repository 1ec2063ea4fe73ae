"""`--methods best` beside AutoGluon and three untuned classifiers, on the suite's tables.

Each learns from a table's training file, and is scored on its test file. For G-mean, the peers'
probabilities are divided by the classes' training shares. Scores are kept in the folder, so a
run goes on where it was stopped.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from imblearn.metrics import geometric_mean_score
from sklearn.metrics import average_precision_score, log_loss

import skewtune

SUITE = Path(os.environ["SKEWTUNE_DATA"], "suite")
METRICS = {"gmean": ("G-mean", 1), "ap": ("average precision", 1), "log_loss": ("log loss", -1)}
PLAIN = ("LightGBM", "logistic", "forest")
LARGEST = 4
TIE = 0.005
"""In G-mean and average precision. In log loss it is this share of the value."""


def files(table):
    return SUITE / f"{table}.train.parquet", SUITE / f"{table}.test.parquet"


def read(path):
    table = pd.read_parquet(path)
    return table.drop(columns="label"), table["label"].astype(str)


def best(table, seconds, folder):
    """The command as the README types it, timed whole. Its export then meets the test file."""
    (train, test), command = files(table), [sys.executable, "-m", "skewtune"]
    options = ["--target", "label", "--methods", "best", "--time-limit", f"{seconds}s"]
    started = time.monotonic()
    subprocess.run([*command, "run", train, *options], cwd=folder, check=True, capture_output=True)
    took, (study,) = time.monotonic() - started, (folder / "studies").iterdir()
    results, rows = skewtune.load_results(study), read(test)[0]
    model, (dataset,) = results.model(), results.datasets
    chances = pd.DataFrame(model.predict_proba(rows), columns=model.classes)
    trials = {method.name: method.trials for method in dataset.methods}
    facts = {
        "promised": dataset.selected.test["gmean"],
        "untried": sum(not count for count in trials.values()),
        "note": f"{dataset.methods[0].best_params} of {trials}",
    }
    return chances, model.predict(rows).astype(str), took, facts


def autogluon(table, seconds, folder, python, preset):
    started, peer = time.monotonic(), Path(__file__).with_name("autogluon_peer.py")
    unlimited = {k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "PYTHONPATH")}
    command = [python, peer, *files(table), str(seconds), folder, preset]
    done = subprocess.run(command, check=True, capture_output=True, text=True, env=unlimited)
    chances, took = pd.read_csv(folder / "probabilities.csv"), time.monotonic() - started
    return chances, None, took, {"note": done.stdout.strip()}


def plain(table, name):
    """With the library's defaults."""
    from imblearn.ensemble import BalancedRandomForestClassifier
    from lightgbm import LGBMClassifier
    from sklearn.compose import make_column_selector as columns
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    started, (train, test) = time.monotonic(), map(read, files(table))
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), columns(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), columns(dtype_exclude="number")),
    )
    classifiers = {
        "LightGBM": LGBMClassifier(verbosity=-1),
        "logistic": LogisticRegression(max_iter=500),
        "forest": BalancedRandomForestClassifier(random_state=0),
    }
    model = make_pipeline(encoder, classifiers[name]).fit(*train)
    predicted = model.predict(test[0]) if name == "forest" else None  # It is balanced already.
    chances = pd.DataFrame(model.predict_proba(test[0]), columns=model.classes_)
    return chances, predicted, time.monotonic() - started, {}


def scored(table, chances, predicted, seconds, facts):
    shares, labels = read(files(table)[0])[1].value_counts(normalize=True), read(files(table)[1])[1]
    chances = chances[sorted(shares.index)]
    if predicted is None:
        predicted = (chances / shares).idxmax(axis=1)
    focus = [shares.idxmin()] if len(shares) == 2 else shares.index
    return {
        "gmean": geometric_mean_score(labels, predicted),
        "ap": np.mean([average_precision_score(labels == name, chances[name]) for name in focus]),
        "log_loss": log_loss(labels, chances.div(chances.sum(axis=1), axis=0)),
        "seconds": seconds,
        **facts,
    }


def print_tables(frame):
    names = list(dict.fromkeys(frame["entrant"]))
    for metric, (title, sign) in METRICS.items():
        values = frame.pivot(index="table", columns="entrant", values=metric)[names]
        print(f"\n| {title} | {' | '.join(names)} |\n|---|" + "--:|" * len(names))
        for table, row in [*values.iterrows(), ("mean", values.mean())]:
            print(f"| {table} | {' | '.join(f'{value:.3f}' for value in row)} |")
        lead = sign * values.rsub(values[names[0]], axis=0) / (values if sign < 0 else 1)
        counts = [(lead > TIE).sum(), (lead.abs() <= TIE).sum(), (lead < -TIE).sum()]
        cells = [", ".join(str(count[name]) for count in counts) for name in names[1:]]
        print(f"| wins, ties, losses of the first | | {' | '.join(cells)} |")
    print(frame.groupby("entrant")["seconds"].agg(["mean", "max"]).round(1))
    facts = frame.reindex(columns=["entrant", "promised", "gmean", "untried"])
    print(facts.groupby("entrant").mean().dropna().round(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--autogluon", metavar="PYTHON", help="of an environment that has it")
    parser.add_argument("--seconds", type=int, nargs="*", default=[60, 15], help="for best")
    parser.add_argument("--long", action="store_true", help="five minutes, on the largest tables")
    options = parser.parse_args()
    tables = sorted(path.name.split(".")[0] for path in SUITE.glob("*.train.parquet"))
    limit, preset = (300, "best_quality") if options.long else (60, "medium_quality")
    if options.long:
        tables = sorted(tables, key=lambda table: len(read(files(table)[0])[1]))[-LARGEST:]
        options.seconds = [limit, 60]
    entrants = {f"best, {s} s": lambda t, f, s=s: best(t, s, f) for s in options.seconds}
    if options.autogluon:
        peer = partial(autogluon, python=options.autogluon, preset=preset)
        entrants[f"AutoGluon, {limit} s"] = lambda t, f: peer(t, limit, f)
    entrants |= {name: lambda t, _, n=name: plain(t, n) for name in PLAIN}
    options.folder.mkdir(exist_ok=True)
    rows = []
    for name, entrant in entrants.items():
        for table in tables:
            if not (kept := options.folder / f"{name}, {table}.json").exists():
                with TemporaryDirectory() as scratch:
                    kept.write_text(json.dumps(scored(table, *entrant(table, Path(scratch)))))
            rows.append({"entrant": name, "table": table, **json.loads(kept.read_text())})
    print_tables(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
