"""A round's folds, encoded and resampled once for all the configs that share them."""

from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from skewtune_trainables.api import Config, FoldData, Member, Method, Resampled
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.losses import LOSSES, Loss, checked_loss, own_loss
from skewtune_trainables.models.networks.settings import NETWORK_SETTINGS
from skewtune_trainables.own_code import CodeError, located
from skewtune_trainables.round.records import Round
from skewtune_trainables.round.subsampling import Subsample, sampling_weights
from skewtune_trainables.rows import Features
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

    def __init__(self, round_: Round, method: Method, features: Features, labels: Ints) -> None:
        self._round, self.method, self._features, self._labels = round_, method, features, labels
        self._in_use: WeakValueDictionary[tuple[str, str], EncodedFolds] = WeakValueDictionary()
        self.refits = not len(round_.folds[-1].validation)
        self.sample = Subsample.draw(round_.folds, labels, round_.classes, round_.subsample)

    def key(self, config: Config) -> tuple[str, str]:
        """Equal for configs that train on the same rows."""
        scaled = self._features.numbers.shape[1] > 0 or self._features.kind != "table"
        chosen = scaled and ("encoding" in self.method.settings or "encoding" in self.method.fixed)
        own = [config[key] for key in self.method.settings if key not in NETWORK_SETTINGS]
        return config.encoding if chosen else "standard", repr(own) if self.method.resample else ""

    def folds(self, config: Config) -> EncodedFolds:
        key = self.key(config)
        folds = self._in_use.get(key) or self._encode(key[0], config)
        self._in_use[key] = folds
        return folds

    def members(self, config: Config, seed: int, folds: EncodedFolds) -> tuple[Member, ...]:
        return tuple(
            self._member(config, data, derive_seed(seed, index), self.sample.class_counts[index])
            for index, data in enumerate(folds.data)
        )

    def _member(self, config: Config, data: FoldData, seed: int, whole: Ints) -> Member:
        """A resampler sets the classes' shares itself, so that there is nothing to correct."""
        counts = data.class_counts if self.method.resample else whole
        weights = self._by_class("class_weights", 1, config, counts) * self._loss_scale(config)
        if self._round.subsample:
            weights *= sampling_weights(counts, data.class_counts)
        shift = self._by_class("logit_shift", 0, config, counts)
        return Member(config, data, seed, weights, shift, self._loss(config, counts))

    def _by_class(self, hook: str, default: float, config: Config, counts: Ints) -> Floats:
        function = getattr(self.method, hook)
        values = np.asarray(
            function(config, counts) if function else [default] * len(counts), float
        )
        if values.shape != counts.shape:
            raise CodeError(
                f"{hook} of {located(self._round.method)} should give one number for each of "
                f"the {len(counts)} classes, not an array of shape {values.shape}."
            )
        return values

    def _loss_scale(self, config: Config) -> float:
        return float(config.get("loss_scale", 1)) if self.method.has_network else 1

    def _loss(self, config: Config, counts: Ints) -> Loss:
        if self.method.loss:
            return checked_loss(self._round.method, self.method.loss(config, counts))
        name = config.get("loss", "cross_entropy") if self.method.has_network else "cross_entropy"
        return LOSSES.get(name) or own_loss(name, config)

    def _encode(self, encoding: str, config: Config) -> EncodedFolds:
        round_ = self._round
        encoders, trained = [], []
        for index, fold in enumerate(self.sample.folds):
            rows = self._features.take(fold.train)
            labels = self._labels[fold.train].astype(np.int64)
            encoder, inputs = Encoder.fit_encode(rows, labels, encoding)
            train = Resampled(inputs, labels)
            if self.method.resample:
                seed = derive_seed(round_.seed, "resample", index)
                train = Resampled(*self.method.resample(train.inputs, labels, config, seed))
            encoders.append(encoder)
            trained.append(train._replace(inputs=self._compact(train.inputs)))
        data = tuple(
            FoldData(
                train_inputs=trained[index].inputs,
                train_labels=trained[index].labels.astype(np.int64, copy=False),
                validation_inputs=self._compact(
                    encoders[index].encode(self._features.take(fold.scored))
                ),
                validation_labels=self._labels[fold.scored].astype(np.int64),
                layout=encoders[index].layout(round_.classes),
                epoch_rows=max(len(train.labels) for train in trained),
                seed=derive_seed(round_.seed, "batches", index),
            )
            for index, fold in enumerate(self.sample.folds)
        )
        notes = tuple(note for train in trained for note in train.notes)
        return EncodedFolds(tuple(encoders), data, notes)

    def _compact(self, inputs: Inputs) -> Inputs:
        """A large table of one-hot columns is held sparse, and filled out a few batches at a time.

        A method's own learner gets its rows as they were encoded.
        """
        inputs = inputs.astype(np.float32, copy=False)
        if self.method.learner or self._features.kind != "table" or inputs.size < LARGE_CELLS:
            return inputs
        if isinstance(inputs, np.ndarray) and np.count_nonzero(inputs) < SPARSE_SHARE * inputs.size:
            from scipy.sparse import csr_array

            return csr_array(inputs)
        return inputs
