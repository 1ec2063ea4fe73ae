"""All that the author of a method reads. Importing it loads neither torch nor scikit-learn.

A `Method` declares its `Setting`s, and changes the study's network through hooks or brings a
`Learner` of its own. The round owns the epochs: it pools validation scores, picks the epoch to
keep, and prunes. A learner only trains. Its randomness comes from its members' seeds, so that a
member gives the same result whichever others it trains with, and when it is trained again.
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.losses import LOSSES, Loss, RowLoss
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.rows import Kind
from skewtune_trainables.seeds import derive_seed


class Config(dict[str, Any]):
    """One value for each of a method's settings, also as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the method has no setting '{name}'")
        return self[name]


@dataclass(frozen=True)
class DataShape:
    """What the cost of training depends on."""

    kind: Kind
    class_counts: tuple[int, ...]
    """Of one training fold."""
    inputs: int
    """Columns, pixels or terms."""


@dataclass(frozen=True)
class Setting:
    """Something that a study can fix or search. Its values have the type of its default."""

    default: Any
    """Where a study is silent. Stored studies rely on it, so it never changes."""
    description: str = ""
    _: KW_ONLY
    search: Mapping[str, Any] | None = None
    """Searched in place of the default: `{"low", "high", "log"}` or `{"choices"}`."""
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    among: tuple[str, ...] = ()
    code: bool = False
    """Whether a value may also be a user's `module:name`."""
    skips: tuple[str, ...] = ()
    """Choices of a shared search space that this method leaves out."""
    applies: Callable[[Mapping[str, Any]], bool] | None = None
    """From a trial's other values, whether this one is drawn at all."""
    auto: Callable[[Config, DataShape], Any] | None = None
    """What the value `auto` stands for, given the settings declared before it."""
    auto_range: Callable[[Sequence[int]], tuple[float, float]] | None = None
    """What `auto` stands for at each end of a range, given the class counts."""


ROUND_SETTINGS = {
    "ensemble": Setting(True, "Predict with the mean of the inner folds' models, or the first."),
    "decision": Setting(
        "argmax",
        "`tuned` fits per-class offsets on validation rows. `calibrated` picks epochs and configs "
        "by their calibrated log loss, and places the offsets by the probabilities.",
        among=("argmax", "tuned", "calibrated"),
    ),
    "pruner": Setting(
        "halving",
        "`asha` prunes earlier and more often, and also against the configs of earlier rounds.",
        among=("halving", "asha"),
    ),
}
"""What the round itself reads, whatever is trained."""


@dataclass(frozen=True)
class Layout:
    """The two ends of a network."""

    width: int
    classes: int
    image: tuple[int, int, int] | None = None
    """`(channels, height, width)`, where the rows are flattened images."""
    sparse: bool = False
    """Whether the rows hold terms, and so are too wide to fill out."""
    one_hot: tuple[tuple[int, int], ...] = ()
    """Where each category column's inputs start and stop."""


@dataclass(frozen=True, eq=False)
class FoldData:
    """An inner fold, encoded as float32 by what its training rows taught, then resampled.

    Many members share it, so nothing may write to its arrays. Labels are int64.
    """

    train_inputs: Inputs
    train_labels: Ints
    validation_inputs: Inputs
    validation_labels: Ints
    layout: Layout
    epoch_rows: int
    """The training rows of the largest fold, so that all folds take the same number of steps."""
    seed: int
    """For the order of batches."""

    @property
    def class_counts(self) -> Ints:
        """Of the training rows."""
        return np.bincount(self.train_labels, minlength=self.layout.classes)

    def batch_shape(self, batch_size: int) -> tuple[int, int]:
        """`(steps, rows of a batch)`."""
        batch = min(batch_size, self.epoch_rows)
        return math.ceil(self.epoch_rows / batch), batch

    def batches(self, batch_size: int, epoch: int) -> Ints:
        """`[steps, batch]` shuffled training rows. The first ones fill up the last batch."""
        random = np.random.default_rng(derive_seed(self.seed, epoch))
        return np.resize(random.permutation(len(self.train_labels)), self.batch_shape(batch_size))


@dataclass(frozen=True, eq=False)
class Member:
    """One config on one fold."""

    config: Config
    data: FoldData
    seed: int
    class_weights: Floats
    """`[classes]`: the method's weights, or ones, times the config's `loss_scale`. Where the rows
    are a subsample, they make up for those left out."""
    logit_shift: Floats
    """`[classes]`: zeros, unless the method says otherwise."""
    loss: Loss = LOSSES["cross_entropy"]

    @property
    def shape(self) -> Hashable:
        """Equal for members that can share a pack. Their inputs may differ a little in width."""
        config = self.config
        batches = self.data.batch_shape(config.batch_size)
        inputs = "standard" if config.encoding in ("minmax", "pooled") else config.encoding
        arithmetic = config.optimizer, config.get("precision")
        return config.network, config.hidden, arithmetic, inputs, batches

    def learning_rate(self, epoch: int) -> float:
        """Epochs count from 0."""
        rate: float = self.config.lr
        epochs: int = self.config.epochs
        if self.config.schedule == "cosine":
            return rate * (1 + math.cos(math.pi * epoch / epochs)) / 2
        return rate


