"""Test G-mean of `cost_sensitive` with default settings, beside its peers on the same splits.

By default on the first paper's eight tables. The studies stay in --out, so a second call resumes.
`--flaml ENV/bin/python` adds FLAML, from an environment that has `flaml[automl]`.

The default space was chosen on those eight. It has the encodings `cuts` and `kernel` because they
add about 0.008 there. These added nothing, and are left out: searching weight decay, dropout, input
noise, a refit on all rows, averaging the best few configs, and a smoother objective than G-mean.
"""

import argparse
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.metrics import geometric_mean_score
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import measure_study

from skewtune.data import load_dataset
from skewtune.engine.cores import usable_cores
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory

TABLES = ("ionosphere", "pid", "wdbc", "spectf", "yeast8", "car", "satimage", "thyroid")
PEERS = {
    "logistic": lambda: LogisticRegression(class_weight="balanced", max_iter=1000),
    "svm": lambda: SVC(class_weight="balanced"),
    "forest": lambda: BalancedRandomForestClassifier(random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(class_weight="balanced", random_state=0),
}
MOST_SVM_ROWS = 20_000


class Task:
    """One data set of a finished study, with categories one-hot, and that study's splits."""

    def __init__(self, directory: StudyDirectory, name: str) -> None:
        plan, splits = directory.manifest.dataset(name), directory.splits(name)
        features = load_dataset(DatasetSpec(**plan.source)).features
        one_hot = [pd.get_dummies(column) for column in features.categories.T]
        self.x, self.y = np.hstack([features.numbers, *one_hot], dtype=float), splits.labels
        self.searches = len(plan.folds)
        self.folds = [
            (splits.search_rows(fold.name), splits.test_rows(fold.name))
            for fold in plan.folds
            if fold.repeat is not None
        ]

    def gmean(self, predictions: list[np.ndarray]) -> float:
        truth = np.concatenate([self.y[test] for _, test in self.folds])
        return geometric_mean_score(truth, np.concatenate(predictions))

    def peer(self, name: str) -> float:
        if name == "svm" and len(self.y) > MOST_SVM_ROWS:
            return np.nan
        model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), PEERS[name]())
        return self.gmean(
            [model.fit(self.x[fit], self.y[fit]).predict(self.x[test]) for fit, test in self.folds]
        )

    def flaml(self, python: Path, core_seconds: float, folder: Path) -> float:
        """Each fold gets what one search of ours had, overheads included."""
        folder.mkdir(exist_ok=True)
        script = Path(__file__).with_name("flaml_peer.py")

        def predict(index: int) -> np.ndarray:
            fit, test = self.folds[index]
            given, answer = folder / f"{index}.npz", folder / f"{index}.npy"
            if not answer.exists():
                np.savez(given, x=self.x[fit], y=self.y[fit], test=self.x[test])
                budget = str(core_seconds / self.searches)
                subprocess.run([python, script, given, answer, budget], check=True)
            return np.load(answer)

        with ThreadPoolExecutor(usable_cores()) as pool:
            return self.gmean(list(pool.map(predict, range(len(self.folds)))))


def scores(datasets: list[dict], seed: int, folder: Path, flaml: Path | None) -> pd.DataFrame:
    kept = folder / "measured.json"
    if not kept.exists():
        study = {"datasets": datasets, "methods": ["cost_sensitive"], "seed": seed}
        measured = measure_study(study, folder)
        print(f"seed {seed}: {measured}", flush=True)
        kept.write_text(json.dumps([measured.seconds, json.loads(measured.output)]))
    seconds, results = json.loads(kept.read_text())
    ours = {dataset["name"]: dataset["methods"][0] for dataset in results["datasets"]}
    training = sum(method["seconds"] for method in ours.values())
    rows = {}
    for name, method in ours.items():
        task = Task(StudyDirectory(results["directory"]), name)
        rows[name] = {"skewtune": method["test"]["gmean"]} | {p: task.peer(p) for p in PEERS}
        if flaml:
            share = usable_cores() * seconds * method["seconds"] / training
            rows[name]["flaml"] = task.flaml(flaml, share, folder / f"flaml-{name}")
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE[:TARGET]", help="other tables")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("studies/quality"))
    parser.add_argument("--flaml", type=Path, help="the Python of an environment with FLAML")
    options = parser.parse_args()
    datasets = [
        {"path": str(Path(path).resolve()), "target": target or None}
        for path, _, target in (file.partition(":") for file in options.files)
    ] or [{"builtin": name} for name in TABLES]
    by_seed = [scores(datasets, s, options.out / f"seed{s}", options.flaml) for s in options.seeds]
    table = sum(by_seed) / len(by_seed)
    table["best peer"] = table[list(PEERS)].max(axis=1)
    table.loc["mean"] = table.mean(skipna=False)
    print(table.round(3).to_string())
    print("skewtune by seed:", *(f"{seed['skewtune'].mean():.3f}" for seed in by_seed))


if __name__ == "__main__":
    main()
