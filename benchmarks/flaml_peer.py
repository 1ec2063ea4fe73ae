"""FLAML on one fold, for `quality.py`. It runs in an environment with `flaml[automl]`."""

import sys
import warnings

import numpy as np
from flaml import AutoML
from sklearn.metrics import recall_score
from sklearn.utils.class_weight import compute_sample_weight


def gmean_loss(x, y, estimator, *_, **__):
    recalls = recall_score(y, estimator.predict(x), average=None, labels=np.unique(y))
    # Mean recall breaks ties, as in skewtune: G-mean is 0 until every class is found.
    return 1 - recalls.prod() ** (1 / len(recalls)) - 1e-6 * recalls.mean(), {}


def main(given: str, answer: str, seconds: str) -> None:
    warnings.simplefilter("ignore")
    rows, automl = np.load(given), AutoML()
    automl.fit(
        rows["x"],
        rows["y"],
        sample_weight=compute_sample_weight("balanced", rows["y"]),
        task="classification",
        metric=gmean_loss,
        time_budget=float(seconds),
        eval_method="cv",
        n_splits=3,
        n_jobs=1,
        seed=0,
        verbose=0,
    )
    np.save(answer, automl.predict(rows["test"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