@dataclass(frozen=True)
class EpochResult:
    """A value that is not finite marks the member's config as diverged."""

    train_loss: float
    val_loss: float
    val_scores: Floats
    """`[validation rows, classes]`, as a snapshot would give them."""
    notes: tuple[str, ...] = ()
    """Where the learner had to do something else than usual: one sentence each."""


class Learner(Protocol):
    """Trains some members in step. All folds of a config are dropped together."""

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        """Train each member that is left. Epochs come in order, from 0."""

    def snapshot(self, member: Member) -> Predictor:
        """The member as it is now: a copy, on the CPU, which later training leaves alone."""

    def drop(self, members: Collection[Member]) -> None:
        """Stop training these. At least one member is left."""


class Solo(Protocol):
    """Trains one member."""

    def train_epoch(self, epoch: int) -> EpochResult: ...

    def snapshot(self) -> Predictor: ...


class OneByOne:
    """The `Learner` for what does not batch."""

    def __init__(self, solos: Mapping[Member, Solo]) -> None:
        self._solos = dict(solos)

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        return {member: solo.train_epoch(epoch) for member, solo in self._solos.items()}

    def snapshot(self, member: Member) -> Predictor:
        return self._solos[member].snapshot()

    def drop(self, members: Collection[Member]) -> None:
        for member in members:
            del self._solos[member]


class Resampled(NamedTuple):
    inputs: Inputs
    labels: Ints
    notes: tuple[str, ...] = ()
    """Where the resampler had to do something else than usual: one sentence each."""


@dataclass(frozen=True, eq=False)
class Method:
    """With no hook at all, it trains the study's network on the rows as they are.

    A hook that needs a heavy library imports it when it is called.
    """

    name: str
    summary: str
    settings: Mapping[str, Setting]
    """All that it reads, and so all that is searched. With no `epochs`, it fits in one go."""
    _: KW_ONLY
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Values that no study can change."""
    class_weights: Callable[[Config, Ints], Floats] | None = None
    """From the training fold's class counts, the weight of each class's rows."""
    logit_shift: Callable[[Config, Ints], Floats] | None = None
    """From the same counts, what is added to the outputs in the loss, but not in predictions."""
    loss: Callable[[Config, Ints], RowLoss] | None = None
    """From the same counts, a loss in place of the setting `loss`."""
    resample: Callable[[Inputs, Ints, Config, int], Resampled | tuple[Inputs, Ints]] | None = None
    """`(encoded training rows, labels, config, seed)`. Configs that agree in all but the
    network's settings share the result."""
    learner: Callable[[Sequence[Member], str], Learner] | None = None
    """`(members, device)`, for a method that trains something else, or in another way."""
    resampled_rows: Callable[[Sequence[int]], int] = lambda counts: len(counts) * max(counts)
    """From the class counts, how many rows `resample` gives."""
    extra_weights: Callable[[int, Sequence[int]], int] = lambda width, counts: 0
    """From the inputs' width and the class counts, the weights that train beside the network's."""
    seconds: Callable[[Config, DataShape], float] | None = None
    """One config on one fold, on one core, if the cost is not that of the study's network."""
    low_fidelity: Callable[[Config], Mapping[str, Any]] | None = None
    """For what fits in one go: other values for a cheap fit, by which `asha` ranks configs."""
    patience: int | None = None
    """A config ends once its validation loss has not fallen for this many epochs."""
    warm_start: bool = False
    """Whether a search starts with the portfolio that was learnt for it, unless a study says."""

    @property
    def has_network(self) -> bool:
        """If so, it may use a GPU, and one learner takes all members of equal `shape`."""
        return "network" in self.settings

    @property
    def has_epochs(self) -> bool:
        return "epochs" in self.settings or "epochs" in self.fixed

    def reads(self, key: str) -> bool:
        """Undeclared keys are passed on: `loss__x` to the loss, and any to a user's estimator."""
        for_loss = key.startswith("loss__") and "loss" in self.settings
        return key in self.settings or for_loss or "estimator" in self.settings

    def config(self, params: Mapping[str, Any]) -> Config:
        """From values that may have passed through JSON."""
        defaults = {
            key: each.default for key, each in (ROUND_SETTINGS | dict(self.settings)).items()
        }
        given = {k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}
        return Config(
            defaults | {k: v for k, v in given.items() if self.reads(k)} | dict(self.fixed)
        )
