"""A scikit-learn classifier that trains one config, just as a study's round does."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skewtune.common.errors import InputError, SkewtuneError
from skewtune.common.paths import user_path
from skewtune.data import read_inputs, read_new_rows
from skewtune.data.schema import InputSchema
from skewtune.export.config import CONFIG, ExportedConfig
from skewtune.export.folder import CONTENTS, ExportFolder
from skewtune.export.loading import checked_prevalence
from skewtune.planning.spaces import Sizes, plan_method
from skewtune.planning.splitting import SINGLE_SPLIT_PARTS
from skewtune.planning.stratifying import stratified_parts
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.settings import objective_for
from skewtune.spec.study import MethodSpec
from skewtune.spec.validation import validated
from skewtune.store import migrate
from skewtune.store.files import read_stored
from skewtune_trainables.api import DataShape
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.encoders.widths import expected_width
from skewtune_trainables.methods import BLEND
from skewtune_trainables.own_code import CodeError, importable
from skewtune_trainables.predictor import ModelError
from skewtune_trainables.predictors.ensemble import Encoded
from skewtune_trainables.predictors.files import from_bytes
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.round.subsampling import pooled_validation
from skewtune_trainables.round.training import run_round
from skewtune_trainables.rows import Features, Rows


class SkewtuneClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that trains one config on inner folds, and averages their models.

    Rows are numbers, with NaN for a missing one, or a DataFrame, whose columns are read as a study
    reads them. Probabilities and the objective's operating point are fitted out of fold.

    Args:
        config: An export's folder, its `config.json`, or a dict of the same keys.
        random_state: Replaces the config's `seed`.
        device: Where a network trains, such as `cuda`.
        reading: A data set's keys for reading columns, such as `types`, `day_first` and
            `encoder`. With an `encoder`, which an export brings along, rows may also be images.

    Example:
        >>> classifier = SkewtuneClassifier({"method": "cost_sensitive", "tau": 2, "lr": 0.01})
        >>> classifier.fit(X, y).predict_proba(X_new)
    """

    def __init__(
        self,
        config: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        *,
        random_state: int | np.random.RandomState | None = None,
        device: str = "cpu",
        reading: Mapping[str, Any] | None = None,
    ) -> None:
        self.config = config
        self.random_state = random_state
        self.device = device
        self.reading = reading

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        exported = _read_config(self.config)
        if exported.method == BLEND.name:
            raise InputError("config: a blend is no single config. `load_model` loads it as it is.")
        y = validate_data(self, y=y)
        features = self._features(X, fitting=True)
        check_consistent_length(features.numbers, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class only, and it takes at least two.")

        seed = exported.seed
        if self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31))
        counts = dict(zip(map(str, self.classes_), np.bincount(labels).tolist(), strict=True))
        objective = objective_for(
            exported.objective, counts, exported.positive, exported.confidence
        )
        rows = Rows(features, labels.astype(np.int64))
        try:
            with importable(Path.cwd()):
                round_ = _round(exported, objective, features, labels, seed)
                record, artifacts = run_round(round_, rows, self.device)
                if not (artifacts and artifacts.model):
                    causes = record.notes or ["The training diverged. Try a lower lr."]
                    raise SkewtuneError(" ".join(causes))
                model = from_bytes(artifacts.model, trust_code=True)
        except (CodeError, ModelError) as error:
            raise InputError(str(error)) from error
        self.model_ = replace(model, folds=tuple(map(_in_float64, model.folds)))
        self.decision_ = objective.decide(
            pooled_validation(rows, round_.folds), artifacts.out_of_fold
        )
        if self.decision_.point and self.decision_.point.shortfall:
            logging.getLogger("skewtune").warning(self.decision_.point.shortfall)
        self.best_epoch_ = record.trials[0].best_epoch
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self._scores(X)
        return np.asarray(self.classes_[self.decision_.predict(scores)])

    def predict_proba(self, X: ArrayLike, prevalence: float | None = None) -> Floats:
        """`[rows, classes]`. With rare classes, the prediction is often not the likeliest."""
        scores = self._scores(X)
        return np.exp(self.decision_.log_probabilities(scores, checked_prevalence(prevalence)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """`[rows, classes]`; of two classes `[rows]`, above 0 for the second."""
        scores = self._scores(X)
        margins = self.decision_.margins(scores)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "model_")
        return np.asarray(self.model_.scores(self._features(X, fitting=False)))

    def _features(self, X: Any, fitting: bool) -> Features:
        if fitting:
            self._schema: InputSchema | None = None
            reading = _exported_encoder(self.config) | dict(self.reading or {})
            self._options = validated(ReadOptions, reading, "reading")
        has_cells = isinstance(X, pd.DataFrame) or self._options.encoder
        if self._schema is None and not (fitting and has_cells):
            numbers = validate_data(
                self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan"
            )
            return Features(numbers, np.zeros((len(numbers), 0), np.int32))

        table = X
        if getattr(X, "ndim", 2) < 3:
            table = pd.DataFrame(validate_data(self, X, reset=fitting, skip_check_array=True))
        if self._schema is None:
            self._schema, features, notes = read_inputs(table, self._options)
        else:
            if isinstance(table, pd.DataFrame) and not self._schema.image_shape:
                table = table.set_axis([column.name for column in self._schema.columns], axis=1)
            rows = read_new_rows(
                table, self._schema, self._options.model_copy(update={"encoder": None})
            )
            features, notes = rows.features, list(rows.notes)
        for note in notes:
            logging.getLogger("skewtune").warning(note)
        return features


def _read_config(config: Mapping[str, Any] | str | os.PathLike[str] | None) -> ExportedConfig:
    if config is None or isinstance(config, Mapping):
        return validated(ExportedConfig, migrate.config(dict(config or {})), "config")
    path = user_path(config)
    path = path / CONFIG if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"config: there is no file {path}.")
    return read_stored(path, ExportedConfig, migration=migrate.config)


