"""Weights, a baseline and dropped columns keep their meaning after the export."""

import json

import numpy as np
import pandas as pd
import pytest

import skewtune
from inline import run_inline
from loans import loans
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study

QUICK = {"trials": 1, "evaluation": {"test": "holdout", "inner_folds": 2}}


def population(rows, seed):
    """`letter` is sent after a default, and so gives it away."""
    table = loans(rows, seed).drop(columns=["customer", "day"])
    return table.assign(live=1 / (1 + np.exp(-table.live)), letter=table.default == "yes")


def sample(rows, seed):
    """All defaults, and a third of the others."""
    table = population(rows, seed)
    table = table[table.letter | (table.index % 3 == 0)]
    return table.assign(weight=np.where(table.letter, 1, 3))


def refit(*arguments, **keys):
    return skewtune.refit(*arguments, progress=False, **keys)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    sample(1500, 0).to_csv(folder / "loans.csv", index=False)
    data = {"path": folder / "loans.csv", "target": "default", "drop": ["letter"]}
    data |= {"weight": "weight", "baseline": "live"}
    methods = ["linear", {"method": "extra_trees", "params": {"trees": 5}}, "blend"]
    run_inline({"datasets": [data], "methods": methods, **QUICK}, folder / "study")
    return skewtune.load_results(folder / "study")


@pytest.fixture(scope="module")
def export(results, tmp_path_factory):
    return results.export(tmp_path_factory.mktemp("exports"), method="linear")


@pytest.mark.parametrize("threshold_only", [False, True])
def test_a_sample_keeps_its_weights_beside_a_whole_population(export, threshold_only, tmp_path):
    weighted, whole = sample(900, 1), population(300, 2)
    files = [tmp_path / month / "loans.csv" for month in ("may", "june")]
    for table, file in zip((weighted, whole), files, strict=True):
        file.parent.mkdir()
        table.to_csv(file, index=False)
    refitted = refit(export, files, tmp_path / "new", threshold_only=threshold_only)
    used = skewtune.load_model(refitted).contents.reference
    defaults = weighted.letter.sum() + whole.letter.sum()
    assert used.class_shares["yes"] == pytest.approx(defaults / (weighted.weight.sum() + 300))
    assert used.sources == ("may/loans.csv", "june/loans.csv")
    assert any("each row of this file has the weight 1" in note for note in refitted.notes)


def test_a_refit_on_a_lone_file_keeps_its_roles_and_its_features(export, tmp_path):
    table = population(400, 1).drop(columns="live").rename(columns={"default": "outcome"})
    table.to_csv(tmp_path / "all.csv", index=False)
    model = skewtune.load_model(
        refit(export, tmp_path / "all.csv", tmp_path / "new", target="outcome")
    )
    later = sample(600, 2)
    share = np.average(later.letter, weights=later.weight)
    assert model.evaluate(later).positive_share == pytest.approx(share)
    (again,) = plan_study(read_study(tmp_path / "new/study.yaml")).manifest.datasets
    assert tuple(column.name for column in again.data_schema.columns) == model.columns


def test_a_refitted_blend_is_paired_with_the_baseline(results, tmp_path):
    export = results.export(tmp_path / "exports", method="blend")
    config = json.loads((export / "config.json").read_text())
    config |= {"weight_linear": 0.01, "weight_extra_trees": 0.99}
    (export / "config.json").write_text(json.dumps(config))
    refitted = refit(export, [sample(600, 1), sample(600, 2)], tmp_path / "new")
    low, high = refitted.baseline.interval
    assert low < refitted.test.objective - refitted.baseline.test.objective < high
    assert "The baseline 'live'" in refitted.summary
    assert "path: data.parquet" in (tmp_path / "new/study.yaml").read_text()


def test_the_positive_class_stays_where_weights_make_it_the_commonest(export, tmp_path):
    table = population(400, 1)
    refitted = refit(export, table.assign(weight=np.where(table.letter, 50, 1)), tmp_path)
    assert skewtune.load_model(refitted).contents.promise.flags == "yes"


def test_a_mean_over_classes_stays_one_where_another_class_is_the_rarest(tmp_path):
    def graded(counts):
        grade = np.repeat([0, 1, 2], counts)
        return pd.DataFrame({"x": np.random.default_rng(0).normal(grade), "grade": grade})

    keys = {"methods": ["linear"], "objective": "f1", **QUICK}
    run_inline(graded([120, 80, 40]), tmp_path / "study", "grade", **keys)
    export = skewtune.load_results(tmp_path / "study").export(tmp_path / "exports")
    refitted = refit(export, graded([120, 40, 80]), tmp_path / "new")
    assert skewtune.load_model(refitted).contents.promise.positive is None


def test_a_class_of_no_weight_is_absent(export, tmp_path):
    table = sample(600, 1)
    table = table.assign(weight=table.weight.mask(table.letter, 0))
    evaluation = skewtune.load_model(export).evaluate(table)
    assert (evaluation.test, evaluation.promise) == (None, "unclear")
    with pytest.raises(InputError, match="weight above 0, and 'yes' has 0"):
        refit(export, table, tmp_path, threshold_only=True)


def test_a_baseline_on_another_scale_is_not_beaten(export):
    model, table = skewtune.load_model(export), sample(600, 1)
    assert model.evaluate(table).baseline
    evaluation = model.evaluate(table.assign(live=1000 * table.live))
    assert evaluation.baseline is None
    assert any("another scale" in note for note in evaluation.notes)


def test_the_card_names_the_file_but_not_its_folder(export):
    for name in ("model_card.md", "export.json"):
        text = (export / name).read_text()
        assert ("loans.csv" in text, "private" in text) == (True, False)


def test_no_group_is_no_role(tmp_path):
    run_inline(population(200, 0), tmp_path, "default", group="none", methods=["linear"], **QUICK)
    assert skewtune.load_results(tmp_path).datasets[0].roles.group is None


def test_a_shared_access_signature_is_a_credential():
    assert without_credentials("https://a/b.csv?sp=r&sig=x%2By&v=2") == "https://a/b.csv?sp=r&v=2"


@pytest.mark.parametrize(
    ("keys", "is_noted"), [({}, True), ({"time": "none"}, False), ({"split": "part"}, False)]
)
def test_dates_get_no_note_where_the_splits_are_meant(keys, is_noted):
    table = loans(300, 0, signal=0).drop(columns="customer")
    table = table.assign(part=np.resize(["train", "validation", "test"], 300))
    study = {"datasets": [{"data": table, "target": "default", **keys}], "methods": ["linear"]}
    (dataset,) = plan_study(read_study(study)).manifest.datasets
    assert any("Holds dates" in note for note in dataset.notes) == is_noted
