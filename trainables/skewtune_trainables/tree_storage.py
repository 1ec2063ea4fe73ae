"""Fitted trees as bytes, in skops's format, which unlike a pickle runs no code when it loads."""

import io
import re
import zipfile
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from skewtune_trainables.arrays import Ints
from skewtune_trainables.predictor import ModelError

Ensemble: TypeAlias = list[DecisionTreeClassifier] | HistGradientBoostingClassifier

TRUSTED_TYPES = [
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
]
"""Beside the estimators and arrays that skops trusts by itself."""

_SCHEMA = "schema.json"
_RANDOM_NAME = re.compile(r'(?<="__id__": )\d+|(?<="file": ")[^"]+')


def dump_trees(ensemble: Ensemble) -> bytes:
    """Equal trees give equal bytes: skops's memory addresses and timestamps are replaced."""
    import skops.io  # It imports every estimator, and most rounds store no model.

    names: dict[str, str] = {}
    stable = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops.io.dumps(ensemble))) as source,
        zipfile.ZipFile(stable, "w") as target,
    ):
        schema = _RANDOM_NAME.sub(
            lambda found: names.setdefault(found[0], str(len(names) + 1)),
            source.read(_SCHEMA).decode(),
        )
        target.writestr(zipfile.ZipInfo(_SCHEMA), schema, zipfile.ZIP_DEFLATED)
        for name in source.namelist():
            if name != _SCHEMA:
                entry = zipfile.ZipInfo(names[name])
                target.writestr(entry, source.read(name), zipfile.ZIP_DEFLATED)
    return stable.getvalue()


def load_trees(blob: bytes) -> Ensemble:
    import skops.io

    try:
        ensemble = skops.io.loads(blob, trusted=TRUSTED_TYPES)
        _check_ensemble(ensemble)
    except (AttributeError, TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(f"The stored trees cannot be loaded: {error}") from error
    return ensemble


def _check_ensemble(ensemble: Ensemble) -> None:
    """scikit-learn follows a tree's links unchecked, so a damaged one could crash the process."""
    if isinstance(ensemble, HistGradientBoostingClassifier):
        for nodes in (tree.nodes for stage in ensemble._predictors for tree in stage):
            links = (nodes["left"], nodes["right"], nodes["feature_idx"])
            _check_links(nodes["is_leaf"] == 0, *links, ensemble.n_features_in_)
    elif isinstance(ensemble, list) and ensemble:
        for tree in ensemble:
            links = (tree.tree_.children_left, tree.tree_.children_right, tree.tree_.feature)
            _check_links(links[0] != -1, *links, tree.n_features_in_)
    else:
        raise TypeError("it holds something other than trees")


def _check_links(
    splits: NDArray[np.bool_], left: Ints, right: Ints, columns: Ints, width: int
) -> None:
    parents, children = np.flatnonzero(splits), np.stack([left[splits], right[splits]])
    forward = (parents < children) & (children < len(splits))
    if not (len(splits) and np.all(forward & (columns[splits] >= 0) & (columns[splits] < width))):
        raise ValueError("a tree links to a node or a column that does not exist")
