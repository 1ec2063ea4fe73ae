"""Reads the trees of version-1 models: scikit-learn's objects in skops's zip of JSON and arrays.

It needs neither library, so these models open whichever versions are installed. The names below
are those of the stored format, and must not follow scikit-learn's.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Ints
from skewtune_trainables.predictor import ModelError, Stored
from skewtune_trainables.tree_predictor import HALF_VOTE, Tree, TreePredictor

# Real trees unpack to a few times their size, and to more only with many classes.
MOST_INFLATION = 100
SPARE_BYTES = 2**26


class SkopsTrees:
    def __init__(self, blob: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(blob))
        self._bytes_left = MOST_INFLATION * len(blob) + SPARE_BYTES

    @classmethod
    def restore(cls, stored: Stored) -> TreePredictor:
        try:
            trees = cls(stored.blob)
            schema = json.loads(trees._read("schema.json"))
            if schema["__class__"] == "list":
                return trees._forest(schema["content"])
            return trees._boosting(_attributes(schema), stored.arrays.get("columns"))
        except Exception as error:  # zipfile, zlib, json and NumPy each have their own kinds.
            raise ModelError(f"The stored trees cannot be loaded: {error}") from error

    def _forest(self, estimators: list[Any]) -> TreePredictor:
        trees = []
        for estimator in estimators:
            state = _attributes(_attributes(estimator)["tree_"])
            nodes, shares = self._array(state["nodes"]), self._array(state["values"])[:, 0]
            splits = (nodes[name] for name in ("left_child", "right_child", "feature", "threshold"))
            trees.append(Tree._make([nodes["left_child"] == -1, *splits, shares, 0]))
        return TreePredictor.from_trees(trees, np.full(shares.shape[1], HALF_VOTE), "votes")

    def _boosting(self, state: dict[str, Any], columns: Ints | None) -> TreePredictor:
        baseline = self._array(state["_baseline_prediction"]).ravel()
        first = int(len(baseline) == 1)  # Of two classes, only the second has trees.
        trees = []
        for stage in state["_predictors"]["content"]:
            for output, predictor in enumerate(stage["content"], first):
                nodes = self._array(_attributes(predictor)["nodes"])
                read = nodes["feature_idx"] if columns is None else columns[nodes["feature_idx"]]
                splits = nodes["left"], nodes["right"], read, nodes["num_threshold"]
                trees.append(Tree(nodes["is_leaf"] != 0, *splits, nodes["value"][:, None], output))
        return TreePredictor.from_trees(trees, np.pad(baseline, (first, 0)), "logits")

    def _array(self, node: dict[str, Any]) -> Any:
        return np.lib.format.read_array(io.BytesIO(self._read(node["file"])), allow_pickle=False)

    def _read(self, name: str) -> bytes:
        entry = self._archive.getinfo(name)
        self._bytes_left -= entry.file_size
        # zipfile unpacks only this method in bounded steps.
        if self._bytes_left < 0 or entry.compress_type != zipfile.ZIP_DEFLATED:
            raise ValueError("unpacking them could take too much memory")
        with self._archive.open(entry) as file:
            return file.read(entry.file_size)


def _attributes(node: Any) -> Any:
    return node["content"]["content"]
