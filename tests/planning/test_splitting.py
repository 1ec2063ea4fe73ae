import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.planning import splitting
from skewtune.planning.plan import plan_study
from skewtune.planning.preview import preview
from skewtune.planning.source import read_study
from skewtune.planning.stratifying import stratified_parts
from skewtune.spec.study import Evaluation
from toy import toy_study, toy_table


def splits_of(study):
    return plan_study(read_study(study)).splits["toy"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(2, 6), st.integers(0, 99))
def test_each_class_is_dealt_evenly(counts, parts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    dealt = stratified_parts(labels, np.arange(len(labels)), parts, np.random.default_rng(seed))
    for label in range(len(counts)):
        assert np.ptp(np.bincount(dealt[labels == label], minlength=parts)) <= 1


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1), st.integers(2, 5))
def test_a_group_is_never_parted(rows, parts):
    labels, groups = np.array(rows).T
    dealt = stratified_parts(labels, groups, parts, np.random.default_rng(0))
    assert all(len(set(dealt[groups == group])) == 1 for group in groups)


def parts_group_by_group(labels, groups, parts, rng):
    """The rule that stored studies were split by, with no shortcut."""
    group_of = np.unique(groups, return_inverse=True)[1]
    rows = np.zeros((group_of.max() + 1, labels.max() + 1), int)
    np.add.at(rows, (group_of, labels), 1)
    shares = rows / np.maximum(rows.sum(0), 1)
    filled, sizes = np.zeros((parts, rows.shape[1])), np.zeros(parts, int)
    part_of = np.empty(len(rows), int)
    for group in np.argsort(-shares.max(1) * rng.uniform(0.5, 1.5, len(rows))):
        crowding = [sum(own) for own in (filled * shares[group]).tolist()]
        part_of[group] = part = np.lexsort([sizes, crowding])[0]
        filled[part] += shares[group]
        sizes[part] += rows[group].sum()
    return rng.permutation(parts)[part_of[group_of]]


def test_the_parts_are_those_of_the_plain_rule():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        rows, parts = rng.integers(1, 400), rng.integers(2, 7)
        shares = rng.dirichlet(np.full(rng.integers(2, 6), 0.5))
        labels = rng.choice(len(shares), rows, p=shares)
        groups = np.arange(rows) // rng.choice([1, 1, 3])
        is_joined = rng.random(rows) < rng.choice([0, 0.05, 0.9])
        groups[is_joined] = rng.integers(rows // 4 + 1, size=is_joined.sum())
        found, expected = (
            split(labels, groups, parts, np.random.default_rng(seed))
            for split in (stratified_parts, parts_group_by_group)
        )
        assert list(found) == list(expected), seed


def test_nested_folds_test_each_row_once_per_repeat(tmp_path):
    splits = splits_of(toy_study(tmp_path, evaluation={"repeats": 2}))
    for repeat in (1, 2):
        tested = np.concatenate([splits.test_rows(f"r{repeat}f{fold}") for fold in (1, 2, 3)])
        assert sorted(tested) == list(range(120))
    assert set(splits.test_rows("r1f1")) != set(splits.test_rows("r2f1"))
    assert len(splits.search_rows("final")) == 120


@pytest.mark.parametrize("mode", ["nested", "holdout", "none"])
@pytest.mark.parametrize("inner_folds", [1, 3])
def test_no_group_or_repeated_row_crosses_a_split(tmp_path, mode, inner_folds):
    table = toy_table().assign(clinic=np.arange(120) // 2)
    twins = table.iloc[::7].assign(clinic=np.arange(100, 118), kind="rare")
    table = pd.concat([table, twins], ignore_index=True)
    study = toy_study(tmp_path, table, evaluation={"test": mode, "inner_folds": inner_folds})
    study["datasets"][0]["group"] = "clinic"
    splits = splits_of(study)
    for name in splits.by_fold:
        assert len(splits.inner_folds(name)) == inner_folds
        for fold in splits.inner_folds(name):
            sides = [table.iloc[rows] for rows in (fold.train, fold.validation)]
            sides.append(table.iloc[splits.test_rows(name)])
            assert sum(map(len, sides)) == len(table)
            for column in ("clinic", "a"):
                assert sum(side[column].nunique() for side in sides) == table[column].nunique()


@pytest.mark.parametrize(
    ("rare", "mode"), [(3, "holdout"), (5, "nested"), (59, "nested"), (60, "holdout")]
)
def test_a_large_table_is_nested_where_a_holdout_would_test_too_few(
    tmp_path, monkeypatch, rare, mode
):
    monkeypatch.setattr(splitting, "MOST_NESTED_ROWS", 100)
    evaluation = Evaluation(folds=3, inner_folds=3)
    (entry,) = read_study(toy_study(tmp_path, toy_table((200, rare)))).datasets
    assert splitting.evaluation_mode(load_dataset(entry), evaluation) == mode


@pytest.mark.parametrize(
    ("rare", "test", "tested"),
    [(5, "auto", 5), (30, "holdout", 10), (30, "auto", 0), (5, "none", 0)],
)
def test_check_warns_of_too_few_test_rows(tmp_path, rare, test, tested):
    study = toy_study(tmp_path, toy_table((200, rare)), evaluation={"test": test})
    (dataset,) = preview(plan_study(read_study(study)), workers=1).datasets
    assert [f"'rare' ({tested})" in note for note in dataset.notes] == [True] * bool(tested)


def test_a_table_of_constant_columns_is_refused_for_that(tmp_path):
    with pytest.raises(InputError, match=r"^toy: every column to predict from is constant[^\n]*$"):
        splits_of(toy_study(tmp_path, toy_table().assign(a=1, b="x", c=None, d=0)))