def _exported_encoder(config: Mapping[str, Any] | str | os.PathLike[str] | None) -> dict[str, Any]:
    if not isinstance(config, str | os.PathLike) or not (user_path(config) / CONTENTS).is_file():
        return {}
    if (encoder := ExportFolder(user_path(config)).contents().data_schema.encoder) is None:
        return {}
    name = "@".join(filter(None, (encoder.name, encoder.revision)))
    return {"encoder": name, "image_size": encoder.image_size}


def _round(
    exported: ExportedConfig, objective: Objective, features: Features, labels: Ints, seed: int
) -> Round:
    own = {"estimator": exported.params["estimator"]} if "estimator" in exported.params else {}
    params = {key: value for key, value in exported.params.items() if key not in own}
    chosen = {"method": exported.method} if "method" in exported.model_fields_set or not own else {}
    entry = validated(MethodSpec, {**chosen, **own, "params": params}, "config")
    counts = np.bincount(labels)
    shape = DataShape(features.kind, tuple(counts), expected_width(features, len(counts)))
    if searched := entry.params.searched():
        raise InputError(f"config: {', '.join(searched)} must have one value. A study searches.")
    plan, _ = plan_method(entry, Sizes(shape, exported.inner_folds))
    params = {k: d for k, d in plan.space.domains().items() if k not in plan.space.searched()}
    return Round(
        method=entry.method,
        trials=(Trial(0, params, seed),),
        folds=_folds(labels, exported.inner_folds, seed),
        test_rows=np.arange(0),
        classes=len(counts),
        objective=objective,
        pruning=False,
        seed=seed,
        keep_model=True,
    )


def _folds(labels: Ints, folds: int, seed: int) -> tuple[Fold, ...]:
    """A class with too few rows to split trains and validates on all of them."""
    parts = folds if folds > 1 else SINGLE_SPLIT_PARTS
    part = stratified_parts(labels, np.arange(len(labels)), parts, np.random.default_rng(seed))
    scarce = np.bincount(labels)[labels] < parts
    return tuple(
        Fold(np.flatnonzero((part != fold) | scarce), np.flatnonzero((part == fold) | scarce))
        for fold in range(folds)
    )


def _in_float64(fold: Encoded) -> Encoded:
    """In float32, the last digit of a row's score depends on its place among the rows."""
    widened = getattr(fold.predictor, "in_float64", None)
    return replace(fold, predictor=widened()) if widened else fold
