"""LightGBM, with class costs and early stopping. It is stored in LightGBM's own text format."""

import sys
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from skewtune_trainables.api import (
    ROUND_SETTINGS,
    Config,
    DataShape,
    EpochResult,
    Member,
    Method,
    OneByOne,
    Setting,
)
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.encoders.widths import read_share
from skewtune_trainables.fitting import log_loss, row_weights
from skewtune_trainables.models.lightgbm_shap import LeafPaths
from skewtune_trainables.models.lightgbm_text import BoostedArrays
from skewtune_trainables.own_code import CodeError
from skewtune_trainables.predictor import ModelError, Stored
from skewtune_trainables.tau import TAU, class_costs
from skewtune_trainables.trees import (
    FEATURE_SHARE,
    LEAVES,
    MIN_LEAF,
    SHRINKAGE,
    WALK_SECONDS,
)

USUAL_TREES = 200
"""Where it stops early."""
TREES_PER_EPOCH = 20
ROWS_FOR_TRAIN_LOSS = 500
LARGEST_LEAF = 2.0
"""Before shrinkage. A rare class's first leaves would else be huge, as their curvature is tiny."""
MOST_TEXT_BYTES = 2**30
ROWS_WORTH_THE_LIBRARY = 2048
"""It is quicker than NumPy on many rows, but takes a second to import."""
OPENMP_CURES = {
    "darwin": "run `brew install libomp`",
    "linux": "run `apt-get install libgomp1` or `dnf install libgomp`",
    "win32": "install Microsoft's Visual C++ Redistributable",
}

SETTINGS = {
    "tau": TAU,
    **ROUND_SETTINGS,
    "min_leaf": MIN_LEAF,
    "feature_share": FEATURE_SHARE,
    "leaves": LEAVES,
    "shrinkage": SHRINKAGE,
    "leaf_penalty": Setting(
        1.0,
        "The L2 penalty on the values of LightGBM's leaves.",
        search={"low": 0.1, "high": 50, "log": True},
        at_least=0,
        at_most=1e9,
    ),
    "row_share": Setting(
        1.0,
        "The share of the rows that each of LightGBM's trees is grown on.",
        search={"low": 0.5, "high": 1},
        above=0,
        at_most=1,
    ),
    "random_cuts": Setting(
        False,
        "Whether LightGBM tries one random cut of each input, as extremely randomised trees do.",
        search={"choices": [False, True]},
    ),
    "native_categories": Setting(
        True,
        "Whether LightGBM splits on sets of categories, or on one at a time.",
        search={"choices": [True, False]},
    ),
}


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise CodeError(f"LightGBM cannot be loaded: {error}. Install it with pip.") from None
    except OSError as error:
        cure = OPENMP_CURES.get(sys.platform, "install it")
        # On macOS, further lines list every folder that was tried.
        cause = str(error).partition("\n")[0]
        raise CodeError(
            f"LightGBM cannot be loaded. It needs OpenMP, which pip does not install: {cure}. "
            f"The system says: {cause}"
        ) from None
    return lightgbm


def _has_lightgbm() -> bool:
    """A folder of that name imports too, and the library may lack OpenMP."""
    try:
        return hasattr(import_lightgbm(), "Booster")
    except CodeError:
        return False


@dataclass(frozen=True, eq=False)
class BoosterPredictor:
    """Once restored it can predict with NumPy alone, to the same bits as LightGBM does."""

    kind: ClassVar[str] = "lightgbm"
    source: Any
    """A booster, which may grow on, or a stored one's text."""
    trees: int
    """Only the first so many for each class count."""
    one_hot: Ints
    """`[category columns, 2]`: where the inputs start and stop that it reads as one code."""

    @cached_property
    def text(self) -> str:
        is_stored = isinstance(self.source, str)
        return str(self.source if is_stored else self.source.model_to_string(self.trees))

    @cached_property
    def arrays(self) -> BoostedArrays:
        return BoostedArrays.from_text(self.text)

    @cached_property
    def booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.text)

    @cached_property
    def paths(self) -> LeafPaths:
        return LeafPaths.of(self.arrays)

    def scores(self, inputs: Inputs) -> Floats:
        rows = with_codes(inputs, self.one_hot)
        if not isinstance(self.source, str):
            return _margins(self.source, rows, 0, self.trees)
        if rows.shape[0] >= ROWS_WORTH_THE_LIBRARY and _has_lightgbm():
            return _margins(self.booster, rows, 0, self.trees)
        return self.arrays.margins(rows)

    def contributions(self, inputs: Floats) -> Floats:
        """`[rows, inputs, classes]`, by LightGBM's TreeSHAP. A code's is its first input's."""
        rows, outputs = with_codes(inputs, self.one_hot), self.arrays.outputs
        if _has_lightgbm():
            own = self.booster.predict(rows, pred_contrib=True, num_threads=1)
            own = own.reshape(len(rows), outputs, -1)[:, :, :-1].transpose(0, 2, 1)
        else:
            own = np.array([self.paths.contributions(row) for row in rows])
        coded = [np.arange(*stretch) for stretch in self.one_hot]
        plain = np.setdiff1d(np.arange(inputs.shape[1]), np.concatenate([[], *coded]))
        places = np.append(plain, self.one_hot[:, 0])
        found = np.zeros((*inputs.shape, max(outputs, 2)))
        found[:, places, -outputs:] = own
        return found

    def onnx(self, inputs: Any) -> Any:
        return self.arrays.onnx(with_codes(inputs, self.one_hot))

    def store(self) -> Stored:
        blob = zlib.compress(self.text.encode(), 1)
        return Stored({"trees": self.trees}, {"one_hot": self.one_hot}, blob)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        try:
            text = zlib.decompressobj().decompress(stored.blob, MOST_TEXT_BYTES).decode()
            predictor = cls(text, stored.settings["trees"], stored.arrays["one_hot"])
            _ = predictor.arrays
        except (zlib.error, LookupError, ValueError, OverflowError) as error:
            raise ModelError(f"The stored trees cannot be loaded: {error}") from error
        return predictor


