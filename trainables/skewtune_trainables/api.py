"""All that the author of a method or a network reads. Importing it loads no heavy library.

A `Method` declares its `Setting`s, and changes the study's network through hooks or brings a
`Learner` of its own. The round owns the epochs: it pools validation scores, picks the epoch to
keep, and prunes. A learner only trains. Its randomness comes from its members' seeds, so that a
member gives the same result whichever others it trains with, and when it is trained again.
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.losses import LOSSES, Loss, RowLoss
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.rows import Kind, Rows
from skewtune_trainables.seeds import derive_seed

if TYPE_CHECKING:
    from torch.nn import Module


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
    """Something that a study can fix or search. Its values have the type of its default.

    Args:
        default: The value where neither the study nor its search space gives one.
        description: One sentence, for the study file's schema.
        search: Searched in place of the default: `{"low", "high", "log"}` or `{"choices"}`.
        at_least, above, at_most: Bounds of a number.
        among: The values that a text may have.
        code: Whether a value may also be a user's `module:name`.
        skips: Choices of a shared search space that this method leaves out.
        applies: From a trial's other values, whether this one is drawn at all.
        auto: What the value `auto` stands for, given the settings declared before it.
        auto_range: What `auto` stands for at each end of a range, given the class counts.

    Example:
        >>> power = Setting(0.5, "1 is inverse frequency.", search={"low": 0.25, "high": 1})
    """

    default: Any
    description: str = ""
    _: KW_ONLY
    search: Mapping[str, Any] | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    among: tuple[str, ...] = ()
    code: bool = False
    skips: tuple[str, ...] = ()
    applies: Callable[[Mapping[str, Any]], bool] | None = None
    auto: Callable[[Config, DataShape], Any] | None = None
    auto_range: Callable[[Sequence[int]], tuple[float, float]] | None = None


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

    Many members share it, so nothing may write to its arrays.
    """

    train: Rows[Inputs]
    validation: Rows[Inputs]
    layout: Layout
    epoch_rows: int
    """The training rows of the largest fold, so that all folds take the same number of steps."""
    seed: int
    """For the order of batches."""

    @property
    def train_inputs(self) -> Inputs:
        return self.train.features

    @property
    def train_labels(self) -> Ints:
        return self.train.labels

    @property
    def validation_inputs(self) -> Inputs:
        return self.validation.features

    @property
    def validation_labels(self) -> Ints:
        return self.validation.labels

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
    sources: Ints | None = None
    """For each row, the given one whose weight, costs, group and time it takes."""


@dataclass(frozen=True, eq=False)
class Network:
    """A family of networks, which every method with `NETWORK_SETTINGS` can train."""

    name: str
    build: Callable[[Config, Layout, int], "Module"]
    """`(config, layout, seed)`, on the CPU. It takes `[rows, width]`, images flattened too."""
    size: Callable[[Config, int, int, float], tuple[int, float]]
    """`(config, width, classes, share of inputs that are read)`: about its weights, and the
    multiply-adds of one row."""
    _: KW_ONLY
    settings: Mapping[str, Setting] = field(default_factory=dict)
    """Its own. They join `NETWORK_SETTINGS`, and are stored with its weights."""
    needs_images: bool = False
    to_shrink: str = "a smaller network"
    """Ends the sentence that refuses one with too many weights."""
    has_body: bool = False
    """Whether the module is `head(features(rows))`, with `feature_width` values between them."""
    dense_layers: Callable[[Config], Sequence[int]] | None = None
    """The hidden widths, if it is dense layers with ReLU between them, and nothing else."""
    packed: Callable[[Sequence[Member], str], Learner] | None = None
    """Trains members of one `shape` as one batched network, unless the rows are sparse."""
    predictor: Callable[["Module"], Predictor] | None = None
    """A copy that needs no torch, in place of the module's stored weights."""


@dataclass(frozen=True, eq=False)
class Method:
    """A way of training. With no hook at all, it trains the study's network on the rows as given.

    A hook that needs a heavy library imports it when it is called.

    Args:
        name: What results call it.
        summary: One sentence.
        settings: All that it reads, and so all that is searched. With no `epochs`, it fits in
            one go.
        fixed: Values that no study can change.
        class_weights: `(config, the training fold's class counts)` to each class's weight.
        logit_shift: From the same, what is added to the outputs in the loss, but not in
            predictions.
        loss: From the same, a loss in place of the setting `loss`.
        resample: `(encoded training rows, labels, config, seed)` to new rows and labels. Configs
            that agree in all but the network's settings share the result.
        learner: `(members, device)` to a `Learner`, to train something else or in another way.
        resampled_rows: From the class counts, how many rows `resample` gives.
        extra_weights: From the inputs' width and the class counts, the weights that train beside
            the network's.
        seconds: One config on one fold, on one core, if that is not the cost of the network.
        row_seconds: To score one row with one fold's model, likewise.
        low_fidelity: For what fits in one go: other values for a cheap fit, by which `asha` ranks
            configs.
        patience: A config ends once its validation loss has not fallen for this many epochs.
        warm_start: Whether a search starts with its learnt portfolio, unless a study says.
        parameters: For a method that wraps a user's code: from its `module:name`, the further
            settings that it takes, with their defaults.

    Example:
        >>> from skewtune import NETWORK_SETTINGS
        >>> root = Method(
        ...     "root_weighted",
        ...     "Weighs class m by the square root of max n / n_m.",
        ...     NETWORK_SETTINGS,
        ...     class_weights=lambda config, counts: (counts.max() / counts) ** 0.5,
        ... )
    """

    name: str
    summary: str
    settings: Mapping[str, Setting]
    _: KW_ONLY
    fixed: Mapping[str, Any] = field(default_factory=dict)
    class_weights: Callable[[Config, Ints], Floats] | None = None
    logit_shift: Callable[[Config, Ints], Floats] | None = None
    loss: Callable[[Config, Ints], RowLoss] | None = None
    resample: Callable[[Inputs, Ints, Config, int], Resampled | tuple[Inputs, Ints]] | None = None
    learner: Callable[[Sequence[Member], str], Learner] | None = None
    resampled_rows: Callable[[Sequence[int]], int] = lambda counts: len(counts) * max(counts)
    extra_weights: Callable[[int, Sequence[int]], int] = lambda width, counts: 0
    seconds: Callable[[Config, DataShape], float] | None = None
    row_seconds: Callable[[Config], float] | None = None
    low_fidelity: Callable[[Config], Mapping[str, Any]] | None = None
    patience: int | None = None
    warm_start: bool = False
    parameters: Callable[[str], Mapping[str, Any]] | None = None

    @property
    def has_network(self) -> bool:
        """If so, it may use a GPU, and one learner takes all members of equal `shape`."""
        return "network" in self.settings

    @property
    def has_epochs(self) -> bool:
        return "epochs" in self.settings or "epochs" in self.fixed

    def reads(self, key: str) -> bool:
        """Undeclared keys are passed on: `loss__x` to the loss, and any to wrapped code."""
        for_loss = key.startswith("loss__") and "loss" in self.settings
        return key in self.settings or for_loss or bool(self.parameters)

    def config(self, params: Mapping[str, Any]) -> Config:
        """From values that may have passed through JSON."""
        defaults = {
            key: each.default for key, each in (ROUND_SETTINGS | dict(self.settings)).items()
        }
        given = {k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}
        return Config(
            defaults | {k: v for k, v in given.items() if self.reads(k)} | dict(self.fixed)
        )
