"""Differences and tests against a named method, which leave the choice of a model as it is."""

import numpy as np
import pytest
from scipy import stats

from made_up_study import MadeUpStudy, make_study
from results.predictions import in_folds, labels_of, noisy, width
from skewtune import load_results
from skewtune.common.errors import InputError
from skewtune.report import phrases
from skewtune.report.tables import results_table, table_rows
from skewtune.results import kept
from skewtune.results.leaderboard import _both_ways, compare
from skewtune.results.ranking import rank_methods
from skewtune.results.scores import Difference
from skewtune.store.records import Status
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows

LABELS = labels_of(900, 300)
SIGNALS = {"a": 3, "b": 1.5, "c": 1.5, "d": 0.3}


def against(reference, objective="gmean", out_of_reach=()):
    predictions = {
        name: in_folds(noisy(LABELS, signal, seed), 3)
        for seed, (name, signal) in enumerate(SIGNALS.items())
    }
    goal = Objective.of(objective, {"common": 900, "rare": 300})
    return compare(
        Rows(None, LABELS), predictions, goal, 0, None, out_of_reach, reference=reference
    )


def ranking_of(table, **more):
    scores = {f"d{i}": dict(zip("abcd", row, strict=True)) for i, row in enumerate(table)}
    return rank_methods(scores, **more)


@pytest.mark.parametrize("objective", ["gmean", "cost=5:1"])
def test_a_method_can_be_better_or_worse_than_the_reference(objective):
    found = against("b", objective)
    sides = {name: (each.better, each.tie) for name, each in found.from_reference.items()}
    assert sides == {"a": (True, False), "c": (False, True), "d": (False, False)}
    for name, difference in found.from_reference.items():
        expected = found.scores[name].objective - found.scores["b"].objective
        assert difference.mean == pytest.approx(expected)
    assert found.model_copy(update={"from_reference": {}}) == against(None, objective)


def test_only_the_comparisons_with_the_reference_are_corrected_for():
    found = against("a")
    ratio = width(found.from_reference["d"].interval) / width(found.differences["d"].interval)
    assert ratio == pytest.approx(stats.norm.ppf(0.025 / 3) / stats.norm.ppf(0.025 / 6), abs=0.005)


@pytest.mark.parametrize("objective", ["gmean", "cost=5:1"])
@pytest.mark.parametrize(
    ("interval", "unclear"), [((-0.02, 0.3), True), ((-0.3, 0.02), True), ((-0.05, 0.05), False)]
)
def test_a_tie_with_the_reference_bounds_the_gap_both_ways(objective, interval, unclear):
    found = _both_ways(
        Difference(mean=0, interval=interval, tie=True), Objective(objective), 0.6, 0
    )
    assert (found.tie, found.inconclusive) == (True, unclear)


def test_to_keep_to_the_floor_is_better_than_to_miss_it():
    assert against("a", out_of_reach=["a"]).from_reference["d"].better
    missed = against("d", out_of_reach=["a"]).from_reference["a"]
    assert (missed.better, missed.tie) == (False, False)


def test_across_data_sets_holm_corrects_for_the_references_pairs():
    table = np.random.default_rng(0).normal(size=(12, 4)) + np.array([4, 2, 2, 0])
    ranking, plain = ranking_of(table, reference="b"), ranking_of(table)
    raw = np.sort([stats.wilcoxon(table[:, 1], table[:, other]).pvalue for other in (0, 2, 3)])
    holm = np.maximum.accumulate(raw * [3, 2, 1])
    assert sorted(pair.p_value for pair in ranking.against_reference) == pytest.approx(holm)
    standings = [phrases.rank_standing(name, ranking)[0] for name in "abcd"]
    assert standings == ["better", "reference", "no significant difference", "worse"]
    assert ranking.verdict.endswith("b, is significantly worse than a, and better than d.")
    assert (ranking.mean_ranks, ranking.pairs) == (plain.mean_ranks, plain.pairs)


def test_friedmans_test_does_not_overrule_a_test_against_the_reference():
    own = np.arange(12) / 1000
    swings = np.resize([1, -1], 12)
    ranking = ranking_of(np.c_[0.01 + own, np.zeros(12), swings, -swings], reference="b")
    assert ranking.friedman_p_value > 0.05
    assert all(pair.tie for pair in ranking.pairs)
    assert ranking.verdict.endswith("The reference, b, is significantly worse than a.")


