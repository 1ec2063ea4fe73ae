"""A scikit-learn classifier that trains one config, just as a study's round does."""

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skewtune.api.classifier_roles import by_position, checked_monotone, checked_weights, row_costs
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.common.paths import user_path
from skewtune.data import read_inputs, read_new_rows
from skewtune.data.formats.frames import as_pandas
from skewtune.data.role_columns import signs_of
from skewtune.data.schema import InputSchema
from skewtune.data.table import distinct_names
from skewtune.export.config import ExportedConfig
from skewtune.export.folder import CONFIG, CONTENTS, Contents, ExportFolder
from skewtune.export.loading import checked_prevalence
from skewtune.planning.monotone import holding_monotone
from skewtune.planning.spaces import Sizes, outweighs_costs, plan_method
from skewtune.planning.splitting import SINGLE_SPLIT_PARTS
from skewtune.planning.stratifying import stratified_parts
from skewtune.spec.dataset import ReadOptions
from skewtune.spec.settings import objective_for
from skewtune.spec.study import MethodSpec
from skewtune.spec.validation import validated
from skewtune.store import migrate
from skewtune.store.files import read_stored
from skewtune_spaces import Params
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.cost import data_shape
from skewtune_trainables.decisions.calibration import calibrate
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.learner import weighted_counts
from skewtune_trainables.losses.class_weights import balancing_tau
from skewtune_trainables.methods import BLEND
from skewtune_trainables.own_code import CodeError, importable
from skewtune_trainables.predictor import ModelError
from skewtune_trainables.predictors.blend import WEIGHT, Blend
from skewtune_trainables.predictors.ensemble import Encoded, Ensemble
from skewtune_trainables.predictors.files import from_bytes
from skewtune_trainables.round.records import Fold, Round, Trial
from skewtune_trainables.round.subsampling import pooled_validation
from skewtune_trainables.round.training import run_round
from skewtune_trainables.rows import Features, Rows


class SkewtuneClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that trains one config on inner folds, and averages their models.

    With `refit` in its config, it predicts with one more model, which trains on all rows.

    Rows are numbers, with NaN for a missing one, or a DataFrame, whose columns are read as a study
    reads them. Probabilities and the objective's operating point are fitted out of fold.
    A cost objective may name a column of the DataFrame, which `predict` then reads too.

    Args:
        config: An export's folder, its `config.json`, or a dict of the same keys. Without a
            `tau`, the classes weigh alike. An export brings its columns' types along.
        random_state: Replaces the config's `seed`.
        device: Where a network trains, such as `cuda`.
        reading: A data set's keys for reading columns, such as `types`, `day_first` and
            `encoder`. With an `encoder`, which an export brings along, rows may also be images.
        monotone: `increasing` or `decreasing`, by a column's name, or its position in an array.
            An export brings its own along, and `{}` lifts them.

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
        monotone: Mapping[Any, str] | None = None,
    ) -> None:
        self.config = config
        self.random_state = random_state
        self.device = device
        self.reading = reading
        self.monotone = monotone

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains the config, and fits its calibration and operating point.

        Args:
            X: An array or a DataFrame, with a row for each case.
            y: Each row's label.
            sample_weight: How many rows of the population each row represents. It counts in the
                training, the calibration and the operating point. A row of weight 0 is left out.
        """
        exported = _read_config(self.config)
        y = validate_data(self, y=y)
        features = self._features(X, fitting=True)
        check_consistent_length(features.numbers, y)
        check_classification_targets(y)
        self._cost_terms = Objective(exported.objective).row_costs
        weights, costs = (
            checked_weights(sample_weight, len(features)),
            row_costs(X, self._cost_terms),
        )
        rows = Rows(features, np.arange(len(features)), weights, costs)
        rows = rows if weights is None else rows[np.flatnonzero(weights)]
        self.classes_, labels = np.unique(np.asarray(y)[rows.labels], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class only. It needs at least two.")
        rows = replace(rows, labels=labels.astype(np.int64))

        seed = exported.seed
        if self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31))
        sizes = weighted_counts(rows, len(self.classes_)).tolist()
        counts = dict(zip(map(str, self.classes_), sizes, strict=True))
        objective = objective_for(
            exported.objective, counts, exported.positive, exported.confidence
        )
        rows = rows.with_features(self._with_monotone(rows.features, objective))
        folds = _folds(labels, exported.inner_folds, seed)
        folds += (Fold(np.arange(len(labels)), np.arange(0)),) if exported.refit else ()
        round_ = Round("", (), folds, np.arange(0), len(counts), objective, False, seed, True)
        validation = pooled_validation(rows, folds)
        self.model_: Ensemble | Blend
        if exported.method == BLEND.name:
            self.model_, scores = self._blend(exported, round_, rows, validation)
        else:
            named = exported.model_dump(include={"method"}, exclude_unset=True)
            self.model_, scores = self._train(named | exported.params, round_, rows)
        self.decision_ = objective.decide(validation, scores)
        if self.decision_.point and self.decision_.point.shortfall:
            logging.getLogger("skewtune").warning(self.decision_.point.shortfall)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row of `X`, at the config's operating point."""
        scores, costs = self._scores(X), row_costs(X, self._cost_terms)
        return np.asarray(self.classes_[self.decision_.predict(scores, costs=costs)])

    def predict_proba(self, X: ArrayLike, prevalence: float | None = None) -> Floats:
        """Calibrated probabilities `[rows, classes]`. A prediction is often not the likeliest.

        Args:
            X: Rows with the columns that `fit` had.
            prevalence: The positive class's share in these rows, if it is not that in `fit`.
        """
        scores = self._scores(X)
        return np.exp(self.decision_.log_probabilities(scores, checked_prevalence(prevalence)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Scores `[rows, classes]` for `X`. With two classes, `[rows]`: above 0 for the second."""
        scores, costs = self._scores(X), row_costs(X, self._cost_terms)
        margins = self.decision_.margins(scores, costs=costs)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _train(
        self, config: dict[str, Any], round_: Round, rows: Rows[Features]
    ) -> tuple[Ensemble, Floats]:
        """With its out-of-fold scores."""
        try:
            with importable(Path.cwd()):
                record, artifacts = run_round(_with_trial(round_, config, rows), rows, self.device)
                if not (artifacts and artifacts.model):
                    causes = record.notes or ["The training diverged. Try a lower lr."]
                    raise SkewtuneError(" ".join(causes))
                model = from_bytes(artifacts.model, trust_code=True)
        except (CodeError, ModelError) as error:
            raise InputError(str(error)) from error
        self.best_epoch_ = record.trials[0].best_epoch
        return replace(model, folds=tuple(map(_in_float64, model.folds))), artifacts.out_of_fold

    def _blend(
        self, config: ExportedConfig, round_: Round, rows: Rows[Features], validation: Rows[None]
    ) -> tuple[Blend, Floats]:
        """The members keep their weights, and are trained and calibrated anew."""
        weights = [config.params.get(WEIGHT + name) for name in config.members or ()]
        if not config.members or not all(isinstance(w, Real) and float(w) > 0 for w in weights):
            raise InputError(
                f"config: a blend needs 'members', and a '{WEIGHT}<name>' above 0 for each. "
                "Export its study again to get them."
            )
        trained = [self._train(member, round_, rows) for member in config.members.values()]
        models, scores = zip(*trained, strict=True)
        calibrations = [calibrate(validation.labels, each, validation.weights) for each in scores]
        shares = np.array(weights, float)
        shares /= shares.sum()
        blend = Blend(shares.tolist(), calibrations, np.zeros(round_.classes, np.float32), models)
        offsets, _ = round_.objective.calibrated_offsets(validation, mixed := blend.mixed(scores))
        self.best_epoch_ = None
        return replace(blend, offsets=offsets), mixed + offsets

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "model_")
        return np.asarray(self.model_.scores(self._features(X, fitting=False)))

    def _with_monotone(self, features: Features, objective: Objective) -> Features:
        contents = _exported_contents(self.config)
        exported = contents.data_schema.roles.monotone if contents else {}
        if not (monotone := exported if self.monotone is None else checked_monotone(self.monotone)):
            return features
        columns = self._schema or by_position(self.n_features_in_)
        return replace(features, monotone=signs_of(monotone, columns, objective))

    def _learn_reading(self, X: Any) -> None:
        """Given an export's columns, by name or by position, it reads no others."""
        reading: dict[str, Any] = {}
        self._used: dict[str, int] = {}
        if contents := _exported_contents(self.config):
            exported = [column.name for column in contents.data_schema.columns]
            names = list(map(str, getattr(X, "columns", ())))
            if not names and getattr(X, "ndim", 0) == 2:
                width = X.shape[1]
                names = exported if width == len(exported) else distinct_names([""] * width)
            if set(exported) <= set(names) and not contents.data_schema.image_shape:
                self._used = {name: names.index(name) for name in exported}
            reading = _exported_reading(contents, names)
        own = dict(self.reading or {})
        if isinstance(types := own.get("types"), Mapping):
            own["types"] = {**reading.get("types", {}), **types}
        self._options = validated(ReadOptions, reading | own, "reading")

    def _features(self, X: Any, fitting: bool) -> Features:
        if (frame := as_pandas(X)) is not None:
            names = [] if fitting else list(getattr(self, "feature_names_in_", ()))
            X = frame[names] if set(names) == set(frame.columns) else frame
        if fitting:
            self._schema: InputSchema | None = None
            self._learn_reading(X)
        has_cells = isinstance(X, pd.DataFrame) or self._options.encoder or self._used
        if self._schema is None and not (fitting and has_cells):
            numbers = validate_data(
                self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan"
            )
            return Features(numbers, np.zeros((len(numbers), 0), np.int32))

        table = X
        if getattr(X, "ndim", 2) < 3:
            table = pd.DataFrame(validate_data(self, X, reset=fitting, skip_check_array=True))
            if self._used:
                table = table.iloc[:, list(self._used.values())].set_axis(list(self._used), axis=1)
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


def _exported_contents(config: object) -> Contents | None:
    """Of an export's folder, or of the one that holds this `config.json`."""
    if not isinstance(config, str | os.PathLike):
        return None
    folder = path if (path := user_path(config)).is_dir() else path.parent
    return ExportFolder(folder).contents() if (folder / CONTENTS).is_file() else None


def _exported_reading(contents: Contents, names: Collection[str]) -> dict[str, Any]:
    """How its study read these columns."""
    columns = [column for column in contents.data_schema.columns if column.name in names]
    reading: dict[str, Any] = contents.model_dump(include={"missing", "case_sensitive"})
    reading["types"] = {column.name: column.type for column in columns}
    for key in ("day_first", "decimal"):
        if len(known := {getattr(column, key) for column in columns} - {None}) == 1:
            reading[key] = known.pop()
    if encoder := contents.data_schema.encoder:
        name = "@".join(filter(None, (encoder.name, encoder.revision)))
        reading |= {"encoder": name, "image_size": encoder.image_size}
    return reading


def _with_trial(round_: Round, config: dict[str, Any], rows: Rows[Features]) -> Round:
    """Where a config has no tau, the classes are made to weigh alike."""
    named = {key: config[key] for key in ("method", "estimator", "trainable") if key in config}
    params = {key: value for key, value in config.items() if key not in (*named, "best_epoch")}
    entry = validated(
        MethodSpec, (named or {"method": "cost_sensitive"}) | {"params": params}, "config"
    )
    if searched := entry.params.searched():
        raise InputError(
            f"config: {', '.join(searched)} must have one value, because the classifier does not "
            "search. To search, use skewtune.run."
        )
    counts = tuple(np.bincount(rows.labels).tolist())
    shape = data_shape(rows.features, counts)
    is_tuned = "tau" not in params and outweighs_costs(shape)
    tau = balancing_tau(weighted_counts(rows, len(counts)).tolist())
    preset = Params.of({"tau": tau, "decision": "tuned" if is_tuned else "argmax"})
    plan, _ = plan_method(entry, Sizes(shape, len(round_.folds)), preset)
    if rows.features.monotone is not None:
        (plan,) = holding_monotone([plan], [])
    params = {k: d for k, d in plan.space.domains().items() if k not in plan.space.searched()}
    return replace(round_, method=entry.method, trials=(Trial(0, params, round_.seed),))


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
