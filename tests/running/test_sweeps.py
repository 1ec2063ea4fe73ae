"""Real studies with sweeps and a reference: extending, resuming and exporting them."""

import re
import shutil

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import skewtune
from inline import InlineEngine, run_inline
from report.test_leaderboard import printed
from skewtune.api.export import export_study
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.resuming import plan_as, same_study
from skewtune.planning.source import read_study
from skewtune.store.directory import StudyDirectory
from toy import outcome, toy_study

TAU_0, TAU_2 = "cost_sensitive tau=0", "cost_sensitive tau=2"


def ablation(folder, taus=(0, 4), shares=(0.2, 0.3), **keys):
    study = toy_study(
        folder,
        methods=[{"method": "cost_sensitive", "sweep": {"tau": taus}}],
        reference=TAU_0,
        trials=2,
        params={"epochs": 2},
        evaluation={"test": "holdout", "inner_folds": 1, "repeats": 2},
    )
    study["datasets"][0]["sweep"] = {"rare_share": shares}
    return study | keys


def planned(study):
    return plan_study(read_study(study))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    run_inline(ablation(folder), folder / "out")
    return folder


@pytest.fixture
def copied(first, tmp_path):
    return shutil.copytree(first / "out", tmp_path / "out")


def test_each_value_has_its_own_search_and_score(first):
    results = skewtune.load_results(first / "out")
    assert [dataset.swept.values["rare_share"] for dataset in results.datasets] == [0.2, 0.3]
    assert [dataset.class_counts["rare"] for dataset in results.datasets] == [18, 27]
    for method in results.dataset("toy rare_share=0.2").methods:
        assert method.best_params["tau"] == method.swept.values["tau"]
        assert "lr" in method.searched
        assert "tau" not in method.searched
        assert method.test
    assert results.ranking.independent == 1
    assert list(results.leaderboard()["dataset/rare_share"]) == [0.2, 0.2, 0.3, 0.3]


def test_more_values_extend_a_study_to_what_a_new_one_gives(first, copied, tmp_path):
    before = {path: path.read_bytes() for path in copied.rglob("000000.json")}
    wider = ablation(first, taus=(0, 2, 4), shares=(0.2, 0.25, 0.3))
    extended, fresh = run_inline(wider, copied), run_inline(wider, tmp_path / "fresh")
    assert outcome(extended) == outcome(fresh)
    assert extended.method_names == fresh.method_names == (TAU_0, TAU_2, "cost_sensitive tau=4")
    assert [each.name for each in extended.datasets] == [each.name for each in fresh.datasets]
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_cluster_finds_the_study_that_a_value_joins(first):
    stored = StudyDirectory(first / "out").manifest
    assert same_study(planned(ablation(first, shares=(0.2, 0.25, 0.3))), stored).manifest.id == (
        stored.id
    )


def test_a_data_set_may_not_leave_or_join_from_outside_the_sweep(first, copied):
    with pytest.raises(InputError, match=r"'toy rare_share=0\.3' is gone"):
        run_inline(ablation(first, shares=[0.2]), copied)
    study = ablation(first)
    study["datasets"].append({**study["datasets"][0], "name": "other"})
    with pytest.raises(InputError, match=r"'other rare_share=0\.2' is new"):
        run_inline(study, copied)


def test_the_stored_study_file_gives_the_same_study(copied):
    before = skewtune.load_results(copied)
    again = run_inline(copied / "study.yaml", copied, engine=InlineEngine(rounds=0))
    assert outcome(again) == outcome(before)
    assert (again.reference, again.datasets[0].swept) == (TAU_0, before.datasets[0].swept)


@pytest.mark.parametrize("reference", ["cost_sensitive tau=4", None])
def test_another_reference_trains_nothing(first, copied, reference):
    again = run_inline(ablation(first, reference=reference), copied, engine=InlineEngine(rounds=0))
    assert again.reference == skewtune.load_results(copied).reference == reference