def with_codes(inputs: Any, one_hot: Ints) -> Any:
    """Each stretch of one-hot inputs as one last column: its position from 1, or 0 for none."""
    if not len(one_hot):
        return inputs
    stretches = tuple(map(tuple, one_hot.tolist()))
    others, coded, positions = _coding(stretches, inputs.shape[1])
    return np.hstack([inputs[:, others], inputs[:, coded] @ positions])


@lru_cache(64)
def _coding(stretches: tuple[tuple[int, ...], ...], width: int) -> tuple[Ints, Ints, Floats]:
    first, last = stretches[0][0], stretches[-1][1]
    positions = np.zeros((last - first, len(stretches)), np.float32)
    for column, (start, stop) in enumerate(stretches):
        positions[start - first : stop - first, column] = np.arange(stop - start) + 1
    return np.r_[:first, last:width], np.arange(first, last), positions


class Boosting:
    def __init__(self, member: Member) -> None:
        lightgbm = import_lightgbm()
        config, data = member.config, member.data
        stretches = (
            data.layout.one_hot if config.native_categories and not data.layout.sparse else ()
        )
        self._one_hot = np.array(stretches, np.int64).reshape(-1, 2)
        rows, labels = with_codes(data.train_inputs, self._one_hot), data.train_labels
        weights, signs = row_weights(member), data.layout.monotone
        classes, width = data.layout.classes, rows.shape[1]
        params = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "learning_rate": config.shrinkage,
            "num_leaves": config.leaves,
            "min_data_in_leaf": config.min_leaf,
            "feature_fraction": config.feature_share,
            "bagging_fraction": config.row_share,
            "bagging_freq": 1,
            "lambda_l2": config.leaf_penalty,
            "extra_trees": config.random_cuts,
            "max_delta_step": LARGEST_LEAF,
            "min_data_per_group": 20,
            "seed": member.seed % 2**31,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "verbosity": -1,
        }
        if signs:  # They are those of numbers, which stand first, with or without the codes.
            params["monotone_constraints"] = signs[:width]
        categorical = list(range(width - len(self._one_hot), width))
        binned = lightgbm.Dataset(
            _taken(rows),
            labels,
            weight=weights / weights.mean(),
            categorical_feature=categorical,
            params=params,
        )
        self._booster, self._trees = lightgbm.Booster(params, binned), 0
        sample = np.random.default_rng(data.seed).permutation(len(labels))[:ROWS_FOR_TRAIN_LOSS]
        self._watched = [
            data.train[sample].with_features(rows[sample]),
            data.validation.with_features(with_codes(data.validation_inputs, self._one_hot)),
        ]
        self._member = member
        self._scores: list[Floats] = [
            np.zeros((len(own), classes), np.float32) for own in self._watched
        ]

    def train_epoch(self, epoch: int) -> EpochResult:
        for _ in range(TREES_PER_EPOCH):
            self._booster.update()
        before, self._trees = self._trees, self._booster.current_iteration()
        losses = []
        for index, rows in enumerate(self._watched):
            if self._trees > before:  # With no split left to make, it stops growing.
                added = _margins(self._booster, rows.features, before, self._trees - before)
                self._scores[index] = self._scores[index] + added
            weights = row_weights(self._member, rows)
            losses.append(log_loss(self._scores[index], rows.labels, weights))
        return EpochResult(losses[0], losses[1], self._scores[1])

    def snapshot(self) -> BoosterPredictor:
        return BoosterPredictor(self._booster, self._trees, self._one_hot)


def _margins(booster: Any, rows: Inputs, first: int, trees: int) -> Floats:
    raw = booster.predict(_taken(rows), first, trees, raw_score=True, num_threads=1)
    return np.asarray(raw if raw.ndim == 2 else np.column_stack([0 * raw, raw]), np.float32)


def _taken(rows: Inputs) -> Any:
    """LightGBM takes SciPy's sparse matrices, but not its sparse arrays."""
    from scipy.sparse import csr_matrix

    return rows if isinstance(rows, np.ndarray) else csr_matrix(rows)


def _seconds(config: Config, shape: DataShape) -> float:
    classes, rows = len(shape.class_counts), sum(shape.class_counts)
    read = shape.inputs * config.feature_share * read_share(config, shape)
    tree = 1e-4 + config.leaves * (4e-6 + 2e-7 * read) + rows * (8e-8 + 1.5e-9 * read)
    return float(0.01 + USUAL_TREES * (classes if classes > 2 else 1) * tree)


METHOD = Method(
    "lightgbm",
    "LightGBM, with the class costs of `cost_sensitive`. An epoch is 20 trees. It ends at 2,000 "
    "trees, or once the validation loss has not fallen for three epochs.",
    SETTINGS,
    fixed={"epochs": 100, "encoding": "standard"},
    class_weights=class_costs,
    learner=lambda members, device: OneByOne({member: Boosting(member) for member in members}),
    seconds=_seconds,
    row_seconds=lambda config: USUAL_TREES * WALK_SECONDS,
    holds_monotone=True,
    patience=3,
    warm_start=True,
)
