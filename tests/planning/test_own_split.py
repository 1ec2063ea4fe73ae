"""A `split` column names the validation and test rows."""

import numpy as np
import pytest

from inline import run_inline
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from toy import toy_study, toy_table


def parted(parts=("train", "train", "validation", "test")):
    table = toy_table((120, 40))
    return table.assign(part=np.resize(parts, len(table)))


def study_of(folder, table, evaluation=None, **keys):
    study = toy_study(folder, table, methods=["linear"], trials=1, evaluation=evaluation or {})
    study["datasets"][0] |= {"split": "part", **keys}
    return study


def planned(*arguments, **keys):
    plan = plan_study(read_study(study_of(*arguments, **keys)))
    return plan.manifest.datasets[0], next(iter(plan.splits["toy"].by_fold.values()))


def rows_of(table, *parts):
    return np.flatnonzero(table["part"].isin(parts)).tolist()


def test_the_parts_are_the_one_fold_and_the_test_set(tmp_path):
    plan, split = planned(tmp_path, table := parted())
    (fold,) = split.inner
    assert fold.train.tolist() == rows_of(table, "train")
    assert fold.validation.tolist() == rows_of(table, "validation")
    assert split.test.tolist() == rows_of(table, "test")
    assert (plan.evaluation, plan.training_counts) == ("given", {"common": 90, "rare": 30})


def test_a_refit_also_trains_on_the_validation_rows(tmp_path):
    _, split = planned(tmp_path, table := parted(), {"refit": True})
    assert split.inner[-1].train.tolist() == rows_of(table, "train", "validation")


def test_without_validation_rows_the_training_rows_are_cut_into_folds(tmp_path):
    _, split = planned(tmp_path, table := parted(("train", "train", "test")))
    assert len(split.inner) == 3
    assert sorted(np.concatenate([f.validation for f in split.inner])) == rows_of(table, "train")


def test_without_test_rows_there_is_no_test_score(tmp_path):
    plan, split = planned(tmp_path, table := parted(("train", "train", "validation")))
    assert plan.evaluation == "none"
    assert split.inner[0].validation.tolist() == rows_of(table, "validation")
    assert any("no test score" in note for note in plan.notes)


def test_copies_of_training_rows_are_not_scored(tmp_path):
    table = parted()
    table.loc[[2, 3], list("abcd")] = table.loc[0, list("abcd")].to_numpy(float)
    plan, split = planned(tmp_path, table)
    assert split.inner[0].validation.tolist() == rows_of(table, "validation")[1:]
    assert split.test.tolist() == rows_of(table, "test")[1:]
    for part in ("validation", "test"):
        assert any(note.startswith(f"Left out 1 {part} row with a copy") for note in plan.notes)


def test_a_class_with_no_validation_row_is_named(tmp_path):
    table = parted()
    table.loc[(table["kind"] == "rare") & (table["part"] == "validation"), "part"] = "train"
    with pytest.raises(InputError, match="the validation set has no row of class 'rare'"):
        planned(tmp_path, table)


def test_by_time_the_parts_must_follow_each_other(tmp_path):
    table = parted()
    table["day"] = table["part"].map({"train": 0, "validation": 200, "test": 400}) + table.index
    _, split = planned(tmp_path, table, time="day")
    assert [f.validation.tolist() for f in split.inner] == [rows_of(table, "validation")]
    table.loc[2, "day"] = 1
    with pytest.raises(InputError, match="the validation set starts at 1, before the training"):
        planned(tmp_path, table, time="day")


def test_another_evaluation_says_that_it_overrules_the_parts(tmp_path):
    plan, split = planned(tmp_path, parted(), {"test": "holdout"})
    assert len(split.inner) == 3
    assert any("'split' is not used" in note for note in plan.notes)


def test_other_parts_are_another_study(tmp_path):
    assert run_inline(study_of(tmp_path, parted()), tmp_path / "out").state == "finished"
    moved = parted(("train", "validation", "train", "test"))
    with pytest.raises(InputError, match="the data has changed"):
        run_inline(study_of(tmp_path, moved), tmp_path / "out")


@pytest.mark.parametrize("inner_folds", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_beside_a_test_set_two_training_rows_make_a_class(tmp_path, inner_folds, seed):
    table = toy_table((60 + seed, 30, 3)).assign(part="train")
    table.loc[table.groupby("kind").tail(1).index, "part"] = "test"
    _, split = planned(tmp_path, table, {"inner_folds": inner_folds})
    validated = np.concatenate([fold.validation for fold in split.inner])
    for rows in (validated, *(fold.train for fold in split.inner)):
        assert table["kind"][rows].nunique() == 3
