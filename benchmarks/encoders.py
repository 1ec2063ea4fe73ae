"""What text, many categories and pretrained encoders cost and gain, with the default preset.

Every study runs in this process, and its CPU time leaves out reading and embedding.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from imblearn.metrics import geometric_mean_score
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skewtune.data.builtin.catalogue import find_builtin
from skewtune.data.labels import subsample
from skewtune.engine.inline import InlineEngine
from skewtune.planning.plan import plan_study
from skewtune.planning.preview import preview
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory

IMAGES = {"encoder": "facebook/dinov2-small", "image_size": [112, 112]}
TEXTS = {"encoder": "sentence-transformers/all-MiniLM-L6-v2"}
TASKS = {
    "tree1": (IMAGES, {"oak_tree": 25}),
    "tree2": (IMAGES, {"palm_tree": 25}),
    "doc1": (TEXTS, {"rec.sport.baseball": 24}),
    "doc3": (TEXTS, {"rec.sport.baseball": 23}),
}
"""The rare class keeps 5 % as many training rows as the other has."""
CNN_TRIALS = 4


def study(title, dataset, method="cost_sensitive", **keys):
    """Prints its test scores and CPU time, and gives its rows."""
    plan = plan_study(read_study({"datasets": [dataset], "methods": [method], **keys}))
    with TemporaryDirectory() as folder:
        started = time.process_time()
        results = run_study(plan, StudyDirectory(Path(folder)), InlineEngine, ())
        seconds = time.process_time() - started
    test, estimate = results.datasets[0].methods[0].test, preview(plan, 1).estimated_seconds
    low, high = test.gmean_interval
    print(
        f"{title}, {method}: G-mean {test.gmean:.3f} ({low:.2f} to {high:.2f}), "
        f"AUC {test.auc:.3f}, {seconds:.1f} s, estimated {estimate:.0f} s",
        flush=True,
    )
    return next(iter(plan.datasets.values()))


def logistic(title, train, test, rows):
    labels, is_test = rows.labels, rows.given_test
    model = LogisticRegression(class_weight="balanced").fit(train, labels[~is_test])
    gmean = geometric_mean_score(labels[is_test], model.predict(test))
    auc = roc_auc_score(labels[is_test], model.decision_function(test))
    print(f"{title}, logistic regression: G-mean {gmean:.3f}, AUC {auc:.3f}", flush=True)


def pretrained():
    for name, (keys, counts) in TASKS.items():
        dataset, title = {"builtin": name, "rows_per_class": counts, **keys}, f"{name} embedded"
        rows = study(title, dataset)
        for method in ("smote", "gamo"):
            study(title, dataset, method, trials=8)
        embeddings = rows.features.embeddings[:, 0]
        logistic(title, embeddings[~rows.given_test], embeddings[rows.given_test], rows)


def scratch():
    for name, (keys, counts) in TASKS.items():
        dataset = {"builtin": name, "rows_per_class": counts}
        rows = study(name, dataset, **{"trials": CNN_TRIALS} if keys is IMAGES else {})
        if keys is TEXTS:
            table, classes = find_builtin(name).read(), rows.schema.classes
            labels = table.cells[table.target].map(classes.index).to_numpy()
            kept = subsample(classes, labels, table.is_test, DatasetSpec(**dataset), None)
            texts, tf_idf = table.cells["text"].to_numpy()[kept], TfidfVectorizer(sublinear_tf=True)
            train = tf_idf.fit_transform(texts[~rows.given_test])
            logistic(f"{name} tf-idf", train, tf_idf.transform(texts[rows.given_test]), rows)


def made_up(rows, random):
    """Ten numbers, of which three tell the class. About 7 % of the rows are rare."""
    table = pd.DataFrame(random.normal(size=(rows, 10))).add_prefix("x")
    odds = table.x0 + table.x1 * table.x2 - 3.4
    return table.assign(label=random.logistic(size=rows) < odds)


def text():
    random = np.random.default_rng(0)
    table, keys = made_up(5000, random), {"trials": 8, "evaluation": {"test": "holdout"}}
    study("warming up", {"data": table[:500], "target": "label"}, **keys)
    study("numbers alone", {"data": table, "target": "label"}, **keys)
    noise = [" ".join(f"w{word}" for word in random.zipf(1.3, 8) % 5000) for _ in table.index]
    study("with a text of noise", {"data": table.assign(note=noise), "target": "label"}, **keys)


def categories():
    random = np.random.default_rng(0)
    keys = {"trials": 2, "evaluation": {"test": "holdout"}, "params": {"encoding": "standard"}}
    merchant = random.permutation(100_000) % 50_000
    table = made_up(len(merchant), random)
    for count in (10, 50_000):
        names = [f"m{number}" for number in merchant % count]
        dataset = {"data": table.assign(merchant=names), "target": "label"}
        study(f"{count:,} merchants of noise", dataset, **keys)
    ids = table[["label"]].assign(merchant=names)[:20_000]
    study("their ids alone", {"data": ids, "target": "label", "equal_rows": "separate"}, **keys)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (text, categories, pretrained, scratch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    for chosen in parser.parse_args().parts or parts:
        parts[chosen]()
