"""Trees as ONNX's `TreeEnsembleRegressor`, which sums their leaves."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from skewtune.export.onnx_graph import ML
from skewtune_trainables.decisions.calibration import log_softmax
from skewtune_trainables.tree_predictor import TreePredictor, rounded_down

if TYPE_CHECKING:
    from skewtune_trainables.boosting import BoosterPredictor


class Branch(NamedTuple):
    column: int
    mode: str
    values: list[float]
    """A row goes left if it passes the test against any of these."""
    left: Any
    right: Any


Node = Branch | dict[int, float]
"""A leaf has what it adds to each output."""


def tree_scores(predictor: TreePredictor, rows: Any) -> Any:
    def read(node: tuple[int, int]) -> Node:
        link, output = node
        if link < 0:
            return dict(enumerate(predictor.values[~link].tolist(), output))
        column, threshold = predictor.columns[predictor.features[link]], predictor.thresholds[link]
        left, right = ((child, output) for child in predictor.children[link].tolist())
        return Branch(int(column), "BRANCH_LEQ", [float(threshold)], left, right)

    base, roots = (
        predictor.base,
        zip(predictor.roots.tolist(), predictor.outputs.tolist(), strict=True),
    )
    sums = _sums(rows, roots, read, base.size).astype(np.float64) + base.ravel()
    logits = np.log(sums) if predictor.sums == "votes" else sums
    groups = np.arange(base.size).reshape(base.shape)
    first, *others = (np.exp(log_softmax(logits[:, group])) for group in groups)
    return np.log(sum(others, first) / len(base)).astype(np.float32)


def booster_scores(predictor: "BoosterPredictor", rows: Any) -> Any:
    from skewtune_trainables.boosting import with_codes

    def read(node: tuple[dict[str, Any], int]) -> Node:
        split, output = node
        if "leaf_value" in split:
            return {output: split["leaf_value"]}
        column, threshold = split["split_feature"], split["threshold"]
        left, right = (split["left_child"], output), (split["right_child"], output)
        if split["decision_type"] == "==":
            return Branch(column, "BRANCH_EQ", list(map(float, threshold.split("||"))), left, right)
        return Branch(
            column, "BRANCH_LEQ", rounded_down(np.array([threshold])).tolist(), left, right
        )

    dump = predictor.booster.dump_model(predictor.trees)
    each = dump["num_tree_per_iteration"]
    roots = [
        (tree["tree_structure"], index % each if each > 1 else 1)
        for index, tree in enumerate(dump["tree_info"])
    ]
    return _sums(with_codes(rows, predictor.one_hot), roots, read, max(each, 2))


def _sums(rows: Any, roots: Iterable[Any], read: Callable[[Any], Node], outputs: int) -> Any:
    lists: dict[str, list[Any]] = defaultdict(list)

    def add(prefix: str, **values: Any) -> None:
        for key, value in values.items():
            lists[f"{prefix}_{key}"].append(value)

    for tree, root in enumerate(roots):
        waiting, taken = [(0, root)], 1
        for number, handle in waiting:
            if isinstance(node := read(handle), dict):
                links = {"truenodeids": 0, "falsenodeids": 0}
                add(
                    "nodes",
                    treeids=tree,
                    nodeids=number,
                    modes="LEAF",
                    featureids=0,
                    values=0.0,
                    **links,
                )
                for output, weight in node.items():
                    add("target", treeids=tree, nodeids=number, ids=output, weights=float(weight))
                continue
            left, right = taken + len(node.values) - 1, taken + len(node.values)
            chain = [number, *range(taken, left), right]
            for value, own, after in zip(node.values, chain, chain[1:], strict=False):
                links = {"truenodeids": left, "falsenodeids": after}
                add(
                    "nodes",
                    treeids=tree,
                    nodeids=own,
                    modes=node.mode,
                    featureids=node.column,
                    values=value,
                    **links,
                )
            waiting += [(left, node.left), (right, node.right)]
            taken = right + 1
    empty = np.empty((0, outputs), np.float32)
    return rows.graph.add(
        "TreeEnsembleRegressor", empty, rows, domain=ML, n_targets=outputs, **lists
    )
