"""A table with every type of column, and the ways of using its model."""

import json

import numpy as np
import onnxruntime
import pandas as pd

import skewtune
from inline import run_inline
from release.samples import command
from skewtune.cluster.payload import rows_from_bytes, rows_to_bytes
from skewtune.data import load_dataset
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory

ROWS = 600
WORDS = ["late", "parcel", "thanks", "again", "blue", "order", "today", "please", "stolen", "card"]
LABELS = (np.arange(ROWS) % 6 == 0).astype(int)
BRIEFLY = {
    "methods": ["cost_sensitive"],
    "trials": 1,
    "params": {"epochs": 8, "hidden": [8], "lr": 0.02, "loss": "cross_entropy", "tau": 4},
    "evaluation": {"test": "holdout", "inner_folds": 2},
}


def make_orders():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-04") + pd.to_timedelta(random.integers(0, 700, ROWS), "D")

    def remark(telling):
        return " ".join([*random.choice(WORDS[:8], random.integers(4, 9)), *WORDS[8:] * telling])

    return pd.DataFrame(
        {
            "placed": days.strftime("%d/%m/%Y"),
            "amount": random.normal(size=ROWS),
            "merchant": [f"m{n}" for n in random.integers(0, 200, ROWS)],
            "note": [remark(0) for _ in LABELS],
            "remark": [remark(label) for label in LABELS],
            "fraud": LABELS,
        }
    )


def exported(folder, dataset, **keys):
    study = {"datasets": [{"name": "rows", **dataset}], **BRIEFLY, **keys}
    results = run_inline(study, folder / "study")
    command("export", results.directory, "--to", folder, "--method", "cost_sensitive")
    return results, skewtune.load_model(folder / "rows")


def assert_onnx_agrees(folder, model, rows):
    features = model.read(rows).features
    session = onnxruntime.InferenceSession(folder / "rows/model.onnx")
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {"numbers": features.numbers, "embeddings": features.embeddings}
    if metadata["categories"]:
        inputs["categories"] = rows[metadata["categories"]].fillna("").to_numpy(object)
    if metadata["term_counts"]:
        inputs["term_counts"] = features.term_counts.toarray()
    (scores,) = session.run(["scores"], {i.name: inputs[i.name] for i in session.get_inputs()})
    np.testing.assert_allclose(scores, model.scores(rows), rtol=1e-3, atol=1e-4)
    return metadata


def assert_every_type_is_used(tmp_path, **reading):
    orders, embedded = make_orders(), "encoder" in reading
    orders.to_csv(tmp_path / "orders.csv", index=False)
    keys = {"path": str(tmp_path / "orders.csv"), "target": "fraud", **reading}
    results, model = exported(tmp_path, keys)
    (dataset,) = results.datasets
    assert [f.type for f in dataset.features] == ["date", "number", "category", "text", "text"]
    assert dataset.methods[0].test.auc > 0.95
    ranked = command("explain", results.directory)["datasets"][0]["importance"]
    assert ranked[0]["column"] == "remark"

    new = orders[:12].assign(placed="01/02/2023", merchant=["new", None, *orders.merchant[2:12]])
    new.loc[1, ["placed", "note"]] = None
    assert model.predict(new).tolist() == LABELS[:12].tolist()
    assert "'new'" in model.read(new).notes[0]
    metadata = assert_onnx_agrees(tmp_path, model, new)
    assert metadata["numbers"][::7] == ["placed:days", "amount"]
    assert metadata.get("embeddings") == (["note", "remark"] if embedded else None)

    rows, plan = load_dataset(DatasetSpec(**keys)), StudyDirectory(tmp_path / "study").manifest
    sent = rows_from_bytes(rows_to_bytes(rows), plan.datasets[0])
    assert (sent.fingerprint, sent.features.kind) == (plan.datasets[0].fingerprint, "table")

    inputs = orders.drop(columns="fraud")
    classifier = skewtune.SkewtuneClassifier(tmp_path / "rows").fit(inputs[:400], LABELS[:400])
    assert classifier.score(inputs[400:], LABELS[400:]) > 0.9
    assert (classifier.model_.folds[0].encoder.embeddings is not None) == embedded
