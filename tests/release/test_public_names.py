"""Programs as users of the first release wrote them."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

import skewtune
from inline import run_inline
from release.comparing import assert_kept, still_right
from release.samples import SAMPLES, STUDY_FILES, command, copy_of, known

PATIENTS = pd.read_csv(SAMPLES / "patients.csv")
X, y = PATIENTS.drop(columns="outcome"), PATIENTS["outcome"]
QUICK = {"params": {"epochs": 2, "hidden": [4]}, "evaluation": {"test": "holdout"}}

RELEASED = {
    "run": lambda study, out=None, *, target=None, methods=None, trials=None, seed=None, time_limit=None, cores=None, progress=True: None,  # noqa: E501
    "submit": lambda study, address=None, *, target=None, methods=None, trials=None, seed=None, time_limit=None, storage=None: None,  # noqa: E501
    "load_results": lambda directory: None,
    "load_model": lambda folder, *, trust_code=False: None,
    "SkewtuneClassifier": lambda config=None, *, random_state=None, device="cpu": None,
    "CostSensitiveLoss": lambda form, class_counts, tau=0.0: None,
}  # fmt: skip


@pytest.mark.parametrize("name", RELEASED)
def test_it_keeps_its_arguments_and_needs_no_more(name):
    assert name in skewtune.__all__
    found = dict(inspect.signature(getattr(skewtune, name)).parameters)
    order = list(found)
    for place, released in enumerate(inspect.signature(RELEASED[name]).parameters.values()):
        assert found.pop(released.name).default == released.default
        assert released.kind == released.KEYWORD_ONLY or order[place] == released.name
    assert all(
        new.default is not new.empty or new.kind == new.VAR_KEYWORD for new in found.values()
    )


def test_run_takes_up_a_finished_study(tmp_path):
    results = skewtune.run(
        STUDY_FILES / "text.yaml",
        copy_of("text", tmp_path),
        target=None,
        methods=["cost_sensitive"],
        trials=2,
        seed=0,
        time_limit="1h",
        cores=1,
        progress=False,
    )
    released = still_right(known("text.results"))
    assert_kept(attributes(results, released), released)
    assert results.tracking_uri == f"sqlite:///{results.directory}/mlflow.db"


def test_every_form_of_a_study_gives_the_same_scores(tmp_path):
    keys = {"datasets": [{"data": PATIENTS, "target": "outcome"}]}
    forms = [
        (keys, None),
        (skewtune.StudySpec(**keys), None),
        (PATIENTS, "outcome"),
        ((X, y), None),
        (SAMPLES / "patients.csv", 4),
        (str(SAMPLES / "patients.csv"), "outcome"),
    ]
    scores = set()
    for number, (study, target) in enumerate(forms):
        out = tmp_path / str(number)
        results = run_inline(study, out, target, methods=["plain"], trials=1, **QUICK)
        scores.add(results.datasets[0].methods[0].validation.auc)
    assert len(scores) == 1


def test_submit_needs_an_address(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(skewtune.SkewtuneError, match="RAY_ADDRESS"):
        skewtune.submit(STUDY_FILES / "text.yaml", trials=1)


def test_study_spec():
    spec = skewtune.StudySpec(
        name="screening",
        datasets=[{"path": "patients.csv", "target": "outcome"}],
        methods=["smote", {"name": "l2", "method": "cost_sensitive", "params": {"tau": 2}}],
        params={"lr": {"low": 1e-3, "high": 1e-2, "log": True}, "loss": {"choices": ["l2"]}},
        time_limit="10m",
    )
    keys = {"trials", "seed", "wave", "pruning", "objective", "evaluation", "resources"}
    assert keys <= dict(spec).keys()
    assert (spec.version, spec.search_space, spec.time_limit) == (1, "default", 600)
    assert (spec.datasets[0].path, spec.datasets[0].target) == ("patients.csv", "outcome")
    assert [(m.name, m.method) for m in spec.methods] == [(None, "smote"), ("l2", "cost_sensitive")]
    assert (spec.params.lr.low, spec.methods[1].params.tau, spec.params.epochs) == (1e-3, 2, None)
    assert skewtune.StudySpec.model_validate_json(spec.model_dump_json()) == spec
    assert "datasets" in skewtune.StudySpec.model_json_schema()["properties"]
    with pytest.raises(ValueError, match="trails"):
        skewtune.StudySpec(datasets=[{"builtin": "wdbc"}], trails=3)


def attributes(found, released):
    """What `found` gives when it is read the way that the released JSON is laid out."""
    if isinstance(released, list):
        return [attributes(*pair) for pair in zip(found, released, strict=True)]
    if isinstance(released, dict):
        by_key = {"class_counts", "best_params", "recall", "recall_interval", "mean_ranks"}
        by_key |= {"test"} if released.keys() == {"method", "test"} else set()
        return {
            key: dict(getattr(found, key)) if key in by_key else attributes(getattr(found, key), v)
            for key, v in released.items()
        }
    return found


def test_results_have_the_json_keys_as_attributes(tmp_path):
    results = skewtune.load_results(copy_of("nested", tmp_path))
    released = still_right(known("nested.results"))
    assert_kept(attributes(results, released), released)
    assert json.loads(results.model_dump_json()) == command("results", results.directory)
    assert results.dataset("claims").method("boosted_trees") in results.datasets[1].methods
    with pytest.raises(skewtune.SkewtuneError, match="claims"):
        results.dataset("claim")


def test_load_model(tmp_path):
    model = skewtune.load_model(str(SAMPLES / "cost_sensitive" / "patients"), trust_code=False)
    released = pd.read_csv(SAMPLES / "cost_sensitive.csv")
    assert (model.classes, model.columns) == (("<=severe", "mild", "well"), tuple(X.columns))
    for rows in (X, X[X.columns[::-1]], X.to_numpy()):
        assert model.predict(rows).tolist() == released["prediction"].tolist()
    X.to_csv(tmp_path / "new.csv", sep=";", decimal=",", na_rep="-9", encoding="cp1252")
    reading = {"separator": ";", "decimal": ",", "missing": ["-9"], "encoding": "cp1252"}
    scores = model.scores(tmp_path / "new.csv", header=1, **reading)
    np.testing.assert_allclose(scores, released.filter(like="score_"), atol=1e-5)


def test_the_classifier():
    config = {"method": "cost_sensitive", "tau": 2, "lr": 0.03, "hidden": [4], "epochs": 4}
    classifier = clone(skewtune.SkewtuneClassifier(config, random_state=0, device="cpu")).fit(X, y)
    assert classifier.classes_.tolist() == ["<=severe", "mild", "well"]
    assert classifier.feature_names_in_.tolist() == X.columns.tolist()
    assert (classifier.n_features_in_, classifier.best_epoch_) == (3, 4)
    scores = classifier.decision_function(X[:2])
    np.testing.assert_allclose(
        scores, [[-0.0911, 0.0729, 0.0032], [0.0699, -0.1577, -0.1101]], atol=1e-3
    )
    assert classifier.predict(X[:2]).tolist() == classifier.classes_[scores.argmax(1)].tolist()


@pytest.mark.parametrize(
    ("form", "tau", "released"),
    [
        ("l2", 2, 7.139721),
        ("l2_sigmoid", 2, 2.147326),
        ("hinge", 2, 2.130682),
        ("hinge2", 2, 2.637397),
        ("hinge3", 2, 3.475018),
        ("cross_entropy", 2, 2.046442),
        ("mfe", 0, 1.671539),
        ("msfe", 0, 0.967572),
    ],
)
def test_the_loss(form, tau, released):
    loss = skewtune.CostSensitiveLoss(form, class_counts=[80, 15, 5], tau=tau)
    outputs = torch.linspace(-1, 2, 12).reshape(4, 3)
    assert isinstance(loss, torch.nn.Module)
    assert loss(outputs, torch.tensor([0, 0, 1, 2])).item() == pytest.approx(released, rel=1e-4)
    assert (loss.form, loss.tau, loss.class_weights[0]) == (form, tau, 1)
