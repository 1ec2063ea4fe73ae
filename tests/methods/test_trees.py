import pickle

import numpy as np
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from methods.made_up import fold, member
from skewtune_trainables.predictor import ModelError, Stored
from skewtune_trainables.tree_storage import dump_trees
from skewtune_trainables.trees import FEWER_TERMS, BalancedForest, BoostedTrees, TreePredictor


def trained(kind, data, **settings):
    solo = kind(member(data, epochs=4, **settings))
    results = [solo.train_epoch(epoch) for epoch in range(4)]
    return solo.snapshot(), results[-1]


def test_the_forest_differs_from_imbalanced_learns_only_by_chance():
    data = fold((150, 40, 12))
    forest, result = trained(BalancedForest, data, trees=200, min_leaf=3, feature_share=0.5)
    reference = BalancedRandomForestClassifier(
        200, min_samples_leaf=3, max_features=0.5, random_state=0
    ).fit(data.train_inputs, data.train_labels)

    gaps = np.exp(result.val_scores) - reference.predict_proba(data.validation_inputs)
    assert np.abs(gaps).mean() < 0.035
    assert np.abs(gaps.mean(0)).max() < 0.03
    for tree in (forest.ensemble[0], forest.ensemble[-1], reference.estimators_[0]):
        assert tree.tree_.n_node_samples[0] == 3 * 12
        np.testing.assert_allclose(tree.tree_.value[0], 1 / 3)


@pytest.mark.parametrize(
    ("counts", "gap"), [((150, 30), 1e-6), ((150, 40, 12), 1e-6), ((900, 100), 0.03)]
)
def test_boosting_in_stages_is_scikit_learns_in_one_go(counts, gap):
    """Past 255 rows, the bins' edges differ a little."""
    data = fold(counts)
    _, result = trained(BoostedTrees, data, trees=12, leaves=4, min_leaf=5, feature_share=1)
    reference = HistGradientBoostingClassifier(
        max_iter=12,
        max_leaf_nodes=4,
        min_samples_leaf=5,
        l2_regularization=1,
        class_weight="balanced",
    ).fit(data.train_inputs, data.train_labels)
    gaps = np.exp(result.val_scores) - reference.predict_proba(data.validation_inputs)
    assert np.abs(gaps).mean() < gap


@pytest.mark.parametrize("kind", [BalancedForest, BoostedTrees])
def test_a_snapshot_stays_as_it_was(kind):
    data = fold()
    solo = kind(member(data, epochs=4, trees=8))
    result, snapshot = solo.train_epoch(0), solo.snapshot()
    solo.train_epoch(1)
    np.testing.assert_allclose(snapshot.scores(data.validation_inputs), result.val_scores)


def test_on_wide_text_boosting_keeps_the_telling_terms_and_says_so():
    predictor, result = trained(BoostedTrees, fold(width=3000, density=0.05), trees=4, leaves=2)
    assert result.notes == (FEWER_TERMS,)
    assert {0, 1, 2} <= set(predictor.columns.tolist())


@pytest.mark.parametrize("blob", [b"", pickle.dumps([]), dump_trees([]), dump_trees([1])])
def test_what_holds_no_trees_is_refused(blob):
    with pytest.raises(ModelError, match="cannot be loaded"):
        TreePredictor.restore(Stored(blob=blob), trust_code=False)


@pytest.mark.parametrize("kind", [BalancedForest, BoostedTrees])
@pytest.mark.parametrize("link", ["child", "column"])
def test_a_tree_with_a_damaged_link_is_refused(kind, link):
    predictor, _ = trained(kind, fold(), trees=4)
    if kind is BalancedForest:
        tree = predictor.ensemble[0].tree_
        (tree.children_left if link == "child" else tree.feature)[0] = 10_000
    else:
        nodes = predictor.ensemble._predictors[0][0].nodes
        nodes["left" if link == "child" else "feature_idx"][0] = 10_000
    with pytest.raises(ModelError, match="does not exist"):
        TreePredictor.restore(predictor.store(), trust_code=False)