def test_an_entry_exports_and_its_study_file_runs(first, tmp_path):
    results = skewtune.load_results(first / "out")
    folder = results.export(tmp_path, "toy rare_share=0.3", TAU_0)
    (dataset,) = planned(folder / "study.yaml").manifest.datasets
    assert dataset.class_counts["rare"] == 27
    assert dataset.methods[0].space.written()["tau"] == 0


def test_the_matrix_has_the_deviation_over_repeats(first):
    results = skewtune.load_results(first / "out")
    values = results.datasets[0].method(TAU_0).repeats["objective"].values
    row = results.matrix().iloc[0]
    assert row[TAU_0] == pytest.approx(np.mean(values))
    assert row[f"{TAU_0}_sd"] == pytest.approx(np.std(values, ddof=1))
    assert "standard deviation of 2 repeats" in results.matrix(format="latex")
    assert "standard deviation of 2 repeats" in results.matrix("sensitivity", format="markdown")


def test_the_positive_classs_rates_and_the_savings_have_a_spread(tmp_path):
    evaluation = {"test": "holdout", "inner_folds": 1, "repeats": 2}
    keys = {"methods": ["linear"], "trials": 1, "objective": "cost=5:1", "evaluation": evaluation}
    run_inline(toy_study(tmp_path, **keys), tmp_path / "out")
    results = skewtune.load_results(tmp_path / "out")
    method, by_repeat = results.datasets[0].methods[0], results.predictions().groupby("fold")
    expected = {name: [] for name in ("sensitivity", "specificity", "precision", "saved_over_none")}
    for _, rows in by_repeat:
        (tn, fp), (fn, tp) = confusion_matrix(rows["label"] == "rare", rows["prediction"] == "rare")
        found = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), 5 * tp - fp
        for values, value in zip(expected.values(), found, strict=True):
            values.append(value)
    for name, values in expected.items():
        assert method.repeats[name].values == pytest.approx(values)
        row = results.matrix(name).iloc[0]
        assert row["linear"] == pytest.approx(np.mean(values))
        assert row["linear_sd"] == pytest.approx(np.std(values, ddof=1))


def test_with_repeats_the_terminal_says_what_the_paired_interval_is_against(first):
    text = printed(skewtune.load_results(first / "out"))
    assert len(re.findall(r"95 % interval +vs reference", text)) == 2


def test_the_stored_study_file_knows_a_sweep_by_its_name(first):
    spec = read_study(first / "out" / "study.yaml", methods=["cost_sensitive"])
    assert [method.label for method in spec.methods] == [TAU_0, "cost_sensitive tau=4"]


def test_the_export_of_a_method_skips_a_data_set_that_lacks_it(copied, tmp_path):
    directory = StudyDirectory(copied)
    whole, other = directory.manifest.datasets
    datasets = whole, other.model_copy(update={"methods": other.methods[1:]})
    directory.write_manifest(directory.manifest.model_copy(update={"datasets": datasets}))
    exported = export_study(copied, to=tmp_path / "exports", method=TAU_0)
    assert [(each.name, each.method) for each in exported.datasets] == [(whole.name, TAU_0)]
    assert len(list((tmp_path / "exports").iterdir())) == 1
    assert exported.unfinished == (other.name,)


def test_a_sweep_over_a_setting_that_the_method_ignores_is_refused(tmp_path):
    study = toy_study(tmp_path, methods=[{"method": "smote", "sweep": {"trees": [1, 2]}}])
    with pytest.raises(InputError, match="smote: sweep: the method does not read trees") as refused:
        planned(study)
    assert len(refused.value.problems) == 1


def test_the_reference_is_a_method_of_the_study_or_its_directory(first):
    spec = read_study(ablation(first, taus=[4]))
    with pytest.raises(InputError, match=f"reference: the study has no method '{TAU_0}'"):
        plan_study(spec)
    assert plan_as(spec, StudyDirectory(first / "out").manifest).manifest.reference == TAU_0
