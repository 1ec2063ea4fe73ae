"""A default study of a million rows, and `best` in five minutes, beside LightGBM on all rows."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.metrics import geometric_mean_score
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from timing import estimated_seconds, measure_study

from skewtune.store.directory import StudyDirectory

COLUMNS, RARE = 30, 0.01
STUDIES = {"default": {}, "best": {"methods": ["best"], "time_limit": "5m"}}


def clusters(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussians, which suit a network."""
    return make_classification(
        rows,
        COLUMNS,
        n_informative=10,
        n_clusters_per_class=4,
        weights=[1 - RARE],
        flip_y=0.001,
        class_sep=0.8,
        random_state=0,
    )


def rules(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Thresholds and their conjunctions under noise, which suit trees."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, COLUMNS))
    met = x[:, :12] > random.uniform(-0.5, 1, 12)
    risk = 2 * met.reshape(rows, 4, 3).all(2).sum(1) + met[:, ::2].sum(1) / 2 + np.abs(x[:, 12])
    risk += random.logistic(scale=0.5, size=rows)
    return x, (risk > np.quantile(risk, 1 - RARE)).astype(int)


def lightgbm_gmean(x: np.ndarray, y: np.ndarray, directory: StudyDirectory) -> float:
    """With its defaults and balanced class weights, on all the rows that the study did not test."""
    dataset = directory.manifest.datasets[0]
    splits, fold = directory.splits(dataset.name), dataset.folds[0].name
    train, test = splits.search_rows(fold), splits.test_rows(fold)
    model = LGBMClassifier(class_weight="balanced", random_state=0, verbose=-1)
    return geometric_mean_score(y[test], model.fit(x[train], y[train]).predict(x[test]))


def main() -> None:
    tables = {"clusters": clusters, "rules": rules}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, default="rules")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="a new one, to keep the studies")
    options = parser.parse_args()
    x, y = tables[options.table](options.rows)
    x = x.round(5)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(options.out or scratch, "table.parquet").resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(x).add_prefix("x").assign(label=y).to_parquet(path)
        for name in options.studies:
            study = {"datasets": [{"path": str(path), "target": "label"}], **STUDIES[name]}
            estimate = estimated_seconds(study, path.parent / name)
            measured = measure_study(study, path.parent / name)
            print(f"{name}: {measured}; check said {estimate:.0f} s")
            results = json.loads(measured.output)
            for method in results["datasets"][0]["methods"]:
                if test := method["test"]:
                    low, high = test["gmean_interval"]
                    print(
                        f"  {method['name']:<18}{test['gmean']:.3f} ({low:.3f} to {high:.3f})"
                        f"{method['seconds']:>7.0f} s{'' if method['difference'] else '  leader'}",
                        flush=True,
                    )
        print(f"LightGBM: {lightgbm_gmean(x, y, StudyDirectory(results['directory'])):.3f}")


if __name__ == "__main__":
    main()
