"""A round's folds, encoded and resampled once for all the configs that share them."""

from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import numpy as np

from skewtune_trainables.api import FoldData, Member
from skewtune_trainables.arrays import Inputs, Ints
from skewtune_trainables.config import Config
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.features import Features
from skewtune_trainables.method import Method, Resampled
from skewtune_trainables.round.records import RoundTask, Trial
from skewtune_trainables.seeds import derive_seed

LARGE_CELLS = 2**21
SPARSE_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class EncodedFolds:
    encoders: tuple[Encoder, ...]
    data: tuple[FoldData, ...]
    notes: tuple[str, ...]


class FoldSource:
    """It holds on to nothing: encoded rows live as long as some config trains on them."""

    def __init__(self, task: RoundTask, method: Method, features: Features, labels: Ints) -> None:
        self._task, self._method, self._features, self._labels = task, method, features, labels
        self._in_use: WeakValueDictionary[tuple[str, int], EncodedFolds] = WeakValueDictionary()

    def key(self, config: Config) -> tuple[str, int]:
        """Equal for configs that train on the same rows."""
        scaled = self._features.numbers.shape[1] > 0 or self._features.kind == "image"
        neighbours = config.neighbours if self._method.resample else 0
        return config.encoding if scaled else "standard", neighbours

    def folds(self, config: Config) -> EncodedFolds:
        key = self.key(config)
        folds = self._in_use.get(key) or self._encode(*key)
        self._in_use[key] = folds
        return folds

    def members(self, trial: Trial, folds: EncodedFolds) -> tuple[Member, ...]:
        config, classes, scale = trial.config, self._task.classes, trial.config.loss_scale
        weigh, shift = self._method.class_weights, self._method.logit_shift
        return tuple(
            Member(
                config,
                data,
                derive_seed(trial.seed, index),
                scale * (weigh(config, data.class_counts) if weigh else np.ones(classes)),
                shift(config, data.class_counts) if shift else np.zeros(classes),
            )
            for index, data in enumerate(folds.data)
        )

    def _encode(self, encoding: str, neighbours: int) -> EncodedFolds:
        task = self._task
        encoders, trained = [], []
        for index, fold in enumerate(task.folds):
            rows = self._features.take(fold.train)
            labels = self._labels[fold.train].astype(np.int64)
            encoder = Encoder.fit(rows, labels, encoding)
            train = Resampled(encoder.encode(rows), labels)
            if self._method.resample:
                seed = derive_seed(task.seed, "resample", index)
                train = self._method.resample(train.inputs, train.labels, neighbours, seed)
            encoders.append(encoder)
            trained.append(replace(train, inputs=self._compact(train.inputs)))
        data = tuple(
            FoldData(
                train_inputs=trained[index].inputs,
                train_labels=trained[index].labels.astype(np.int64, copy=False),
                validation_inputs=self._compact(
                    encoders[index].encode(self._features.take(fold.validation))
                ),
                validation_labels=self._labels[fold.validation].astype(np.int64),
                layout=encoders[index].layout(task.classes),
                epoch_rows=max(len(train.labels) for train in trained),
                seed=derive_seed(task.seed, "batches", index),
            )
            for index, fold in enumerate(task.folds)
        )
        notes = tuple(note for train in trained for note in train.notes)
        return EncodedFolds(tuple(encoders), data, notes)

    def _compact(self, inputs: Inputs) -> Inputs:
        """A large table of one-hot columns is held sparse, and filled out a few batches at a time.

        A method's own learner gets its rows as they were encoded.
        """
        inputs = inputs.astype(np.float32, copy=False)
        if self._method.learner or self._features.kind != "table" or inputs.size < LARGE_CELLS:
            return inputs
        if isinstance(inputs, np.ndarray) and np.count_nonzero(inputs) < SPARSE_SHARE * inputs.size:
            from scipy.sparse import csr_array

            return csr_array(inputs)
        return inputs
