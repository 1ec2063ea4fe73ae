"""A stored study goes on as it was begun, where a new one would be planned otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from inline import InlineEngine, run_inline
from release.samples import FIRST_CONVENTIONS, recorded_trials
from skewtune.common.errors import InputError
from skewtune.data.schema import InputSchema
from skewtune.planning import splitting
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory
from skewtune.store.schedule import SCOUTING_ROUND_SIZE
from toy import files_in, outcome, toy_study, toy_table

ROUND = SCOUTING_ROUND_SIZE
"""A round that is cut short and topped up is pruned otherwise than a whole one."""


def run_by_the_first_conventions(study, out):
    stored = {"toy": InputSchema(columns=(), conventions=FIRST_CONVENTIONS)}
    return run_study(plan_study(read_study(study), stored), StudyDirectory(out), InlineEngine)


def test_it_keeps_its_rules_for_words(tmp_path):
    words = np.random.default_rng(0).choice(["नमस्ते", "समय", "कल", "शहर", "लॉटरी", "आज"], (60, 5))
    table = pd.DataFrame({"text": map(" ".join, words), "kind": ["a", "a", "b"] * 20})
    study = toy_study(
        tmp_path, table, methods=["plain"], evaluation={"test": "holdout"}, trials=ROUND
    )
    first = run_by_the_first_conventions(study, tmp_path / "study")
    assert first.id != plan_study(read_study(study)).manifest.id
    extended = run_inline(study, tmp_path / "study", trials=ROUND + 1)
    in_one_go = run_by_the_first_conventions({**study, "trials": ROUND + 1}, tmp_path / "other")
    assert (extended.id, outcome(extended)) == (first.id, outcome(in_one_go))


def test_another_reading_of_the_file_is_named(tmp_path):
    study = toy_study(tmp_path, methods=["plain"], evaluation={"test": "holdout"}, trials=1)
    run_by_the_first_conventions(study, tmp_path / "study")
    toy_study(tmp_path, toy_table((100, 30)))
    with pytest.raises(InputError, match="read it otherwise: the number of rows was 120, is 130"):
        run_inline(study, tmp_path / "study")


def test_it_keeps_the_evaluation_that_auto_chose(tmp_path, monkeypatch):
    study = toy_study(tmp_path, methods=["plain"], trials=ROUND + 1)
    with monkeypatch.context() as patch:
        patch.setattr(splitting, "evaluation_mode", lambda *_: "holdout")
        run_inline(study, tmp_path / "study", trials=ROUND)
        in_one_go = run_inline(study, tmp_path / "other")
    extended = run_inline(study, tmp_path / "study")
    assert extended.datasets[0].evaluation == "holdout"
    assert (extended.id, outcome(extended)) == (in_one_go.id, outcome(in_one_go))


@pytest.mark.parametrize(
    "columns", [["note"], ["shop"], ["day", "shop", "note"], ["doubtful"]], ids="-".join
)
def test_it_keeps_its_encoders(columns, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "note": map(" ".join, random.choice(["aa", "bb", "cc", "dd", "ee", "ff"], (240, 5))),
            "shop": [f"s{row // 2}" for row in range(240)],
            "day": pd.date_range("2021-01-01", periods=12).repeat(20),
            "doubtful": [f"{row % 11 + 1}/3/2021" for row in range(240)],
        }
    )
    table = table[columns].assign(kind=["a", "a", "b"] * 80)
    study = toy_study(
        tmp_path, table, methods=["plain"], evaluation={"test": "holdout"}, trials=ROUND
    )
    study["datasets"][0]["equal_rows"] = "separate"
    first = run_by_the_first_conventions(study, tmp_path / "study")
    extended = run_inline(study, tmp_path / "study", trials=ROUND + 1)
    in_one_go = run_by_the_first_conventions({**study, "trials": ROUND + 1}, tmp_path / "other")
    assert (extended.id, outcome(extended)) == (first.id, outcome(in_one_go))
    resumed, whole = (
        [t["curves"] for trials in recorded_trials(tmp_path / name).values() for t in trials]
        for name in ("study", "other")
    )
    assert resumed == whole


def with_threshold():
    return FixedThresholdClassifier(LogisticRegression(), threshold=0.1)


@pytest.mark.parametrize("name", [f"{__name__}:with_threshold", "sklearn.svm:SVC"])
def test_trials_that_ignored_a_threshold_are_joined_by_no_others(name, tmp_path):
    study, out = toy_study(tmp_path, methods=[{"estimator": name}], trials=1), tmp_path / "out"
    run_inline(study, out)
    manifest = out / "study.json"
    stored = json.loads(manifest.read_text())
    stored["datasets"][0]["methods"][0]["ignored_threshold"] = True
    manifest.write_text(json.dumps(stored))
    assert run_inline(study, out).state == "finished"
    before = files_in(out)
    if name.endswith("SVC"):
        assert run_inline(study, out, trials=2).trials == 2
        return
    with pytest.raises(InputError, match="ignored the estimator's own threshold"):
        run_inline(study, out, trials=2)
    assert files_in(out) == before
