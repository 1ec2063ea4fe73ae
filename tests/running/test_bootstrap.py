"""One search, and the test score that a bootstrap makes of its out-of-fold scores."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import skewtune
from inline import InlineEngine, run_inline
from running.racing import planned, study, table
from skewtune.common.errors import InputError
from skewtune.report import render_report
from skewtune.results.parts import tested_parts as parts_of
from skewtune.results.resampling import Resampler
from skewtune.results.scores import FoldPredictions
from skewtune.store.directory import StudyDirectory
from skewtune_trainables.rows import Rows

BOOTSTRAP = {"test": "bootstrap"}


@pytest.mark.parametrize(
    ("keys", "mode", "searches"),
    [
        ({"time_limit": 60}, "bootstrap", 1),
        ({"time_limit": 60, "roles": {"time": "day"}}, "bootstrap", 1),
        ({"time_limit": 60, "roles": {"group": "ward"}}, "bootstrap", 1),
        ({}, "nested", 4),
        ({"time_limit": 60, "methods": ["linear", "lightgbm", "blend"]}, "nested", 4),
        ({"time_limit": 60, "evaluation": {"test": "nested"}}, "nested", 4),
        ({"time_limit": 60, "evaluation": {"repeats": 2}}, "nested", 7),
    ],
)
def test_only_a_race_for_one_model_has_one_search(keys, mode, searches):
    (dataset,) = planned(**keys).manifest.datasets
    assert (dataset.evaluation, len(dataset.folds)) == (mode, searches)


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("roles", [{"group": "ward"}, {"time": "day"}])
def test_a_draw_knows_neither_the_groups_nor_the_future_of_its_part(roles, folds):
    splits = planned(roles=roles, evaluation=BOOTSTRAP | {"inner_folds": folds}).splits["toy"]
    rows, parts = splits.rows[splits.validation_rows("final")], parts_of(splits)
    assert len(parts) >= 3
    for tested, others in parts:
        assert not set(rows.groups[tested]) & set(rows.groups[others])
        assert rows.times is None or rows.times[others].max() < rows.times[tested].min()
    tested = np.sort(np.concatenate([part.tested for part in parts]))
    assert tested.tolist() == list(range(0 if rows.times is None else tested[0], len(rows)))


def test_a_class_that_validates_in_one_period_is_refused():
    rows = table().assign(y=1 * np.isin(np.arange(600), [0, 50, 100, 598, 599]))
    with pytest.raises(InputError, match="each class in two folds or periods"):
        planned(rows, {"time": "day"}, evaluation=BOOTSTRAP | {"inner_folds": 1})


def test_the_corrected_score_reaches_predictions_report_and_export(tmp_path):
    rows, out = table().assign(today=lambda t: t["a"] + t["b"]), tmp_path / "out"
    roles = {"baseline": "today", "drop": ["day", "ward"]}
    dataset = run_inline(study(rows, roles, time_limit=600, trials=3), out).datasets[0]
    results, blend = skewtune.load_results(out), dataset.method("blend")
    assert all(method.test for method in dataset.methods)
    assert dataset.baseline.difference > 0
    tested = results.predictions(method="blend")
    assert tested["row"].tolist() == list(range(600))
    assert set(tested["fold"]) == {f"draw{number}" for number in range(1, 6)}
    recalls = recall_score(tested["label"], tested["prediction"], average=None)
    assert blend.test.gmean == pytest.approx(recalls.prod() ** 0.5)
    assert "bootstrap bias correction" in render_report(StudyDirectory(out))
    folder = results.export(tmp_path / "moved", objective="precision_at_top=0.1")
    assert any("bootstrap bias correction" in card.read_text() for card in folder.glob("*.md"))
    assert skewtune.load_model(folder).predict(rows).mean() == pytest.approx(0.1, abs=0.04)


def test_no_label_of_a_part_bears_on_what_its_draw_picks(tmp_path):
    out = tmp_path / "out"
    run_inline(study(evaluation=BOOTSTRAP, trials=4), out)
    directory = StudyDirectory(out)
    before, splits = directory.draws("toy", "blend"), directory.splits("toy")
    own = splits.validation_rows("final")[parts_of(splits)[0].tested]
    splits.labels[own] = np.roll(splits.labels[own], 1)
    (out / "datasets/toy/splits.npz").write_bytes(splits.to_bytes())
    for path in out.rglob("draws.json"):
        path.unlink()
    assert skewtune.load_results(out).datasets[0].method("blend").test is None
    run_inline(study(evaluation=BOOTSTRAP, trials=4), out, engine=InlineEngine(rounds=0))
    after = directory.draws("toy", "blend")
    assert after.picks[0] == before.picks[0]
    assert after.picks[1] != before.picks[1]


@pytest.mark.parametrize("signal", [0, 1.5])
def test_a_draw_picks_only_where_the_signal_is_beyond_luck(tmp_path, signal):
    def tested(trials):
        out = tmp_path / str(trials)
        run_inline(study(table(signal=signal), evaluation=BOOTSTRAP, trials=trials), out)
        return skewtune.load_results(out).predictions(method="blend")

    assert tested(1).equals(tested(4)) == (not signal)
    draws = StudyDirectory(tmp_path / "4").draws("toy", "blend")
    picks = draws.picks
    assert draws.variance_factor == pytest.approx(1 if signal else 2, abs=0.1)
    assert {pick.is_untuned for pick in picks} == {not signal}
    assert signal or {pick.weights for pick in picks} == {(0.5, 0.5)}
    folder = skewtune.load_results(tmp_path / "4").export(tmp_path / "model")
    assert any("first configs" in card.read_text() for card in folder.glob("*.md")) == (not signal)


def test_the_luck_that_folds_share_widens_the_interval():
    labels, scores = np.arange(2000) % 2, np.random.default_rng(0).normal(size=(2000, 2))

    def spread(factor):
        fold = FoldPredictions(0, np.arange(2000), scores, variance_factor=factor)
        return Resampler(Rows(None, labels), 2, [fold], 0).weights.var()

    assert spread(2) / spread(1) == pytest.approx(2, rel=0.05)


def test_a_study_keeps_its_plan_and_goes_on_with_more_time(tmp_path):
    out = tmp_path / "out"
    first = run_inline(study(roles={"time": "day"}, time_limit=0.01), out).datasets[0]
    assert first.evaluation == "bootstrap"
    assert "tried: run the study again, and give it 1 minute" in first.verdict
    for given in (study(roles={"time": "day"}, time_limit=600), study(roles={"time": "day"})):
        again = run_inline(given, out).datasets[0]
        assert again.evaluation == "bootstrap"
        assert all(method.test for method in again.methods)
        assert 4 < again.method("lightgbm").trials < 100
        assert any(period.scores for period in again.periods)

    run_inline(study(trials=1), nested := tmp_path / "nested")
    assert run_inline(study(trials=1, time_limit=60), nested).datasets[0].evaluation == "nested"


@pytest.mark.parametrize("suffix", ["oof", "untuned"])
def test_damaged_scores_of_a_candidate_are_trained_again(tmp_path, suffix):
    given, out = study(evaluation=BOOTSTRAP, trials=3), tmp_path / "out"
    before = run_inline(given, out).datasets[0].method("blend").test
    paths = list(out.glob(f"datasets/toy/methods/linear/final/*.{suffix}.npy"))
    assert paths
    for path in paths:
        path.write_bytes(b"")
    assert run_inline(given, out).datasets[0].method("blend").test == before
    assert all(path.stat().st_size for path in paths)


def test_random_labels_promise_less_than_their_search_saw_and_intervals_hold(monkeypatch):
    monkeypatch.syspath_prepend(benchmarks := Path(__file__).parents[2] / "benchmarks")
    one_run = runpy.run_path(str(benchmarks / "corrected.py"))["one_run"]
    cases = [("random", seed) for seed in range(2, 5)] + [("groups", 0), ("time", 0)]
    runs = pd.DataFrame(
        line for kind, seed in cases for line in one_run(kind, "bootstrap", seed, trials=3)
    )
    luck = runs[(runs["kind"] == "random") & (runs["metric"] == "auc")]
    assert luck["promised"].mean() == pytest.approx(0.5, abs=0.05)
    assert luck["promised"].mean() < luck["uncorrected"].mean()
    assert runs["held"].mean() >= 0.8