def test_the_entries_of_a_sweep_count_as_one_data_set():
    table = np.random.default_rng(0).normal(size=(12, 4)) + np.array([30, 20, 10, 0])
    assert not any(pair.tie for pair in ranking_of(table).pairs)
    ranking = ranking_of(table, sweeps={f"d{i}": f"source{i // 4}" for i in range(12)})
    means = table.reshape(3, 4, 4).mean(1)
    assert ranking.independent == 3
    assert ranking.friedman_p_value == pytest.approx(stats.friedmanchisquare(*means.T).pvalue)
    assert all(pair.tie for pair in ranking.pairs)
    assert phrases.rank_standing("d", ranking)[0] == "unclear"
    assert "over 12 data sets, which count as 3" in ranking.verdict


def test_a_study_takes_any_reference_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "FEWEST_CELLS", 0)
    directory = make_study(tmp_path, trials=4)
    plain = load_results(tmp_path).datasets[0]
    results = load_results(tmp_path, "plain")
    dataset = results.datasets[0]
    assert (dataset.verdict, dataset.selected) == (plain.verdict, plain.selected)
    assert [m.from_leader for m in dataset.methods] == [m.difference for m in plain.methods]
    rows = {row["method"]: row for row in table_rows(results)}
    assert (rows["plain"]["standing"], rows["plain"]["difference"]) == ("reference", None)
    leader = rows[dataset.selected.method]
    assert leader["difference"] == pytest.approx(leader["test"] - rows["plain"]["test"])
    assert [name for name, row in rows.items() if row["selected"]] == [dataset.selected.method]
    assert dataset.statistics.count("Compared with") == 1
    assert "Compared with the reference, plain" in dataset.statistics
    assert "| vs plain |" in results_table(results, "markdown")
    assert load_results(tmp_path).datasets[0] == plain
    directory.write_manifest(directory.manifest.model_copy(update={"reference": "plain"}))
    assert load_results(tmp_path) == results
    with pytest.raises(InputError, match=r"no method 'plane'\. Did you mean 'plain'"):
        load_results(tmp_path, "plane")


@pytest.mark.parametrize("cause", ["failed", "has not finished", "is not one of"])
def test_a_reference_with_no_score_gives_no_differences(tmp_path, cause):
    study = MadeUpStudy(tmp_path, datasets=("a", "b"), trials=4, evaluation="holdout")
    for search, first in study.rounds():
        if (search.dataset, search.method) != ("b", "smote"):
            study.write_round(search, first)
    if cause == "failed":
        study.directory.write_status(Status(state="failed", failures={"b": {"smote": "No."}}))
    if cause == "is not one of":
        a, b = study.manifest.datasets
        datasets = a, b.model_copy(update={"methods": b.methods[:2]})
        study.directory.write_manifest(study.manifest.model_copy(update={"datasets": datasets}))
    results = load_results(tmp_path, "smote")
    assert results.dataset("a").method("plain").difference
    lacking = results.dataset("b")
    assert [method.difference for method in lacking.methods if method.test] == [None, None]
    assert phrases.standing(lacking.methods[1]) == "not compared"
    assert any(line.startswith(f"The reference, smote, {cause}") for line in lacking.warnings)
    assert "smote, so the tests are against the leader." in results.ranking.verdict
    assert results.matrix(format="markdown").count("\u2013 |") == 2


def test_a_method_that_failed_on_every_data_set_is_named(tmp_path):
    study = MadeUpStudy(tmp_path, datasets=("a", "b"), trials=1, evaluation="holdout")
    for search, first in study.rounds():
        if search.method != "smote":
            study.write_round(search, first)
    failures = {name: {"smote": "No."} for name in "ab"}
    study.directory.write_status(Status(state="failed", failures=failures))
    verdict = load_results(tmp_path).ranking.verdict
    assert verdict.endswith("Not every method was compared: smote failed.")


def test_a_study_whose_reference_was_left_out_later_has_a_report(tmp_path):
    directory = make_study(tmp_path, methods=["plain"], trials=1, evaluation="holdout")
    directory.write_manifest(directory.manifest.model_copy(update={"reference": "gamo"}))
    assert "The reference, gamo, is not one of" in load_results(tmp_path).report().read_text()
