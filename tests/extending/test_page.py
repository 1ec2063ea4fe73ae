"""The examples of the page "Extending", from the study file to a prediction."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import roc_auc_score

import skewtune
from inline import InlineEngine, run_inline
from skewtune.api.export import export_study
from skewtune.common.errors import InputError
from skewtune.report import render_report
from skewtune.store.directory import StudyDirectory
from skewtune.store.watcher import Watcher
from toy import outcome, toy_table

PAGE = (Path(__file__).parents[2] / "docs/guides/extending.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


MY_CODE = "\n".join(blocks("python"))
LOSS, ESTIMATORS, METHODS, OBJECTIVE = (
    YAML(typ="safe", pure=True).load(block) for block in blocks("yaml")
)


@pytest.mark.parametrize(
    ("keys", "name", "searched", "needs_trust"),
    [
        (LOSS, "poly", "loss__epsilon", False),
        (ESTIMATORS, "svm", "clf__C", True),
        (METHODS, "power_weighted", "power", False),
        (OBJECTIVE, "cost_sensitive", "lr", False),
    ],
    ids=["loss", "estimator", "method", "objective"],
)
def test_an_example_is_searched_reported_exported_and_predicts(
    own, tmp_path, monkeypatch, keys, name, searched, needs_trust
):
    out = tmp_path / "out"
    results = run_inline(own(MY_CODE, **keys, params={"lr": {"low": 0.02, "high": 0.05}}), out)
    method, directory = results.datasets[0].method(name), StudyDirectory(out)
    assert results.state == "finished"
    assert method.test.auc > 0.7
    search = directory.manifest.datasets[0].exported_search(name)
    (record,) = directory.rounds(search)
    tried = [trial.params[searched] for trial in record.trials]
    assert len(set(tried)) == 2
    assert all(value != round(value) for value in tried)

    shutil.copy(out / "study.yaml", tmp_path / "resolved.yaml")
    again = run_inline(tmp_path / "resolved.yaml", out, engine=InlineEngine(rounds=0))
    assert again == results

    # From here on, nothing needs the user's module.
    (tmp_path / "my_code.py").rename(tmp_path / "away.py")
    assert outcome(skewtune.load_results(out)) == outcome(results)
    assert name in render_report(directory)
    export_study(out, tmp_path / "exports", method=name, optuna=str(tmp_path / "optuna.db"))
    folder = tmp_path / "exports" / "toy"
    if needs_trust:
        with pytest.raises(InputError, match=r"my_code:make_svm.*--trust-code"):
            skewtune.load_model(folder)
    model = skewtune.load_model(folder, trust_code=needs_trust)
    rows = toy_table().iloc[directory.splits("toy").test_rows("r1f1")]
    np.testing.assert_allclose(model.scores(rows), directory.test_scores(search, record), atol=1e-5)

    (tmp_path / "away.py").rename(folder / "my_code.py")
    alone = run_inline(folder / "study.yaml", tmp_path / "alone").datasets[0].methods[0]
    assert (alone.state, alone.best_params) == ("finished", method.best_params)
    monkeypatch.chdir(folder)
    X, y = toy_table().drop(columns="kind"), toy_table()["kind"]
    assert (
        roc_auc_score(y, skewtune.SkewtuneClassifier(folder).fit(X, y).decision_function(X)) > 0.7
    )


def test_the_objective_is_what_the_function_gives_on_the_test_rows(own, tmp_path):
    study = own(MY_CODE, **OBJECTIVE, evaluation={"inner_folds": 2}, decision="tuned")
    dataset = run_inline(study, tmp_path / "out").datasets[0]
    for method in dataset.methods:
        (_, false_alarms), (_, found) = method.test.confusion
        assert method.test.objective == pytest.approx((19 * found - false_alarms) / 120)
        low, high = method.test.objective_interval
        assert 1 < low < method.test.objective < high
        # At these prices it pays to flag nearly every rare row.
        assert method.test.recall["rare"] > 0.85
    assert dataset.methods[0].test.objective >= dataset.methods[1].test.objective
    assert "profit" in dataset.verdict


def test_the_notebooks_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skewtune.api.local.Mirror", lambda *_: Watcher())
    notebook = {"__name__": "__main__"}
    exec(MY_CODE + blocks("py")[0], notebook)
    methods = notebook["results"].datasets[0].methods
    assert {method.name for method in methods} == {"LogisticRegression", "poly"}
    for method in methods:
        confusion = pd.DataFrame(method.test.confusion).to_numpy()
        assert method.test.objective == pytest.approx(confusion.trace() / confusion.sum())
        assert method.test.objective > 0.9
